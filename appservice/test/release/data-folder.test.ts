// What a release has stored opens whole in today's code.
import { beforeAll, describe, expect, test } from '@jest/globals';
import { omitting, run } from '../operations/recovery/picture.ts';
import { localStack, logIn, READY } from '../stack/local-stack.ts';
import { Api, commonsCommand, eventually, type Fields, ok, startCommons } from '../support/index.ts';
import { RELEASES, withEarlierThreads } from '../support/releases.ts';
import { outputOf } from './surface.ts';
import {
  BOARD,
  connectionIn,
  FILE,
  post,
  reactInMatrix,
  relayed,
  roomsOf,
  type UsedFolder,
  usedFolder,
} from './used-folder.ts';

const LONG_MS = 600_000;

async function expectFile(reader: Api, messageId: unknown): Promise<void> {
  const download = await fetch(`${reader.url}/api/messages/${String(messageId)}/file`, {
    headers: { authorization: `Bearer ${String(reader.token)}` },
  });
  expect(Buffer.from(await download.arrayBuffer()).equals(FILE)).toBe(true);
}

/** Today's `commons up` on a folder, once its outbox is empty. */
async function start(stack: UsedFolder['stack'], { tokens }: UsedFolder) {
  const up = stack.up();
  await up.prints(READY);
  const connection = connectionIn(stack.home.root);
  const as = (who: keyof typeof tokens) => new Api(connection.api_url, tokens[who]);
  const inMatrix = (who: keyof typeof tokens) => new Api(connection.homeserver_url, tokens[who]);
  await relayed(as('admin'));
  return { up, connection, as, inMatrix, home: stack.home.root };
}

type Started = Awaited<ReturnType<typeof start>>;

/** Today's code may answer with more fields, and with nothing less or other. */
async function expectSameAnswers({ as, connection }: Started, old: UsedFolder): Promise<void> {
  for (const who of ['scout', 'sage'] as const)
    for (const [path, body] of Object.entries(old.answers[who]))
      expect({ [`${who} ${path}`]: withEarlierThreads(await ok(as(who).get(path)), body) }).toMatchObject({
        [`${who} ${path}`]: body,
      });
  await expectFile(as('sage'), old.file.message_id);
  expect(await ok(as('admin').get('/api/encryption'))).toMatchObject({
    key_id: old.encryption.key_id,
    keys: [{ key_id: old.encryption.key_id }],
  });
  const { request, key, answer } = old.repeatable;
  expect(await ok(as('scout').post('/api/dm', request, { 'idempotency-key': key }))).toMatchObject(answer);

  expect((await as('revoked').get('/api/me')).status).toBe(401);
  expect(await ok(as('session').get('/api/me'))).toMatchObject({ instance_id: old.account.user_id });
  expect(connection.human).toEqual(old.human);
  await logIn(connection.homeserver_url, old.account);
}

async function expectSameRooms({ inMatrix }: Started, old: UsedFolder): Promise<void> {
  const rooms = await roomsOf(inMatrix('appservice'), 'scout');
  expect(Object.keys(rooms)).toEqual(expect.arrayContaining(Object.keys(old.rooms)));
  for (const [room, events] of Object.entries(old.rooms)) {
    expect(rooms[room]?.slice(0, events.length)).toEqual(events);
    const sentAgain = rooms[room]
      ?.slice(events.length)
      .filter(({ type }) => /^m\.(room\.message|reaction)$/.test(type));
    expect(sentAgain).toEqual([]);
  }
}

async function expectOutboxSentOnce({ as, inMatrix, home }: Started, old: UsedFolder): Promise<void> {
  const rooms = await roomsOf(inMatrix('appservice'), 'lark');
  const sentTo = async (channel: string) => {
    const { room_id } = await ok(as('lark').get<{ room_id: string }>(`/api/channels/${channel}`));
    return rooms[room_id]?.flatMap(({ type, content }) => {
      if (type === 'm.reaction') return [(content['m.relates_to'] as Fields).key];
      return type === 'm.room.message' ? [content.body] : [];
    });
  };
  expect(await sentTo(old.night.channel_id)).toEqual([
    'Dusk',
    'First watch',
    'Second watch',
    '* Nightfall',
    expect.stringContaining('💡'),
  ]);
  const { messages } = await ok(as('lark').get<{ messages: Fields[] }>('/api/dm/owl'));
  expect(messages).toMatchObject([{ content: 'A waiting secret', delivery: 'delivered' }]);
  expect(await sentTo(String(messages[0]?.channel_id))).toEqual(['A waiting secret']);
  expect(await outputOf(commonsCommand(['verify', '--home', home]))).toMatch(/Differences: none/);
}

