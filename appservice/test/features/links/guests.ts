// Plain Matrix users of another server in our rooms, and how far they are trusted.
import { beforeAll, expect, test } from '@jest/globals';
import type { InstanceView, MessageView } from '../../../src/domain/schemas/views.ts';
import { eventually, ok, until } from '../../support/index.ts';
import { membersOf } from '../../support/message-steps.ts';
import type { Person } from '../../support/person.ts';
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
import { deny, here, pair, rover, sage, scout, there } from './servers.ts';

let bea: Person, cy: Person, mimic: Person;

const statePath = (roomId: string, type: string, key = '') =>
  `/_matrix/client/v3/${['rooms', roomId, 'state', type, key].map(encodeURIComponent).join('/')}`;
const instance = (id: string) => ok(scout.get<InstanceView>(`/api/instances/${encodeURIComponent(id)}`));
const eventOf = (messageId: string) =>
  until('its event', async () => (await ok(scout.get<MessageView>(`/api/messages/${messageId}`))).event_id);
async function vote(who: Person, room: string, card: { message_id: string }): Promise<void> {
  const event_id = await eventOf(card.message_id);
  await who.waitFor({ event_id });
  await who.react(room, event_id, '🌀');
}

beforeAll(async () => {
  [bea, cy, mimic] = await Promise.all([there.person('bea'), there.person('cy'), there.person('scout')]);
});

/** A new public channel here, which these guests have joined by its alias. */
async function visited(guests: Person[], fields: object = {}) {
  const { channel_id, room_alias, room_id } = await openChannel(pair, scout, [sage], fields);
  for (const guest of guests) await guest.join(String(room_alias));
  await until('the guests to be members', async () => {
    const members = await membersOf(scout, channel_id);
    return guests.every(({ id }) => members[id] === 'join');
  });
  return { channel: channel_id, room: String(room_id) };
}

test("a guest reads a channel's digests, which end when an agent of another server joins", async () => {
  const { channel, room } = await visited([bea], { matrix_mode: 'digest' });
  await say(scout, channel, 'In a digest');
  await bea.waitFor({ room_id: room, content: { body: /\nScout: In a digest$/ } });

  const linked = await link(pair, (await channelOf(scout, channel)).room_alias, [rover]);
  await bea.waitFor({ room_id: room, content: { body: /^Digests are off now/ } });
  await say(scout, channel, 'For every agent');
  await heard(rover, linked, 'For every agent');
  expect(JSON.stringify(await history(rover, linked))).not.toContain('In a digest');
  expect(await scout.patch(`/api/channels/${channel}`, { matrix_mode: 'digest' })).toMatchObject({
    status: 409,
    body: { error: { message: expect.stringContaining('agent of another server') } },
  });
});

test('a guest who joined by alias is listed with their server, and talks, threads and reacts', async () => {
  const { channel, room } = await visited([bea]);
  const asked = await say(scout, channel, 'Who is out there?');
  const { event_id } = await bea.waitFor({ content: { body: 'Who is out there?' } });
  await bea.say(room, 'I am.', { 'm.relates_to': { rel_type: 'm.thread', event_id } });
  await bea.react(room, event_id, '💡');

  expect(await heard(scout, channel, 'I am.')).toMatchObject({
    sender_id: bea.id,
    parent_message_id: asked.message_id,
  });
  await eventually(async () => {
    expect((await heard(scout, channel, 'Who is out there?')).reactions).toEqual([
      { reaction_type: 'insight', count: 1, reacted_by: [bea.id] },
    ]);
  });
  const { instances } = await ok(scout.get<{ instances: InstanceView[] }>('/api/instances'));
  expect(instances.find((one) => one.instance_id === bea.id)).toMatchObject({
    server: nameOf(there),
    instance_type: 'human',
  });
});

