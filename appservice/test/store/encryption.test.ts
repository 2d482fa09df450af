import { hash } from 'node:crypto';
import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { clientFrame } from '../../src/domain/schemas/frames.ts';
import type { MessageView, Pagination, Sent } from '../../src/domain/schemas/views.ts';
import { keyIdOf } from '../../src/store/keyring.ts';
import { type Agent, emptyDatabase, eventually, ok } from '../support/index.ts';
import { type Alone, dumpOf, query, refusedStart, serveAlone } from '../support/alone.ts';
import { placeOfRoom, say as sayIn } from '../support/channel-steps.ts';

const [OLD, NEW] = ['0ld'.repeat(12), 'n3w'.repeat(12)];
const ADA = '@ada:localhost';

const keys = (key: string, ...others: string[]) => ({
  COMMONS_ENCRYPTION_KEY: key,
  COMMONS_ENCRYPTION_OTHER_KEYS: JSON.stringify(others),
  COMMONS_RETENTION_SWEEP_SECONDS: '0.2',
});

let database: string;
let commons: Alone;
let scout: Agent;
let sage: Agent;

beforeEach(async () => {
  database = await emptyDatabase();
});

afterEach(() => commons.stop());

async function start(env?: NodeJS.ProcessEnv): Promise<void> {
  commons = await serveAlone(database, env);
  [scout, sage] = await Promise.all([commons.agent('scout'), commons.agent('sage')]);
}

const manyMessages = (from: Agent) =>
  Promise.all(Array.from({ length: 210 }, () => tell(from, 'filler', { metadata: { tags: ['other'] } })));

const at = (replica: Alone, { id, token }: Agent) => replica.as(id, token);
const read = async (reader: Agent, path: string) =>
  (await ok(reader.get<{ messages: MessageView[] }>(path))).messages.toReversed();
const tell = (from: Agent, content: string, more = {}) =>
  ok(from.post<Sent>('/api/dm', { to_instance_id: 'sage', content, ...more }));
const keysInUse = async (replica: Alone) =>
  (await ok(replica.admin.get<{ keys: { key_id: string | null }[] }>('/api/encryption'))).keys.map(
    (one) => one.key_id,
  );