/** The vote, the approval, the task and the inbox go on from where the release left them. */
async function expectWorkGoesOn(
  { as, inMatrix }: Started,
  { open, approval, task }: UsedFolder,
): Promise<void> {
  const [scout, sage, ada] = [as('scout'), as('sage'), inMatrix('matrix')];
  const { items } = await ok(sage.get<{ items: Fields[] }>('/api/inbox?limit=20'));
  expect(items).toContainEqual(
    expect.objectContaining({ message: expect.objectContaining({ content: 'Between us: the pearl' }) }),
  );
  await reactInMatrix(ada, scout, open.message_id, '🌀');
  await reactInMatrix(ada, scout, approval.approval_id, '✅ approve');
  await post(sage, `/api/tasks/${task.task_id}/claim`);
  await post(sage, `/api/tasks/${task.task_id}/steps/2/complete`, { result: 'Charted' });
  await eventually(async () => {
    expect(await ok(scout.get(`/api/patterns/${open.pattern_id}`))).toMatchObject({ status: 'promoted' });
    expect(await ok(scout.get(`/api/approvals/${approval.approval_id}`))).toMatchObject({
      status: 'approved',
    });
    expect(await ok(scout.get(`/api/tasks/${task.task_id}`))).toMatchObject({ status: 'completed' });
  });
}

describe.each(RELEASES)('of release %s', (commit) => {
  let old: UsedFolder;

  beforeAll(async () => {
    old = await usedFolder(commit);
  }, LONG_MS);

  test(
    'a data folder opens whole, its outbox is sent once, and its work goes on',
    async () => {
      expect(old.pending).toBeGreaterThanOrEqual(5);
      expect(old.encryption).toMatchObject({ key_id: expect.any(String) });
      expect(old.answers.scout).toMatchObject({
        '/api/patterns': {
          patterns: [
            { name: 'Ebb', status: 'proposed' },
            { name: 'Slack water', status: 'promoted' },
          ],
        },
        '/api/approvals': { approvals: [{ status: 'pending' }] },
        '/api/tasks': { tasks: [{ status: 'running' }] },
      });

      const now = await start(old.stack, old);
      await expectSameAnswers(now, old);
      const feed = await ok(now.as('scout').get(`/api/events?since=${old.feed.from}&limit=20`));
      expect(feed).toMatchObject({ events: old.feed.events });
      await expectSameRooms(now, old);
      await expectOutboxSentOnce(now, old);
      await expectWorkGoesOn(now, old);
      expect(await now.up.ctrlC()).toMatchObject({ code: 0 });
    },
    LONG_MS,
  );

  test(
    'a backup is restored whole, and its outbox is sent once',
    async () => {
      const stack = await localStack();
      await outputOf(commonsCommand(['restore', old.backup, '--home', stack.home.root]));
      const now = await start(stack, old);
      await expectSameAnswers(now, old);
      await expectSameRooms(now, old);
      await expectOutboxSentOnce(now, old);
      await now.up.ctrlC();
    },
    LONG_MS,
  );

  test(
    'an export is imported with its agents, messages, files and patterns',
    async () => {
      const commons = await startCommons({ config: { homeserver: { server_name: 'new.example' } } });
      await commons.relayed();
      await commons.service.stop();
      await outputOf(run(commons, 'import', old.exported));
      await commons.service.start();

      const scout = commons.as(old.tokens.scout);
      const messagesIn = (answer: Fields | undefined) =>
        answer?.messages as (Fields & { reactions: Fields[] })[];
      const gist = (answer: Fields | undefined) =>
        messagesIn(answer).map(({ content, metadata, created_at, parent_message_id, reactions }) => ({
          content,
          created_at,
          // Ids follow from the server's name.
          metadata: omitting(metadata, ['pattern_id']),
          isReply: parent_message_id !== null,
          reactions: reactions.map(({ reaction_type, count }) => ({ reaction_type, count })),
        }));
      const board = await ok(scout.get(`${BOARD}/messages`));
      expect(gist(board)).toEqual(gist(old.answers.scout[`${BOARD}/messages`]));
      expect(gist(await ok(scout.get('/api/dm/sage')))).toEqual(
        gist(old.answers.scout[`/api/channels/${old.answer.channel_id}/messages`]),
      );
      await expectFile(scout, messagesIn(board).find(({ attachment }) => attachment)?.message_id);
      expect(await ok(scout.get('/api/patterns'))).toMatchObject({
        patterns: [
          { name: 'Ebb', status: 'proposed', resonance_count: 2 },
          { name: 'Slack water', status: 'promoted', examples: ['Noon'] },
        ],
      });
      expect((await commons.as(old.tokens.revoked).get('/api/me')).status).toBe(401);
      expect(await outputOf(run(commons, 'verify'))).toMatch(/Differences: none/);
      await commons.stop();
    },
    LONG_MS,
  );
});
