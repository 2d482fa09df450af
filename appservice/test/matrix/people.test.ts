import { beforeAll, describe, expect, test } from '@jest/globals';
import { PNG } from 'pngjs';
import { drawAvatar } from '../../src/matrix/avatar.ts';
import { KEY } from '../../src/matrix/codec/wire.ts';
import {
  type Agent,
  type Commons,
  eventually,
  type Fields,
  ok,
  type Person,
  type Socket,
  startCommons,
} from '../support/index.ts';
import {
  BLACKBOARD,
  BROADCAST,
  eventOf,
  heard,
  history,
  newChannel,
  NS,
  react,
  read,
  say,
  stateOf,
} from '../support/message-steps.ts';

let commons: Commons;
let scout: Agent;
let socket: Socket;
let ada: Person;
let room: string;

beforeAll(async () => {
  commons = await startCommons({ faults: true });
  [scout, ada] = await Promise.all([
    commons.agent('scout', { instance_name: 'Scout' }),
    commons.person('ada'),
  ]);
  socket = await scout.connect();
  await ada.client.setDisplayName('Ada Lovelace');
  room = await ada.join(commons.alias(BLACKBOARD));
  await socket.waitFor({ type: 'member', instance_id: ada.id, membership: 'join' });
  await commons.relayed();
});

describe('from a person to an agent', () => {
  test("a person's join arrives, and the first person becomes the operator", async () => {
    await socket.waitFor({ type: 'member', channel_id: BLACKBOARD, instance_id: ada.id, membership: 'join' });
    const { members } = await ok(scout.get(`/api/channels/${BLACKBOARD}/members`));
    expect(members).toContainEqual(
      expect.objectContaining({ instance_name: 'Ada Lovelace', instance_type: 'human', role: 'moderator' }),
    );
    await ada.waitFor({ type: 'm.room.power_levels', content: { users: { [ada.id]: 50 } } });
  });

  test('their message arrives live, and is in the history', async () => {
    const event_id = await ada.say(room, 'Is anyone there?');
    const { message } = await heard(socket, 'Is anyone there?');
    expect(message).toMatchObject({
      sender_id: ada.id,
      sender_name: 'Ada Lovelace',
      sender_type: 'human',
      delivery: 'delivered',
      event_id,
    });
    expect((await history(scout, BLACKBOARD)).at(-1)).toEqual(message);
  });

  test('their reactions arrive under any spelling, count once, and go with the last of them', async () => {
    const sent = await say(scout, BLACKBOARD, 'react to me');
    const target = await eventOf(scout, sent);
    const bare = await ada.react(room, target, '💡');
    const worded = await ada.react(room, target, 'Insight');
    await ada.client.redactEvent(room, bare);
    await ada.react(room, target, '🎉');
    await socket.waitFor({ type: 'reaction', message_id: sent.message_id, reaction_type: '🎉' });
    expect((await read(scout, sent)).reactions).toEqual([
      { reaction_type: 'insight', count: 1, reacted_by: [ada.id] },
      { reaction_type: '🎉', count: 1, reacted_by: [ada.id] },
    ]);
    expect(socket.all({ type: /^reaction/, reaction_type: 'insight' })).toHaveLength(1);

    await ada.client.redactEvent(room, worded);
    await socket.waitFor({ type: 'reaction_removed', instance_id: ada.id, reaction_type: 'insight' });
  });

  test('a NUL in a message becomes U+FFFD, and holds up nothing', async () => {
    await ada.say(room, 'a\u0000b');
    await ada.say(room, 'an ordinary message');
    await heard(socket, 'an ordinary message');
    expect((await history(scout, BLACKBOARD)).at(-2)?.content).toBe('a\uFFFDb');
  });

  test('a state that their client writes is mirrored', async () => {
    const path = `/_matrix/client/v3/rooms/${room}/state/${NS}.consciousness_state/${ada.id}`;
    await ok(ada.http.put(path, { state: '{"phase":3,"uncertainty_level":0.25}' }));
    await eventually(async () => {
      expect(await ok(scout.get(`/api/instances/${ada.id}`))).toMatchObject({
        current_phase: 3,
        consciousness_state: { phase: 3, uncertainty_level: 0.25 },
      });
    });
  });
});