/** Says private things in every way that there is. Gives what would betray them, and a check that they read back. */
async function writeSecrets(replica: Alone, round: string) {
  const writer = await replica.agent(`writer_${round}`);
  const secrets: string[] = [];
  const secret = (what: string) => secrets[secrets.push(`${what}Of${round}Secret`) - 1] ?? '';

  const keyed = { to_instance_id: 'sage', content: secret('text'), metadata: { tags: [secret('tag')] } };
  const sendKeyed = (from: Agent) => from.post<Sent>('/api/dm', keyed, { 'idempotency-key': 'once' });
  const first = await ok(sendKeyed(writer));
  const edited = await tell(writer, secret('draft'));
  await ok(writer.patch(`/api/messages/${edited.message_id}`, { content: secret('edit') }));
  const streamed = await tell(writer, secret('opening'), { stream: true });
  await ok(writer.post(`/api/messages/${streamed.message_id}/stream`, { text: secret('piece'), done: true }));
  const open = await tell(writer, '…', { stream: true });
  await ok(writer.post(`/api/messages/${open.message_id}/stream`, { text: secret('unfinished') }));

  const frame = {
    type: 'send_message',
    channel_id: first.channel_id,
    content: secret('frame'),
    request_id: 'r',
  };
  const socket = await writer.connect();
  expect(await socket.request(frame)).toMatchObject({ type: 'ack' });
  writer.disconnect();
  secrets.push(hash('sha256', JSON.stringify(clientFrame.parse(frame))));

  const room = `!${round}:localhost`;
  const invitation = { membership: 'invite', is_direct: true };
  await replica.push(room, ADA, 'm.room.member', invitation, { state_key: writer.matrixId });
  const say = (content: object, more = {}) => replica.push(room, ADA, 'm.room.message', { ...content }, more);
  await say({ msgtype: 'm.file', body: secret('file'), url: `mxc://localhost/${secret('media')}` });
  const relation = { rel_type: 'm.replace', event_id: `$late_${round}` };
  const correction = { msgtype: 'm.text', body: secret('early') };
  await say({ ...correction, 'm.new_content': correction, 'm.relates_to': relation });
  await replica.push(room, ADA, 'm.reaction', {
    'm.relates_to': { rel_type: 'm.annotation', event_id: '$never', key: secret('parked') },
  });
  // The bot's answer quotes the command, and waits in the outbox.
  const command = `${round}aside`;
  secrets.push(command);
  const answers = async () =>
    (await query(database, "SELECT FROM outbox WHERE errand ->> 'op' = 'aside'")).length;
  const before = await answers();
  await say({ msgtype: 'm.text', body: `!commons ${command}` });
  await eventually(async () => {
    expect(await answers()).toBe(before + 1);
  });
  await ok(writer.post('/api/approvals', { content: secret('question'), approvers: [ADA] }));

  // A room that a person has encrypted, a task that is asked for there, and a pattern of that task's.
  const vault = `!vault_${round}:localhost`;
  const invite_room_state = [{ type: 'm.room.encryption', content: {} }];
  await replica.push(
    vault,
    ADA,
    'm.room.member',
    { membership: 'invite' },
    { state_key: writer.matrixId, unsigned: { invite_room_state } },
  );
  const asked = await sayIn(writer, await placeOfRoom(writer, vault), secret('request'));
  const task = await ok(
    writer.post<{ task_id: string; channel_id: string }>('/api/tasks', {
      origin_message_id: asked,
      title: secret('title'),
      description: secret('brief'),
      steps: [{ title: secret('step'), assignee: 'scout' }],
    }),
  );
  const proposal = { channel_id: task.channel_id, name: secret('name'), description: secret('lesson') };
  await ok(writer.post('/api/patterns', proposal));

  async function readsBack(now: Alone): Promise<void> {
    const me = at(now, writer);
    const word = (what: string) => `${what}Of${round}Secret`;
    expect(await read(at(now, sage), `/api/dm/${writer.id}`)).toMatchObject([
      { content: word('text'), metadata: keyed.metadata },
      { content: word('edit') },
      { content: word('opening') + word('piece') },
      { content: `…${word('unfinished')}` },
      { content: word('frame') },
    ]);
    expect(await ok(me.get(`/api/messages/${edited.message_id}/revisions`))).toMatchObject({
      revisions: [{ content: word('draft') }, { content: word('edit') }],
    });
    expect(await ok(me.get('/api/dm/conversations'))).toMatchObject({
      conversations: [{ last_message: word('question') }, { last_message: word('frame') }],
    });
    expect(await ok(me.get('/api/approvals'))).toMatchObject({ approvals: [{ content: word('question') }] });
    expect(await ok(sendKeyed(me))).toEqual(first);
    expect(await ok(me.get(`/api/tasks/${task.task_id}`))).toMatchObject({
      title: word('title'),
      steps: [{ title: word('step') }],
    });
    expect(await ok(me.get(`/api/patterns?q=${word('lesson')}`))).toMatchObject({ patterns: [proposal] });
    expect((await me.post('/api/patterns', proposal)).status).toBe(409);
    expect(
      (await me.post('/api/dm', { ...keyed, content: 'other' }, { 'idempotency-key': 'once' })).status,
    ).toBe(409);

    await now.push(
      room,
      ADA,
      'm.room.message',
      { msgtype: 'm.text', body: 'late' },
      { event_id: relation.event_id },
    );
    const fromAda = await read(me, `/api/dm/${ADA}`);
    expect(fromAda[0]).toMatchObject({ attachment: { mxc: `mxc://localhost/${word('media')}` } });
    expect(fromAda.at(-1)?.content).toBe(word('early'));
  }
  return { secrets, readsBack };
}

const foundInDump = async (words: string[]) => {
  const dump = await dumpOf(database);
  return words.filter((word) => dump.includes(word));
};

