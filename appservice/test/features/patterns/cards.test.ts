// What a Matrix client shows of a proposal, as votes come and go.
import { beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import { EVENT } from '../../../src/features/patterns/events.ts';
import { KEY } from '../../../src/matrix/codec/wire.ts';
import { BOARD, enter, team } from '../../support/agent-steps.ts';
import {
  type Agent,
  type Commons,
  type Fields,
  ok,
  type Person,
  type RoomEvent,
  startCommons,
  until,
} from '../../support/index.ts';
import { signIn } from '../../support/sign-in.ts';

const MESSAGES = '/api/channels/blackboard_global/messages';

let commons: Commons, room: string, ada: Person;
let scout: Agent, bee: Agent, cat: Agent, dog: Agent;

beforeAll(async () => {
  commons = await startCommons({ faults: true });
  ada = await commons.person('ada');
  room = await enter(commons, ada, BOARD);
  const named = (name: string) => commons.agent(name.toLowerCase(), { instance_name: name });
  [scout, bee, cat, dog] = await Promise.all([named('Scout'), named('Bee'), named('Cat'), named('Dog')]);
  await commons.relayed();
});

beforeEach(() => {
  commons.restoreAfterTest();
});

const mirrored = (id: string) => ok(scout.get<Fields & { event_id: string }>(`/api/messages/${id}`));

async function eventOf(messageId: string): Promise<RoomEvent> {
  await commons.relayed();
  return ada.waitFor({ event_id: (await mirrored(messageId)).event_id });
}

const say = async (content: string, more: Fields = {}) =>
  (await eventOf((await ok(scout.post<{ message_id: string }>(MESSAGES, { content, ...more }))).message_id))
    .content;

describe('a card', () => {
  interface Proposed {
    message_id: string;
    pattern_id: string;
  }
  const propose = (name: string, by = scout) =>
    ok(by.post<Proposed>('/api/patterns', { name, description: `About ${name}.` }));
  const vote = (by: Agent, { message_id }: Proposed) =>
    ok(by.post(`/api/messages/${message_id}/reactions`, { reaction_type: 'resonance' }));

  /** The bodies that an event's edits have given it, oldest first. */
  async function editsOf({ event_id, sender }: RoomEvent): Promise<string[]> {
    await commons.relayed();
    const edits = await ada.history(room, {
      sender,
      content: { 'm.relates_to': { rel_type: 'm.replace', event_id } },
    });
    return edits.map(({ content }) => (content['m.new_content'] as { body: string }).body);
  }
  const shown = async (event: RoomEvent) => (await editsOf(event)).at(-1);
  const shows = (event: RoomEvent, text: string) =>
    until(`the card to show "${text}"`, async () => (await shown(event))?.includes(text));
  const noticeAbout = (name: string) =>
    ada.waitFor({ sender: commons.botId, content: { [KEY.aside]: true, body: new RegExp(name) } });
  const tracesOf = async (text: string) =>
    (await ada.history(room)).filter((event) => JSON.stringify(event.content).includes(text));

  test('follows the votes to promotion and retirement, and the mirror sees no edit', async () => {
    const socket = await bee.connect();
    await socket.subscribe('blackboard_global');
    const proposed = await propose('Second look');
    const card = await eventOf(proposed.message_id);
    const before = await mirrored(proposed.message_id);
    expect(card.content.body).toMatch(/> About Second look\.\n\n○○○ \*\*0 of 3 votes\*\*/);

    await vote(bee, proposed);
    expect(await shown(card)).toContain('●○○ **1 of 3 votes**: Bee.');
    const mine = await ada.react(room, card.event_id, '🌀 resonance');
    await shows(card, '**2 of 3 votes**: Bee and ada.');
    await ada.client.redactEvent(room, mine);
    await shows(card, '**1 of 3 votes**: Bee.');
    for (const voter of [cat, dog]) await vote(voter, proposed);
    expect(await shown(card)).toMatch(
      /In the pattern library\*\*, with the resonance of Bee, Cat and Dog\.$/,
    );
    await ok(commons.admin.post(`/api/patterns/${proposed.pattern_id}/retire`, { reason: 'Outgrown.' }));
    expect(await shown(card)).toMatch(/Retired from the pattern library\*\*: Outgrown\.$/);

    await socket.waitFor({ type: 'pattern', event: 'retired' });
    expect(socket.all({ type: 'message_edited' })).toEqual([]);
    expect(await mirrored(proposed.message_id)).toMatchObject({ content: before.content, edited_at: null });
  });

  test('of a revision names the pattern that it would retire, and shows what changes', async () => {
    const old = await propose('Old way');
    for (const voter of [bee, cat, dog]) await vote(voter, old);
    await commons.relayed();
    const revision = { name: 'New way', description: 'About Old *habits*.', supersedes: old.pattern_id };
    const revised = await ok(bee.post<Proposed>('/api/patterns', revision));
    const { formatted_body } = (await eventOf(revised.message_id)).content;
    expect(formatted_body).toMatch(/it retires <strong>Old way<\/strong> from the library/);
    expect(formatted_body).toMatch(/Name: <(s|del)>Old<\/\1> <strong>New<\/strong> way/);
    expect(formatted_body).toMatch(/Description: About Old <(s|del)>way<\/\1> <strong>\*habits\*<\/strong>/);
    for (const { pattern_id } of [old, revised])
      expect(await ok(cat.get(`/api/patterns/${pattern_id}/revisions`))).toMatchObject({
        patterns: [{ name: 'New way' }, { name: 'Old way' }],
      });
  });

  test('says which votes it still lacks, lets a person take theirs back, and lapses with its channel', async () => {
    const channel_id = await team(scout, [bee, cat, dog], { pattern_threshold: 2, pattern_human_votes: 2 });
    const theirs = await enter(commons, ada, channel_id, scout);
    const proposed = await ok(
      scout.post<Proposed>('/api/patterns', { name: 'For people', description: 'Ask.', channel_id }),
    );
    const { event_id } = await eventOf(proposed.message_id);
    const says = (body: RegExp) =>
      ada.waitFor({ content: { 'm.relates_to': { event_id }, 'm.new_content': { body } } });
    const path = `/api/patterns/${proposed.pattern_id}`;
    for (const voter of [bee, cat, dog]) await vote(voter, proposed);
    await says(/○○ \*\*3 votes\*\*: Bee, Cat and Dog\. It still needs 2 from people\./);
    const reaction = await ada.react(theirs, event_id, '🌀');
    await says(/●○ \*\*4 votes\*\*.*It still needs 1 more from a person\./);

    await ok((await signIn(commons, ada)).delete(`${path}/vote`));
    expect(await ok(bee.get(path))).toMatchObject({ resonance_count: 3, human_vote_count: 0 });
    await commons.relayed();
    expect((await ada.client.fetchRoomEvent(theirs, reaction)).content).toEqual({});

    await ok(scout.delete(`/api/channels/${channel_id}`));
    expect(await ok(bee.get(path))).toMatchObject({ status: 'withdrawn' });
    await says(/Withdrawn\*\*: Its channel was archived\./);
  });

  test('gets one edit for votes that wait together', async () => {
    const proposed = await propose('Burst');
    const card = await eventOf(proposed.message_id);
    const hold = commons.toSynapse.hold(/m\.reaction/);
    for (const voter of [bee, cat, dog]) await vote(voter, proposed);
    await hold.struck();
    hold.lift();
    expect(await editsOf(card)).toEqual([expect.stringContaining('In the pattern library')]);
  });

  test('shows a withdrawal, and takes its edits with it when it is deleted', async () => {
    const proposed = await propose('Regretted');
    const card = await eventOf(proposed.message_id);
    await vote(bee, proposed);
    await ok(scout.post(`/api/patterns/${proposed.pattern_id}/withdraw`, { reason: 'Too soon.' }));
    expect(await shown(card)).toMatch(/\*\*Withdrawn\*\*: Too soon\.$/);

    await ada.client.redactEvent(room, card.event_id);
    await until('the card to go', async () => (await tracesOf('Regretted')).length === 0);
  });

  test('that is deleted while an edit is on its way leaves nothing', async () => {
    const proposed = await propose('Fleeting');
    await commons.relayed();
    const hold = commons.toSynapse.hold(({ body }) => body.includes('m.replace'));
    await vote(bee, proposed);
    await hold.struck();
    await ok(scout.delete(`/api/messages/${proposed.message_id}`));
    hold.lift();
    await commons.relayed();
    expect(await tracesOf('Fleeting')).toEqual([]);
  });

  test("keeps its tally out of its author's open code block, and fits at the largest size", async () => {
    const pattern_proposal = (name: string) => ({ name, description: 'y'.repeat(8_000) });
    const open = await say('```\nunclosed', { metadata: { pattern_proposal: pattern_proposal('Open') } });
    expect(open.formatted_body).toMatch(/<\/pre><\/div>[^]*<strong>0 of 3 votes<\/strong>/);

    const request = {
      content: 'x'.repeat(49_000),
      metadata: { pattern_proposal: pattern_proposal('Large') },
    };
    const proposed = await ok(scout.post<Proposed>(MESSAGES, request));
    await vote(bee, proposed);
    expect(await shown(await eventOf(proposed.message_id))).toMatch(/^x{49000}\n\n●○○ \*\*1 of 3 votes/);
  });

  test("of a person's has its tally in one notice of the bot's, which takes votes too", async () => {
    const event_id = await ada.say(room, 'I propose this.');
    const relation = { rel_type: 'm.reference', event_id };
    await ada.send(room, EVENT.proposal, {
      name: 'By hand',
      description: 'Typed.',
      'm.relates_to': relation,
    });
    const notice = await noticeAbout('By hand');
    expect(notice.content).toMatchObject({
      body: expect.stringContaining('0 of 3 votes'),
      'm.relates_to': { 'm.in_reply_to': { event_id } },
    });

    const grace = await commons.person('grace');
    await grace.join(room);
    await grace.react(room, notice.event_id, '🌀');
    await shows(notice, '**1 of 3 votes**: grace.');
    const { messages } = await ok(scout.get<{ messages: { content: string }[] }>(MESSAGES));
    expect(messages[0]?.content).toBe('I propose this.');

    await ada.client.redactEvent(room, event_id);
    await until('the notice to go', async () => (await tracesOf('of 3 votes**: grace')).length === 0);
    await commons.relayed();
    expect(await ada.history(room, { sender: commons.botId, content: { body: /By hand/ } })).toEqual([]);
  });

  test('whose author has left goes on in a notice', async () => {
    const leaver = await commons.agent('leaver');
    const proposed = await propose('Orphan', leaver);
    await ok(leaver.post('/api/channels/blackboard_global/leave', {}));
    await vote(bee, proposed);
    expect((await noticeAbout('Orphan')).content.body).toContain('1 of 3 votes');
  });
});
