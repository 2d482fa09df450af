// A second Commons in our rooms: links, one library, direct messages and partitions.
import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import type { ChannelView, InstanceView, MessageView } from '../../../src/domain/schemas/views.ts';
import type { PatternView } from '../../../src/features/patterns/schemas.ts';
import { homeAt } from '../../../src/stack/home.ts';
import { editYaml } from '../../operations/doctor/stock-synapse.ts';
import {
  type Agent,
  type Commons,
  commonsCommand,
  eventually,
  ok,
  onTestEnd,
  until,
} from '../../support/index.ts';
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
  patterns,
  patternWhen,
  propose,
  resonate,
  say,
} from '../../support/pair.ts';
import { deny, here, pair, rover, sage, scout, there, twin } from './servers.ts';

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

const converged = (channel: string, linked: string) =>
  eventually(async () => {
    expect(await mirrorOf(there, twin, linked)).toEqual(await mirrorOf(here, scout, channel));
  });

const conversation = async (reader: Agent, other: Agent) =>
  (await ok(reader.get<{ messages: MessageView[] }>(`/api/dm/${encodeURIComponent(other.matrixId)}`)))
    .messages;

const announcements = async (reader: Agent, channel: string, name: string) =>
  (await history(reader, channel)).filter(
    (one) => one.metadata.event_type === 'pattern_promoted' && one.metadata.name === name,
  );

/** A new channel with all four agents in it, by its id here and its id there. */
async function sharedChannel() {
  const { channel_id, room_alias } = await openChannel(pair, scout, [sage]);
  return { channel: channel_id, linked: await link(pair, room_alias, [twin, rover]) };
}

test('a linked channel brings its history, and its agents vote on a proposal from before', async () => {
  const { channel_id: channel, room_id } = await openChannel(pair, scout, [sage]);
  // More than one backfill brings.
  for (let index = 0; index < 110; index++) await say(scout, channel, `Early ${index}, for @scout.`);
  const card = await propose(scout, channel, 'Before the Link');
  await resonate(sage, card);
  await here.relayed();

  const outcome = await shell('link', here.alias(channel), '--member', 'scout', 'rover');
  const { links } = await ok(there.admin.get<{ links: ChannelView[] }>('/api/federation'));
  const linked = String(links.find((one) => one.room_id === room_id)?.channel_id);
  expect(outcome).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(`${linked}. Reading its history ...\nDone.`),
  });
  expect(await channelOf(twin, linked)).toMatchObject({
    link: { server: nameOf(here), caught_up: true },
  });
  expect((await mirrorOf(there, twin, linked)).messages).toHaveLength(111);

  expect((await patternWhen(twin, 'Before the Link', () => true)).voters).toEqual([sage.matrixId]);

  await Promise.all([resonate(twin, card), resonate(rover, card)]);
  await patternWhen(twin, 'Before the Link', (one) => one.status === 'promoted');
  await converged(channel, linked);
  expect((await announcements(twin, linked, 'Before the Link')).map((one) => one.sender_id)).toEqual([
    here.botId,
  ]);
  expect(await announcements(twin, 'broadcast_system', 'Before the Link')).toEqual([]);
  expect(await inbox(twin)).toEqual([]);
});

test('in a linked blackboard sockets and inboxes work as in a local channel, and two agents with one id are told apart', async () => {
  const linked = await link(pair, here.alias(BLACKBOARD), [twin, rover]);
  expect(await channelOf(twin, linked)).toMatchObject({
    channel_id: 'localhost.blackboard_global',
    channel_type: 'global',
  });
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
  expect(await history(twin, BLACKBOARD)).toEqual([]);
  expect(await inbox(scout)).toEqual(['For our @scout.']);
  expect((await heard(twin, linked, 'For our @scout.')).metadata.addressed_to).toEqual([scout.matrixId]);
  expect((await heard(twin, linked, 'For theirs.')).metadata.addressed_to).toEqual(['scout']);

  await ok(twin.post('/api/instances/scout/heartbeat', { current_phase: 2 }));
  await eventually(async () => {
    const seen = await ok(sage.get<InstanceView>(`/api/instances/${encodeURIComponent(twin.matrixId)}`));
    expect(seen).toMatchObject({ instance_type: 'agent', server: nameOf(there), current_phase: 2 });
  });
  expect((await ok(sage.get<InstanceView>('/api/instances/scout'))).current_phase).toBeNull();
});