test('what was stored without a key is encrypted once there is one, and reads back after a rotation', async () => {
  const rounds: Awaited<ReturnType<typeof writeSecrets>>[] = [];
  const allSecrets = () => rounds.flatMap((round) => round.secrets);

  // Without a key it works, warns, and a dump shows everything.
  await start();
  expect(commons.log).toContain('direct messages are stored unencrypted');
  rounds.push(await writeSecrets(commons, 'plain'));
  await ok(scout.post('/api/channels/blackboard_global/messages', { content: 'said in public' }));
  expect(await foundInDump(allSecrets())).toEqual(allSecrets());
  expect(await keysInUse(commons)).toEqual([null]);
  expect(
    await scout.post('/api/channels', { channel_type: 'team', name: 'Vault', encrypted: true }),
  ).toMatchObject({
    status: 409,
    body: { error: { message: expect.stringContaining('encryption.key') } },
  });

  // With a key, a dump shows neither what was there nor what is added.
  await commons.stop();
  commons = await serveAlone(database, keys(OLD));
  expect(commons.log).not.toContain('unencrypted');
  await eventually(async () => {
    expect(await keysInUse(commons)).toEqual([keyIdOf(OLD)]);
  });
  await commons.stop();

  // With no sweep to come, only the writes themselves can encrypt.
  commons = await serveAlone(database, { ...keys(OLD), COMMONS_RETENTION_SWEEP_SECONDS: '9999' });
  rounds.push(await writeSecrets(commons, 'sealed'));
  expect(await foundInDump([...allSecrets(), OLD, 'said in public'])).toEqual(['said in public']);
  expect(await query(database, "SELECT FROM idempotency_keys WHERE request_hash <> ''")).toEqual([]);

  // The key is rotated under two running replicas, and the old one can then go.
  await manyMessages(at(commons, scout));
  const [behind, ahead] = [
    await serveAlone(database, keys(OLD, NEW)),
    await serveAlone(database, keys(NEW, OLD)),
  ];
  await tell(at(ahead, scout), 'under the new key');
  // One that has missed the new key answers 503 for what it cannot read.
  expect((await at(commons, sage).get('/api/dm/scout')).status).toBe(503);
  await commons.stop();

  await tell(at(behind, scout), 'under the old key');
  await eventually(async () => {
    expect(await keysInUse(ahead)).toEqual([keyIdOf(NEW)]);
  });
  expect((await read(at(behind, sage), '/api/dm/scout?page_size=2')).map((one) => one.content)).toEqual([
    'under the new key',
    'under the old key',
  ]);
  await Promise.all([behind.stop(), ahead.stop()]);

  commons = await serveAlone(database, keys(NEW));
  expect(await foundInDump(allSecrets())).toEqual([]);
  for (const round of rounds) await round.readsBack(commons);
}, 400_000);

test('filters and pages see into encrypted metadata', async () => {
  await start(keys(OLD));
  const writer = scout;
  const metadata = {
    tags: ['kept'],
    context: 'lab',
    consciousness_state: { phase: 2 },
    addressed_to: ['nobody'],
  };
  const { channel_id } = await tell(writer, 'one', { metadata });
  await manyMessages(writer);
  for (const content of ['two', 'three']) await tell(writer, content, { metadata });

  const path = `/api/channels/${channel_id}/messages`;
  const texts = async (filter: string) => (await read(writer, `${path}?${filter}`)).map((one) => one.content);
  for (const filter of ['tag=kept', 'context=lab', 'phase=2', 'addressed_to=nobody'])
    expect(await texts(filter)).toEqual(['one', 'two', 'three']);
  expect(await texts('tag=kept&phase=3')).toEqual([]);
  expect(await texts('tag=kept&page_size=2&page=2')).toEqual(['one']);
  const { pagination } = await ok(writer.get<{ pagination: Pagination }>(`${path}?tag=kept&page_size=2`));
  expect(await texts(`tag=kept&cursor=${String(pagination.next_cursor)}`)).toEqual(['one']);
});

test('a new installation has to choose a key or none, and one that began without a key still starts', async () => {
  const unset = { COMMONS_ENCRYPTION_KEY: '' };
  expect(await refusedStart(database, unset)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(
      /encryption\.key is not set, so direct messages would be stored as plain text.*or to none/,
    ),
  });
  expect(await query(database, "SELECT FROM pg_tables WHERE schemaname = 'public'")).toEqual([]);
  await (await serveAlone(database, { COMMONS_ENCRYPTION_KEY: 'none' })).stop();
  commons = await serveAlone(database, unset);
  expect(commons.log).toContain('direct messages are stored unencrypted');
});

test('a start with no key, or the wrong one, is refused with the cause', async () => {
  await start(keys(OLD));
  await tell(scout, 'sealed');
  const [missing, wrong] = await Promise.all([refusedStart(database), refusedStart(database, keys(NEW))]);
  expect([missing.code, wrong.code]).toEqual([1, 1]);
  expect(missing.stderr).toContain(`with the key ${keyIdOf(OLD)}, and encryption.key is not set`);
  expect(wrong.stderr).toContain(`with the key ${keyIdOf(OLD)}, and the config has only ${keyIdOf(NEW)}`);
  expect(wrong.stderr).not.toContain(NEW);
});
