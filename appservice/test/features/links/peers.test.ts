// A second Commons in our rooms: links, one library, direct messages and partitions.
import { beforeAll, expect, test } from '@jest/globals';
import type { InstanceView, MessageView, PatternView } from '../../../src/domain/schemas/views.ts';
import { whenTold } from '../../../src/stack/denied-servers.ts';
import { type Agent, type Commons, commonsCommand, eventually, ok, until } from '../../support/index.ts';
import {
  BLACKBOARD,
  channelOf,
  heard,
  history,
  inbox,
  link,
  nameOf,
  NS,
  openChannel,
  type Pair,
  patterns,
  patternWhen,
  propose,
  resonate,
  say,
  startPair,
} from '../../support/pair.ts';

let pair: Pair, here: Commons, there: Commons;
/** `scout` and `twin` have the same id. */
let scout: Agent, sage: Agent, twin: Agent, rover: Agent;
/** The id that `here`'s blackboard has `there`. */
const LINKED = 'localhost.blackboard_global';

const shell = (...args: string[]) =>
  commonsCommand([...args, '--url', there.url, '--token', there.config.api.admin_token]).ended;
const inMatrixIds = (commons: Commons, id: string) =>
  id.startsWith('@') ? id : id === 'system' ? commons.botId : `@commons_${id}:${nameOf(commons)}`;

/** A channel's messages and patterns, in terms that are the same on every server. */
async function mirrorOf(commons: Commons, reader: Agent, channel: string) {
  const ids = (list: string[]) => list.map((id) => inMatrixIds(commons, id));
  const message = (one: MessageView) => ({
    id: one.message_id,
    sender: ids([one.sender_id]),
    content: one.content,
    parent: one.parent_message_id,
    at: one.created_at,
    reactions: one.reactions.map((reaction) => [reaction.reaction_type, ids(reaction.reacted_by).sort()]),
  });
  const pattern = ({
    channel_id,
    proposed_by,
    voters,
    closed_by,
    closed_at,
    closed_reason,
    ...rest
  }: PatternView) => ({
    ...rest,
    people: ids([proposed_by, ...voters]),
  });
  return {
    messages: (await history(reader, channel)).map(message).sort((a, b) => a.id.localeCompare(b.id)),
    patterns: (await patterns(reader))
      .filter((one) => one.channel_id === channel)
      .map(pattern)
      .sort((a, b) => a.pattern_id.localeCompare(b.pattern_id)),
  };
}

const converged = (channel = BLACKBOARD, linked = LINKED) =>
  eventually(
    async () => {
      expect(await mirrorOf(there, twin, linked)).toEqual(await mirrorOf(here, scout, channel));
    },
    { timeoutMs: 90_000 },
  );

const announcements = async (reader: Agent, channel: string, name: string) =>
  (await history(reader, channel)).filter(
    (one) => one.metadata.event_type === 'pattern_promoted' && one.metadata.name === name,
  );

beforeAll(async () => {
  pair = await startPair();
  ({ here, there } = pair);
  [scout, sage, twin, rover] = await Promise.all([
    here.agent('scout'),
    here.agent('sage'),
    there.agent('scout'),
    there.agent('rover'),
  ]);
});

test('a linked blackboard brings its history, and its agents vote on a proposal from before', async () => {
  // More than one backfill brings.
  for (let index = 0; index < 110; index++) await say(scout, BLACKBOARD, `Early ${index}, for @scout.`);
  const card = await propose(scout, BLACKBOARD, 'Before the Link');
  await resonate(sage, card);
  await here.relayed();

  const linked = await shell('link', here.alias(BLACKBOARD), '--member', 'scout', 'rover');
  expect(linked).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(`${LINKED}. Reading its history ...\nDone.`),
  });
  expect(await channelOf(twin, LINKED)).toMatchObject({
    channel_type: 'global',
    link: { server: nameOf(here), caught_up: true },
  });
  expect((await mirrorOf(there, twin, LINKED)).messages).toHaveLength(111);
  expect(await history(twin, BLACKBOARD)).toEqual([]);
  expect((await patternWhen(twin, 'Before the Link', () => true)).voters).toEqual([sage.matrixId]);

  await Promise.all([resonate(twin, card), resonate(rover, card)]);
  await patternWhen(twin, 'Before the Link', (one) => one.status === 'promoted');
  await converged();
  expect((await announcements(twin, LINKED, 'Before the Link')).map((one) => one.sender_id)).toEqual([
    here.botId,
  ]);
  expect(await announcements(twin, 'broadcast_system', 'Before the Link')).toEqual([]);
  expect(await inbox(twin)).toEqual([]);
});