test("the owner decides on a peer's proposals, and its bot alone answers commands", async () => {
  const { channel, linked } = await sharedChannel();
  const card = await propose(twin, linked, 'From the Peer');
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

  const doubted = await propose(twin, linked, 'Second Thoughts');
  await patternWhen(scout, 'Second Thoughts', () => true);
  await ok(twin.post(`/api/patterns/${doubted.pattern_id}/withdraw`, {}));
  await patternWhen(scout, 'Second Thoughts', (one) => one.status === 'withdrawn');
  await converged(channel, linked);

  const dee = await there.person('dee');
  const room = await dee.join(here.alias(channel));
  await dee.say(room, '!commons help');
  await dee.waitFor({ sender: here.botId, content: { body: /!commons who/ } });
  await heard(twin, linked, '!commons help');
  await say(twin, linked, 'After the command.');
  await dee.waitFor({ content: { body: 'After the command.' } });
  expect(
    await dee.history(room, (event) => event.sender === there.botId && event.type === 'm.room.message'),
  ).toEqual([]);
  await converged(channel, linked);
});

test('agents who write to each other across servers at the same moment end up in one conversation', async () => {
  const write = (from: Agent, to: Agent, content: string) =>
    ok(from.post('/api/dm', { to_instance_id: to.matrixId, content }));
  // With the link cut, each has made its room before it hears of the other's.
  pair.cut();
  await Promise.all([write(sage, rover, 'Hello there.'), write(rover, sage, 'Hello here.')]);
  await eventually(async () => {
    expect(
      [...(await conversation(sage, rover)), ...(await conversation(rover, sage))].map((one) => one.delivery),
    ).toEqual(['delivered', 'delivered']);
  });
  await pair.heal();

  const same = (count: number) =>
    eventually(async () => {
      const [one, other] = (await Promise.all([conversation(sage, rover), conversation(rover, sage)])).map(
        (all) => all.map((message) => message.message_id).sort(),
      );
      expect(one).toHaveLength(count);
      expect(other).toEqual(one);
    });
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
  const { channel, linked } = await sharedChannel();
  const { room_id } = await channelOf(twin, linked);
  const socket = await twin.connect();
  const kick = { type: 'm.room.member', state_key: twin.matrixId, content: { membership: 'leave' } };
  const late = { event_id: '$late', room_id, sender: here.botId, origin_server_ts: Date.now() - 600_000 };
  await ok(there.push('late', [{ ...kick, ...late }]));
  await say(sage, channel, 'Still with us?');
  await socket.waitFor({ type: 'message', message: { content: 'Still with us?' } });
  expect(socket.all({ type: 'member', channel_id: linked })).toEqual([]);
});

test('after a partition both mirrors converge, and votes from both sides promote once', async () => {
  const { channel, linked } = await sharedChannel();
  const card = await propose(scout, channel, 'Across the Gap');
  const [old, older] = [await say(twin, linked, 'To be edited.'), await say(sage, channel, 'To be deleted.')];
  await converged(channel, linked);

  pair.cut();
  // These come first, so that they lie deeper than the ten events which Synapse fetches and pushes.
  await Promise.all([resonate(sage, card), resonate(twin, card), resonate(rover, card)]);
  await ok(twin.patch(`/api/messages/${old.message_id}`, { content: 'Edited apart.' }));
  await ok(sage.delete(`/api/messages/${older.message_id}`));
  await Promise.all([propose(sage, channel, 'Same Name'), propose(rover, linked, 'same name')]);
  const gone = await say(rover, linked, 'Said and deleted apart.');
  await there.relayed();
  await ok(rover.delete(`/api/messages/${gone.message_id}`));
  for (let index = 0; index < 25; index++)
    await Promise.all([say(scout, channel, `Here ${index}.`), say(twin, linked, `There ${index}.`)]);
  await Promise.all([here.relayed(), there.relayed(), pair.givenUp()]);
  for (const reader of [scout, twin])
    expect((await patternWhen(reader, 'Across the Gap', () => true)).status).toBe('proposed');

  await pair.heal();
  await patternWhen(twin, 'Across the Gap', (one) => one.status === 'promoted');
  await patternWhen(twin, 'same name', (one) => one.status === 'withdrawn');
  await eventually(async () => {
    const [ours, theirs] = await Promise.all([mirrorOf(here, scout, channel), mirrorOf(there, twin, linked)]);
    // The proposal that lost its name was never opened by the owner.
    expect({ ...theirs, patterns: theirs.patterns.filter((one) => one.name !== 'same name') }).toEqual(ours);
    const texts = ours.messages.map((one) => one.content);
    expect(texts.filter((text) => /^(Here|There) \d+/.test(text))).toHaveLength(50);
    expect(texts.filter((text) => /apart|^To be/.test(text))).toEqual(['Edited apart.']);
  });
  expect(await announcements(twin, linked, 'Across the Gap')).toHaveLength(1);
  const { event_id } = await heard(scout, channel, 'There 0.');
  expect(
    await here.synapseSql('SELECT stream_ordering < 0 AS backfilled FROM events WHERE event_id = $1', [
      event_id,
    ]),
  ).toEqual([{ backfilled: true }]);
});