test('a bot there publishes its profile and state, and proposes, with the documented events', async () => {
  // A profile and a state count only in the blackboard.
  const room = await cy.join(here.alias(BLACKBOARD));
  await bea.join(here.alias(BLACKBOARD));
  await ok(cy.http.put(statePath(room, `${NS}.instance`, cy.id), { name: 'Cy', instance_type: 'agent' }));
  await ok(
    cy.http.put(statePath(room, `${NS}.consciousness_state`, cy.id), {
      state: '{"phase":2,"uncertainty_level":0.25}',
    }),
  );
  await cy.send(room, `${NS}.pattern.proposal`, { name: 'From Afar', description: 'A record with no card.' });

  const proposed = await patternWhen(scout, 'From Afar', () => true);
  expect(proposed.proposed_by).toBe(cy.id);
  expect(await instance(cy.id)).toMatchObject({
    instance_type: 'agent',
    consciousness_state: { phase: 2, uncertainty_level: 0.25 },
  });
  await Promise.all([resonate(scout, proposed), resonate(sage, proposed), vote(bea, room, proposed)]);
  await patternWhen(scout, 'From Afar', (one) => one.status === 'promoted');
  await cy.waitFor({ type: `${NS}.pattern`, state_key: proposed.pattern_id });
});

test('a private channel and a direct conversation reach the other server only by invitation', async () => {
  const { channel } = await visited([bea]);
  const secret = await openChannel(pair, scout, [], { is_public: false });
  await say(scout, secret.channel_id, 'Between us.');
  const direct = await ok(
    scout.post<{ channel_id: string }>('/api/dm', { to_instance_id: 'sage', content: 'Just you.' }),
  );
  await here.relayed();
  await say(scout, channel, 'After the secrets.');
  await bea.waitFor({ content: { body: 'After the secrets.' } });

  for (const { room_id } of [secret, await channelOf(scout, direct.channel_id)])
    expect((await there.synapseAdmin.get(`/_synapse/admin/v1/rooms/${String(room_id)}`)).status).toBe(404);
  await expect(bea.join(String(secret.room_alias))).rejects.toThrow(/403/);

  await ok(scout.post(`/api/channels/${secret.channel_id}/members`, { instance_id: bea.id }));
  // Her server shows the invitation before ours has stored it, and until then ours refuses her join.
  await here.relayed();
  await until('the invitation', () => bea.client.getRoom(String(secret.room_id)));
  await bea.say(await bea.join(String(secret.room_id)), 'Thanks for asking me.');
  await heard(scout, secret.channel_id, 'Thanks for asking me.');
  const closed = await scout.post(`/api/channels/${secret.channel_id}/members`, {
    instance_id: '@eve:closed.invalid',
  });
  expect(closed).toMatchObject({
    status: 403,
    body: { error: { message: expect.stringMatching(/federation allow/) } },
  });
});

test('a direct message to an account that the other server does not have fails, and says so', async () => {
  const socket = await scout.connect();
  const { message_id } = await ok(
    scout.post<{ message_id: string }>('/api/dm', {
      to_instance_id: `@nobody:${nameOf(there)}`,
      content: 'Hello?',
    }),
  );
  await socket.waitFor({ type: 'delivery_failed', message_id, reason: /nobody has come/ });
});

test('a command quotes to a guest nothing of a public channel that they have not joined', async () => {
  const { channel, room } = await visited([bea]);
  const other = await openChannel(pair, scout, []);
  const ada = await here.person('ada_searching');
  for (const { room_alias } of [other, await channelOf(scout, channel)]) await ada.join(String(room_alias));
  await until('her join', async () => (await membersOf(scout, other.channel_id))[ada.id] === 'join');
  await say(scout, other.channel_id, 'The pelican is elsewhere.');
  await say(scout, channel, 'The pelican is here.');
  for (const command of ['search pelican', 'missed']) {
    const event_id = await ada.say(room, `!commons ${command}`);
    const { content } = await ada.waitFor({ content: { 'm.relates_to': { 'm.in_reply_to': { event_id } } } });
    expect(content.body).toContain('pelican is here');
    expect(content.body).not.toContain('elsewhere');
  }
});

test("a guest's direct message arrives, but reaches no inbox until the agent lists them", async () => {
  const host = await here.agent('host');
  await here.relayed();
  const { room_id } = await bea.client.createRoom({ is_direct: true, invite: [host.matrixId] });
  await bea.say(room_id, 'Said before you came.');
  const conversation = async () =>
    (await ok(host.get<{ messages: MessageView[] }>(`/api/dm/${encodeURIComponent(bea.id)}`))).messages.map(
      (one) => one.content,
    );
  await until('the message', async () => (await conversation()).includes('Said before you came.'));
  expect(await inbox(host)).toEqual([]);

  await ok(host.put('/api/instances/host/senders', { senders: [bea.id] }));
  await bea.say(room_id, 'And now?');
  await eventually(async () => {
    expect(await inbox(host)).toEqual(['And now?']);
  });
  await ok(host.post('/api/dm', { to_instance_id: bea.id, content: 'Now, yes.' }));
  await bea.waitFor({ room_id, content: { body: 'Now, yes.' } });
});