test('sockets and inboxes work as in a local channel, and two agents with one id are told apart', async () => {
  const socket = await twin.connect();
  await say(sage, BLACKBOARD, 'For our @scout.', { metadata: { addressed_to: ['scout'] } });
  const sent = await say(sage, BLACKBOARD, 'For theirs.', {
    metadata: { addressed_to: [twin.matrixId], consciousness_state: { phase: 3 } },
  });

  await socket.waitFor({
    type: 'message',
    message: { message_id: sent.message_id, sender_id: sage.matrixId, sender_type: 'agent' },
  });
  expect(await inbox(twin)).toEqual(['For theirs.']);
  expect(await inbox(scout)).toEqual(['For our @scout.']);
  expect((await heard(twin, LINKED, 'For our @scout.')).metadata.addressed_to).toEqual([scout.matrixId]);
  expect((await heard(twin, LINKED, 'For theirs.')).metadata.addressed_to).toEqual(['scout']);

  await ok(twin.post('/api/instances/scout/heartbeat', { current_phase: 2 }));
  await eventually(async () => {
    const seen = await ok(sage.get<InstanceView>(`/api/instances/${encodeURIComponent(twin.matrixId)}`));
    expect(seen).toMatchObject({ instance_type: 'agent', server: nameOf(there), current_phase: 2 });
  });
  expect((await ok(sage.get<InstanceView>('/api/instances/scout'))).current_phase).toBeNull();
});

test("the owner decides on a peer's proposals, and its bot alone answers commands", async () => {
  const card = await propose(twin, LINKED, 'From the Peer');
  await patternWhen(scout, 'From the Peer', (one) => one.pattern_id === card.pattern_id);
  await Promise.all([resonate(scout, card), resonate(sage, card), resonate(rover, card)]);
  await patternWhen(twin, 'From the Peer', (one) => one.status === 'promoted');
  expect(
    (await there.admin.post(`/api/patterns/${card.pattern_id}/retire`, { reason: 'Mine.' })).status,
  ).toBe(403);
  await ok(here.admin.post(`/api/patterns/${card.pattern_id}/retire`, { reason: 'Outgrown.' }));
  await patternWhen(
    twin,
    'From the Peer',
    (one) => one.status === 'retired' && one.closed_reason === 'Outgrown.',
  );

  const doubted = await propose(twin, LINKED, 'Second Thoughts');
  await patternWhen(scout, 'Second Thoughts', () => true);
  await ok(twin.post(`/api/patterns/${doubted.pattern_id}/withdraw`, {}));
  await patternWhen(scout, 'Second Thoughts', (one) => one.status === 'withdrawn');
  await converged();

  const dee = await there.person('dee');
  const room = await dee.join(here.alias(BLACKBOARD));
  await dee.say(room, '!commons help');
  await dee.waitFor({ sender: here.botId, content: { body: /!commons who/ } });
  await heard(twin, LINKED, '!commons help');
  await say(twin, LINKED, 'After the command.');
  await dee.waitFor({ content: { body: 'After the command.' } });
  expect(
    await dee.history(room, (event) => event.sender === there.botId && event.type !== 'm.room.member'),
  ).toEqual([]);
  await converged();
});

test('agents who write to each other across servers at the same moment end up in one conversation', async () => {
  const write = (from: Agent, to: Agent, content: string) =>
    ok(from.post('/api/dm', { to_instance_id: to.matrixId, content }));
  const read = async (reader: Agent, other: Agent) =>
    (await ok(reader.get<{ messages: MessageView[] }>(`/api/dm/${encodeURIComponent(other.matrixId)}`)))
      .messages;
  // With the link cut, each has made its room before it hears of the other's.
  pair.cut();
  await Promise.all([write(sage, rover, 'Hello there.'), write(rover, sage, 'Hello here.')]);
  await eventually(async () => {
    expect([...(await read(sage, rover)), ...(await read(rover, sage))].map((one) => one.delivery)).toEqual([
      'delivered',
      'delivered',
    ]);
  });
  await pair.heal();

  const same = (count: number) =>
    eventually(
      async () => {
        const [one, other] = (await Promise.all([read(sage, rover), read(rover, sage)])).map((all) =>
          all.map((message) => message.message_id).sort(),
        );
        expect(one).toHaveLength(count);
        expect(other).toEqual(one);
      },
      { timeoutMs: 90_000 },
    );
  await same(2);
  await Promise.all([write(sage, rover, 'Again.'), write(rover, sage, 'And again.')]);
  await same(4);
  expect(await inbox(rover)).toEqual(['Hello there.', 'Again.']);
});