describe('from an agent to a person', () => {
  test("a message comes from the agent's own user, with its name, its time and rendered Markdown", async () => {
    const sent = await say(scout, BLACKBOARD, 'This is **bold**');
    const event = await ada.waitFor({ content: { body: 'This is **bold**' } });
    expect(event).toMatchObject({
      sender: scout.matrixId,
      content: {
        msgtype: 'm.notice',
        format: 'org.matrix.custom.html',
        formatted_body: 'This is <strong>bold</strong>',
        [`${NS}.message`]: { created_at: Date.parse(sent.created_at) },
      },
    });
    expect(ada.client.getRoom(room)?.getMember(scout.matrixId)?.name).toBe('Scout');
    expect(await eventOf(scout, sent)).toBe(event.event_id);
  });

  test("a burst arrives in order, and Matrix's echoes add nothing to it", async () => {
    const burst = Array.from({ length: 10 }, (_, n) => `burst ${n}`);
    for (const content of burst) await say(scout, BLACKBOARD, content);
    await ada.waitFor({ content: { body: burst.at(-1) } });
    await ada.say(room, 'after the echoes');
    await heard(socket, 'after the echoes');

    const events = await ada.history(room, { content: { body: /^burst/ } });
    expect(events.map(({ content }) => content.body)).toEqual(burst);
    expect(socket.all({ type: 'message', message: { content: /^burst/ } })).toHaveLength(burst.length);
  });

  test('a reaction shows as a labelled chip, and is redacted when it is taken back', async () => {
    const event_id = await ada.say(room, 'What do you think?');
    const { message } = await heard(socket, 'What do you think?');
    await react(scout, message, 'resonance');
    const chip = await ada.waitFor({
      type: 'm.reaction',
      sender: scout.matrixId,
      content: { 'm.relates_to': { event_id, key: '🌀 resonance' } },
    });
    await ok(scout.delete(`/api/messages/${message.message_id}/reactions/resonance`));
    await ada.waitFor({ type: 'm.room.redaction', content: { redacts: chip.event_id } });
  });

  test('a state given in public becomes room state, and a change of phase is announced', async () => {
    const broadcast = await ada.join(commons.alias(BROADCAST));
    const report = (channel: string, consciousness_state: object) =>
      say(scout, channel, 'reporting', { metadata: { consciousness_state } });
    await report(BLACKBOARD, { phase: 1 });
    await report(BLACKBOARD, { phase: 2, markers: ['recursion'], uncertainty_level: 0.4 });
    await report(await newChannel(scout), { phase: 4 });
    await commons.relayed();

    const { content, sender } = await stateOf(commons, room, `${NS}.consciousness_state`, scout.matrixId);
    expect(sender).toBe(scout.matrixId);
    expect(JSON.parse(String(content.state))).toEqual({
      phase: 2,
      markers: ['recursion'],
      uncertainty_level: 0.4,
    });
    expect(await ok(scout.get('/api/me'))).toMatchObject({ current_phase: 2 });

    const [announcement] = await ada.history(broadcast, { content: { body: /Scout.*1 → 2/ } });
    expect(await ada.history(broadcast, { type: `${NS}.phase_transition` })).toMatchObject([
      {
        sender: commons.botId,
        content: {
          user_id: scout.matrixId,
          from_phase: 1,
          to_phase: 2,
          markers_observed: ['recursion'],
          'm.relates_to': { event_id: announcement?.event_id },
        },
      },
    ]);
  });
});