test('a private channel is linked by invitation, into an empty channel', async () => {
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
});

test("a link shows its owner's threshold, and follows it", async () => {
  const { linked } = await sharedChannel();
  await here.reconfigure({ patterns: { threshold: 7, human_votes: 2 } });
  const terms = { pattern_threshold: 7, pattern_human_votes: 2 };
  await eventually(async () => {
    expect(await channelOf(twin, linked)).toMatchObject(terms);
  });
  const later = await openChannel(pair, scout, [], { pattern_threshold: 4 });
  expect(await channelOf(twin, await link(pair, later.room_alias, [twin]))).toMatchObject({
    ...terms,
    pattern_threshold: 4,
  });
});

test('a link says that it is cut while its server is away, and when that server has closed itself meanwhile', async () => {
  const { channel, linked } = await sharedChannel();
  await there.reconfigure({ relay: { catch_up_seconds: 2 } });
  const linkIs = (cut: string | null) =>
    until(`the cut to be ${String(cut)}`, async () => (await channelOf(twin, linked)).link?.cut === cut, {
      timeoutMs: 90_000,
    });
  pair.cut();
  await linkIs('unreachable');

  const file = homeAt(here.folder).synapseConfig;
  const open = readFileSync(file);
  const reopen = async () => {
    if (readFileSync(file).equals(open)) return;
    writeFileSync(file, open);
    await here.synapse.restart();
  };
  onTestEnd(reopen);
  editYaml(file, (config) => {
    config.set('federation_domain_whitelist', []);
  });
  await here.synapse.restart();
  await pair.heal();
  await linkIs('refused');
  expect((await shell('federation', 'list')).stdout).toMatch(/^Linked .*cut: .*do not allow each other/m);

  await reopen();
  await linkIs(null);
  expect((await history(twin, linked)).map((one) => one.metadata.event_type).reverse()).toEqual([
    'link_cut',
    'link_restored',
  ]);
  await pair.heal();
  await say(twin, linked, 'Through again.');
  await heard(scout, channel, 'Through again.');
});

test('a channel can be unlinked and linked again, and its agents come back', async () => {
  const { channel, linked } = await sharedChannel();
  expect((await shell('unlink', linked)).code).toBe(0);
  expect((await twin.post(`/api/channels/${linked}/messages`, { content: 'Too late.' })).status).toBe(403);
  await until('their agents to have left', async () => {
    const { members } = await ok(scout.get<{ members: InstanceView[] }>(`/api/channels/${channel}/members`));
    return !members.some((one) => one.instance_id.startsWith('@commons'));
  });
  await say(scout, channel, 'While you were away.');
  await here.relayed();
  expect(await link(pair, here.alias(channel), [])).toBe(linked);
  expect((await channelOf(rover, linked)).role).toBe('member');
  await heard(twin, linked, 'While you were away.');
  await say(twin, linked, 'Back again.');
  await heard(scout, channel, 'Back again.');
});

test('a denial ends the links of the other side and the conversations with it, and can be taken back', async () => {
  const { channel, linked } = await sharedChannel();
  const local = await here.agent('local');
  await ok(local.post('/api/dm', { to_instance_id: rover.matrixId, content: 'Opened here.' }));
  await ok(twin.post('/api/dm', { to_instance_id: local.matrixId, content: 'Opened there.' }));
  for (const [reader, other] of [
    [rover, local],
    [local, twin],
  ] as const)
    await until('the conversation', async () => (await conversation(reader, other)).length > 0);

  await deny();
  // Whatever Synapse had not sent by now would never arrive.
  pair.cut();
  await eventually(async () => {
    expect(await ok(there.admin.get('/api/federation'))).toMatchObject({ links: [] });
  });
  expect((await twin.post(`/api/channels/${linked}/messages`, { content: 'Unheard.' })).status).toBe(403);
  for (const [from, to] of [
    [local, rover],
    [local, twin],
  ] as const)
    expect((await from.post('/api/dm', { to_instance_id: to.matrixId, content: 'Unsent.' })).status).toBe(
      403,
    );

  here.configure({ federation: { denied_servers: [] } });
  await here.service.restart();
  await Promise.all([here.relayed(), pair.heal()]);
  expect(await link(pair, here.alias(channel), [])).toBe(linked);
  await say(twin, linked, 'Forgiven.');
  await heard(scout, channel, 'Forgiven.');
});