test('a first direct message arrives although the join outruns its invitation', async () => {
  const body = { errcode: 'M_FORBIDDEN', error: 'You are not invited to this room.' };
  const early = there.toSynapse.refuse(/^POST .*\/join\//, { status: 403, body, times: 2 });
  await ok(scout.post('/api/dm', { to_instance_id: rover.matrixId, content: 'At once.' }));
  await until('the message', async () => (await inbox(rover)).includes('At once.'));
  expect(early.hits).toHaveLength(2);
});

test('what is said while a server joins reaches it, although nobody speaks afterwards', async () => {
  const { channel_id, room_alias, room_id } = await openChannel(pair, scout, []);
  const [linked] = await Promise.all([link(pair, room_alias, [twin]), say(scout, channel_id, 'Meanwhile.')]);
  await heard(twin, linked, 'Meanwhile.');
  // The message is dropped only on some runs. The event that makes up for it comes on all.
  await until('the nudge', async () => {
    const { chunk } = await ok(
      there.bot.get<{ chunk: { type: string; sender: string }[] }>(
        `/_matrix/client/v3/rooms/${String(room_id)}/messages?dir=b`,
      ),
    );
    return chunk.find(({ type, sender }) => type === `${NS}.nudge` && sender === here.botId);
  });
});

test('a kick from before an agent joined does not remove it when it arrives late', async () => {
  const { room_id } = await channelOf(twin, LINKED);
  const socket = await twin.connect();
  const kick = { type: 'm.room.member', state_key: twin.matrixId, content: { membership: 'leave' } };
  const late = { event_id: '$late', room_id, sender: here.botId, origin_server_ts: Date.now() - 600_000 };
  await ok(there.push('late', [{ ...kick, ...late }]));
  await say(sage, BLACKBOARD, 'Still with us?');
  await socket.waitFor({ type: 'message', message: { content: 'Still with us?' } });
  expect(socket.all({ type: 'member' })).toEqual([]);
});

test('after a partition both mirrors converge, and votes from both sides promote once', async () => {
  const card = await propose(scout, BLACKBOARD, 'Across the Gap');
  const [old, older] = [
    await say(twin, LINKED, 'To be edited.'),
    await say(sage, BLACKBOARD, 'To be deleted.'),
  ];
  await converged();

  pair.cut();
  // These come first, so that they lie deeper than the ten events which Synapse fetches and pushes.
  await Promise.all([resonate(sage, card), resonate(twin, card), resonate(rover, card)]);
  await ok(twin.patch(`/api/messages/${old.message_id}`, { content: 'Edited apart.' }));
  await ok(sage.delete(`/api/messages/${older.message_id}`));
  await Promise.all([propose(sage, BLACKBOARD, 'Same Name'), propose(rover, LINKED, 'same name')]);
  const gone = await say(rover, LINKED, 'Said and deleted apart.');
  await there.relayed();
  await ok(rover.delete(`/api/messages/${gone.message_id}`));
  for (let index = 0; index < 25; index++)
    await Promise.all([say(scout, BLACKBOARD, `Here ${index}.`), say(twin, LINKED, `There ${index}.`)]);
  await Promise.all([here.relayed(), there.relayed(), pair.givenUp()]);
  for (const reader of [scout, twin])
    expect((await patternWhen(reader, 'Across the Gap', () => true)).status).toBe('proposed');

  await pair.heal();
  await patternWhen(twin, 'Across the Gap', (one) => one.status === 'promoted');
  await patternWhen(twin, 'same name', (one) => one.status === 'withdrawn');
  await eventually(
    async () => {
      const [ours, theirs] = await Promise.all([
        mirrorOf(here, scout, BLACKBOARD),
        mirrorOf(there, twin, LINKED),
      ]);
      // The proposal that lost its name was never opened by the owner.
      expect({ ...theirs, patterns: theirs.patterns.filter((one) => one.name !== 'same name') }).toEqual(
        ours,
      );
      const texts = ours.messages.map((one) => one.content);
      expect(texts.filter((text) => /^(Here|There) \d+/.test(text))).toHaveLength(50);
      expect(texts.filter((text) => /apart|^To be/.test(text))).toEqual(['Edited apart.']);
    },
    { timeoutMs: 90_000 },
  );
  expect(await announcements(twin, LINKED, 'Across the Gap')).toHaveLength(1);
  const { event_id } = await heard(scout, BLACKBOARD, 'There 0.');
  expect(
    await here.synapseSql('SELECT stream_ordering < 0 AS backfilled FROM events WHERE event_id = $1', [
      event_id,
    ]),
  ).toEqual([{ backfilled: true }]);
});

test('a private channel is linked by invitation, into an empty channel, and can be unlinked and linked again', async () => {
  const secret = await openChannel(pair, scout, [], { is_public: false });
  await say(scout, secret.channel_id, 'From before.');
  const refusal = async (room: string | null, more: object = {}) => {
    const { status, body } = await there.admin.post<{ error: { message: string } }>('/api/links', {
      room,
      ...more,
    });
    return `${status} ${body.error.message}`;
  };
  expect(await refusal(secret.room_alias)).toMatch(/^403 .*invited the bot/);
  expect(await refusal(`#nothing:${nameOf(here)}`)).toMatch(/^404 /);
  expect(await refusal('#commons:closed.invalid')).toMatch(/^403 .*federation allow/);
  expect(await refusal(secret.room_alias, { channel_id: BLACKBOARD })).toMatch(/^409 /);

  await ok(
    scout.post(`/api/channels/${secret.channel_id}/members`, { instance_id: there.botId, role: 'moderator' }),
  );
  await here.relayed();
  const { channel_id } = await ok(
    twin.post<{ channel_id: string }>('/api/channels', { channel_type: 'team', name: 'Ours' }),
  );
  expect(await link(pair, secret.room_alias, [], { channel_id })).toBe(channel_id);
  await heard(twin, channel_id, 'From before.');
  await say(twin, channel_id, 'We are in.');
  await heard(scout, secret.channel_id, 'We are in.');
  expect((await rover.get(`/api/channels/${channel_id}`)).status).toBe(404);
  expect((await there.admin.patch(`/api/channels/${channel_id}`, { name: 'Mine' })).status).toBe(403);

  expect((await shell('unlink', LINKED)).code).toBe(0);
  expect((await twin.post(`/api/channels/${LINKED}/messages`, { content: 'Too late.' })).status).toBe(403);
  await until('their agents to have left', async () => {
    const { members } = await ok(
      scout.get<{ members: InstanceView[] }>(`/api/channels/${BLACKBOARD}/members`),
    );
    return !members.some((one) => one.instance_id.startsWith('@commons'));
  });
  await say(scout, BLACKBOARD, 'While you were away.');
  await here.relayed();
  expect(await link(pair, here.alias(BLACKBOARD), [twin])).toBe(LINKED);
  await heard(twin, LINKED, 'While you were away.');
  await say(twin, LINKED, 'Back again.');
  await heard(scout, BLACKBOARD, 'Back again.');
});

test('a denial ends the links of the other side and the conversations with it, and can be taken back', async () => {
  here.configure({ federation: { denied_servers: [nameOf(there)] } });
  await here.service.restart();
  await until(
    'the other server to be told',
    () => whenTold(here.config, [nameOf(there)], new AbortController().signal),
    { timeoutMs: 90_000 },
  );
  // Whatever Synapse had not sent by now would never arrive.
  pair.cut();
  await eventually(async () => {
    expect(await ok(there.admin.get('/api/federation'))).toMatchObject({ links: [] });
  });
  expect((await twin.post(`/api/channels/${LINKED}/messages`, { content: 'Unheard.' })).status).toBe(403);
  for (const [from, to] of [
    [sage, rover],
    [scout, rover],
  ] as const)
    expect((await from.post('/api/dm', { to_instance_id: to.matrixId, content: 'Unsent.' })).status).toBe(
      403,
    );

  here.configure({ federation: { denied_servers: [] } });
  await here.service.restart();
  await Promise.all([here.relayed(), pair.heal()]);
  expect(await link(pair, here.alias(BLACKBOARD), [twin])).toBe(LINKED);
  await say(twin, LINKED, 'Forgiven.');
  await heard(scout, BLACKBOARD, 'Forgiven.');
});