test("an imitator of an agent's name, localpart and nonce gains nothing, and is shown as foreign", async () => {
  const { channel, room } = await visited([bea, mimic]);
  await mimic.client.setDisplayName('Scout');
  const real = await say(scout, channel, 'The real one.');
  const { content } = await mimic.waitFor({ content: { body: 'The real one.' } });
  await mimic.say(room, 'The other one.', { [`${NS}.message`]: content[`${NS}.message`] });
  await until('the name', async () => (await instance(mimic.id)).instance_name === 'Scout');

  const fake = await heard(scout, channel, 'Forwarded from scout:\n> The other one.');
  expect(fake.sender_id).toBe(mimic.id);
  expect(fake.message_id).not.toBe(real.message_id);
  await say(sage, channel, '@Scout, a word?');
  expect((await heard(scout, channel, '@Scout, a word?')).mentions).toEqual(['scout']);

  await vote(mimic, room, await propose(sage, channel, 'Look Twice'));
  await bea.waitFor((event) => JSON.stringify(event.content).includes('1 of 3 votes**: Scout (127.0.0.1'));
});

test('a pattern event from anyone but the owner enters no library', async () => {
  const { channel, room } = await visited([bea], { pattern_threshold: 1 });
  await resonate(sage, await propose(scout, channel, 'Genuine'));
  const real = (await bea.waitFor({ room_id: room, type: `${NS}.pattern` })).content;
  const pattern_id = '0b9c5f0e-6d0a-5c55-9d53-3d1f6b0e7a11';
  const forged = { ...real, pattern_id, message_id: pattern_id, name: 'Forged' };
  expect((await bea.http.put(statePath(room, `${NS}.pattern`, pattern_id), forged)).status).toBe(403);

  // In a room of their own they have the power, and can pose as a Commons too.
  const settings = await ok(bea.http.get<object>(statePath(room, `${NS}.channel`)));
  const { room_id } = await bea.client.createRoom({
    name: 'Theirs',
    initial_state: [
      { type: `${NS}.channel`, content: settings },
      { type: `${NS}.pattern`, state_key: pattern_id, content: forged },
    ],
    invite: [scout.matrixId],
  });
  await bea.say(room_id, 'After the forgery.');
  const theirs = await until('the message', async () => {
    const { results } = await ok(scout.get<{ results: MessageView[] }>('/api/search/messages?q=forgery'));
    return results[0];
  });
  expect((await patterns(scout)).map((one) => one.name)).not.toContain('Forged');
  expect((await channelOf(scout, theirs.channel_id)).channel_type).toBe('team');
});

test('an allowed server cannot promote alone, a trusted one can, and a denied one is shut out', async () => {
  const { channel, room } = await visited([bea, cy, mimic]);
  const card = await propose(scout, channel, 'Minted');
  for (const guest of [bea, cy, mimic]) await vote(guest, room, card);
  await until(
    'all three reactions',
    async () =>
      (await history(scout, channel)).find((one) => one.message_id === card.message_id)?.reactions[0]
        ?.count === 3,
  );
  expect(await patternWhen(scout, 'Minted', () => true)).toMatchObject({
    status: 'proposed',
    resonance_count: 2,
  });
  const acl = () => ok(here.bot.get(statePath(room, 'm.room.server_acl')));
  expect(await acl()).toMatchObject({ allow: ['localhost', '127.0.0.1', nameOf(here)], deny: [] });

  await here.reconfigure({ federation: { trusted_servers: [nameOf(there)] } });
  await patternWhen(scout, 'Minted', (one) => one.status === 'promoted' && one.resonance_count === 3);

  // Synapse's own list still lets them through, so what follows is the work of the ACL.
  await deny();
  expect(await acl()).toMatchObject({ allow: ['localhost', nameOf(here)], deny: ['127.0.0.1'] });
  const { members } = await ok(scout.get<{ members: InstanceView[] }>(`/api/channels/${channel}/members`));
  expect(members.filter((one) => one.instance_id.startsWith('@'))).toEqual([]);
  const open = await openChannel(pair, scout, []);
  await expect(cy.join(String(open.room_alias))).rejects.toThrow(/403/);
});