describe('what a client shows of a message', () => {
  const contentOf = async (message_id: string) =>
    (await ada.waitFor({ event_id: await eventOf(scout, { message_id }) })).content;
  // Its own author, since these report states.
  let author: Agent;
  beforeAll(async () => {
    author = await commons.agent('author');
  });
  const shown = async (content: string, more: Fields = {}) =>
    contentOf((await say(author, BLACKBOARD, content, more)).message_id);

  test('has its badge in the HTML only, with the markers folded and escaped', async () => {
    const consciousness_state = {
      phase: 2,
      uncertainty_level: 0,
      markers: ['<b>odd</b>'],
      surprise_factor: 0.25,
    };
    const { body, formatted_body } = await shown('The **north** path', { metadata: { consciousness_state } });
    expect(body).toBe('The **north** path');
    expect(String(formatted_body).replace(/<\/?(sub|span)\b[^>]*>/g, '')).toBe(
      'The <strong>north</strong> path\n<details><summary>phase 2 · uncertainty 0% · 1 marker</summary>' +
        'markers: &lt;b&gt;odd&lt;/b&gt;<br>surprise 25%</details>',
    );
    expect(await shown('No state', { metadata: { consciousness_state: {} } })).toMatchObject({
      formatted_body: 'No state',
    });
  });

  test('of data is folded, and keeps every digit and its pills', async () => {
    const structured = { message_type: 'structured', metadata: { addressed_to: [ada.id] } };
    const data = '{"id":12345678901234567890,"<k>":1}';
    expect(await shown(data, structured)).toMatchObject({
      body: data,
      formatted_body: expect.stringMatching(
        /^<a [^>]*>Ada Lovelace<\/a>: <details><summary>Data: id, &lt;k&gt;<.*12345678901234567890/,
      ),
    });
    expect(
      (await shown('[A link](https://example.org)', { message_type: 'structured' })).formatted_body,
    ).toMatch(/^<a /);
  });

  test('of the largest size is delivered, without the badge and markers that would not fit', async () => {
    const metadata = { consciousness_state: { phase: 2, markers: Array<string>(30).fill('<'.repeat(250)) } };
    const largest = await shown('x'.repeat(49_500), { metadata });
    expect([String(largest.body).length, largest.formatted_body]).toEqual([49_500, undefined]);
    expect((await shown('x'.repeat(20_000), { metadata })).formatted_body).toBe('x'.repeat(20_000));
  });

  test('that asks for approval says how to answer, to people only', async () => {
    const request = { content: 'May I?', approvers: [ada.id], channel_id: 'blackboard_global' };
    const { approval_id } = await ok(scout.post<{ approval_id: string }>('/api/approvals', request));
    expect((await contentOf(approval_id)).body).toMatch(
      /^May I\?\n\n.*React with ✅ approve or ❌ refuse within 1 hour of this message\.$/,
    );
    expect(await read(scout, { message_id: approval_id })).toMatchObject({ content: 'May I?' });
    expect((await shown('May I?', { metadata: { event_type: 'approval_requested' } })).body).toBe('May I?');
  });
});

describe('an avatar', () => {
  const joinsOf = (state_key: string) => ada.history(room, { type: 'm.room.member', state_key });

  test('is in the one join of each agent and of the bot, and follows from the id', async () => {
    const bee = await commons.agent('bee');
    await commons.relayed();
    const pictures = new Set<string>();
    for (const id of [commons.botId, scout.matrixId, bee.matrixId]) {
      const joins = await joinsOf(id);
      expect(joins).toHaveLength(1);
      const address = String(joins[0]?.content.avatar_url).replace('mxc://', '');
      const response = await fetch(`${commons.homeserverUrl}/_matrix/client/v1/media/download/${address}`, {
        headers: { authorization: `Bearer ${ada.client.getAccessToken() ?? ''}` },
      });
      const bytes = Buffer.from(await response.arrayBuffer());
      expect([response.headers.get('content-type'), PNG.sync.read(bytes).width]).toEqual(['image/png', 96]);
      expect(bytes.equals(drawAvatar(id))).toBe(true);
      pictures.add(bytes.toString('hex'));
    }
    expect(pictures.size).toBe(3);
  });

  test('that the homeserver will not take costs the agent nothing else', async () => {
    commons.restoreAfterTest();
    const refusal = commons.toSynapse.refuse(/media\/v3\/upload/, { status: 500 });
    const plain = await commons.agent('plain');
    await commons.relayed();
    await refusal.struck();
    refusal.lift();
    expect((await joinsOf(plain.matrixId)).map((join) => join.content)).toEqual([
      { displayname: 'plain', membership: 'join', [KEY.instanceType]: 'agent' },
    ]);
  });
});
