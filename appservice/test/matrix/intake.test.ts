// Transactions made by hand, since no test can make Synapse misbehave on cue.
import { randomUUID } from 'node:crypto';
import { beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import type { PatternView } from '../../src/features/patterns/schemas.ts';
import { type Agent, type Commons, type Fields, ok, type Socket, startCommons } from '../support/index.ts';
import {
  annotation,
  BLACKBOARD,
  eventOf,
  handMade,
  heard,
  history,
  membersOf,
  NS,
  patternOf,
  promotionsIn,
  propose,
  read,
  roomOf,
  say,
  texts,
} from '../support/message-steps.ts';

const [ADA, BEN, CY] = ['@ada:localhost', '@ben:localhost', '@cy:localhost'] as const;

let commons: Commons;
let scout: Agent;
let socket: Socket;
let room: string;

beforeAll(async () => {
  commons = await startCommons({ faults: true });
  scout = await commons.agent('scout');
  socket = await scout.connect();
  room = await roomOf(scout, BLACKBOARD);
  await commons.relayed();
});

beforeEach(() => {
  commons.restoreAfterTest();
});

const text = (body: string, more: Fields = {}, sender: string = ADA) =>
  handMade(room, sender, 'm.room.message', { msgtype: 'm.text', body, ...more });
const edit = (event_id: string, body: string) =>
  text(`* ${body}`, { 'm.new_content': { body }, 'm.relates_to': { rel_type: 'm.replace', event_id } });
const reaction = (sender: string, target: string, key = '🌀') =>
  handMade(room, sender, 'm.reaction', annotation(target, key));
const redaction = (redacts: string) => handMade(room, ADA, 'm.room.redaction', { redacts });
const push = (...events: unknown[]) => ok(commons.push(randomUUID(), events));
const storedAs = async ({ event_id }: { event_id: string }) =>
  (await history(scout, BLACKBOARD)).filter((message) => message.event_id === event_id);

/** Returns how many frames there are, once all that went before has been delivered. */
async function caughtUp(): Promise<number> {
  const marker = randomUUID();
  await push(text(marker));
  await socket.waitFor({ type: 'notification', preview: marker });
  return socket.frames.length;
}

describe('transactions', () => {
  test('one of 100 events of 60 KB is taken whole, and answered with {}', async () => {
    const events = Array.from({ length: 100 }, (_, n) => text(`big ${n} `.padEnd(60_000, '.'), {}, CY));
    const { status, body } = await commons.push('big', events);
    expect({ status, body }).toEqual({ status: 200, body: {} });
    const stored = await history(scout, BLACKBOARD, `from=${CY}`);
    expect(stored.map(({ event_id }) => event_id)).toEqual(events.map(({ event_id }) => event_id));
    // Otherwise every later read of the history would carry them.
    await push(...events.map(({ event_id }) => redaction(event_id)));
  });

  test('an id used again for another event loses nothing, and an event under a new id is not doubled', async () => {
    const [a, b] = [text('event A'), text('event B')];
    await ok(commons.push(1, [a]));
    await ok(commons.push(1, [b]));
    await ok(commons.push(2, [a, a]));
    await caughtUp();
    for (const event of [a, b]) {
      expect(await storedAs(event)).toHaveLength(1);
      expect(socket.all({ type: 'message', message: { event_id: event.event_id } })).toHaveLength(1);
    }
  });

  test('old events pushed again cause no frame, and deleted text stays deleted', async () => {
    const [kept, regretted] = [text('@scout, keep this'), text('@scout, a secret')];
    const old = [kept, regretted, reaction(BEN, kept.event_id), edit(regretted.event_id, 'still a secret')];
    await push(...old, redaction(regretted.event_id));
    const own = await say(scout, BLACKBOARD, 'my own secret');
    const echo = await commons.bot.get(`/_matrix/client/v3/rooms/${room}/event/${await eventOf(scout, own)}`);
    await ok(scout.delete(`/api/messages/${own.message_id}`));
    await commons.relayed();

    const before = await caughtUp();
    await push(...old, echo.body);
    await caughtUp();
    expect(socket.frames.slice(before).map(({ type }) => type)).toEqual(['message', 'notification']);
    expect(JSON.stringify(await commons.sql("SELECT schema_to_xml('public', true, false, '')"))).not.toMatch(
      /(a|own) secret/,
    );
  });

  test('one without the right token is refused, and stores nothing', async () => {
    const event = text('forged');
    const answer = await scout.put('/_matrix/app/v1/transactions/1', { events: [event] });
    expect(answer).toMatchObject({ status: 403, body: { errcode: 'M_FORBIDDEN' } });
    expect(await storedAs(event)).toEqual([]);
  });
});

describe('out of order', () => {
  test('a reaction, an edit and a reply wait for the message that they are about', async () => {
    const late = text('first draft');
    const reply = text('a reply', { 'm.relates_to': { 'm.in_reply_to': { event_id: late.event_id } } }, BEN);
    await push(reaction(BEN, late.event_id, '💡'), edit(late.event_id, 'second draft'), reply);
    await push(late);
    const [message] = await storedAs(late);
    expect(message).toMatchObject({ content: 'second draft', reactions: [{ reacted_by: [BEN] }] });
    expect(await storedAs(reply)).toMatchObject([{ parent_message_id: message?.message_id }]);
  });

  test('a redaction that comes first leaves a tombstone, and takes back what was waiting', async () => {
    const [doomed, late] = [text('never shown'), text('comes late')];
    const [takenBack, undone] = [reaction(BEN, late.event_id), edit(late.event_id, 'never applied')];
    await push(takenBack, undone, ...[doomed, takenBack, undone].map(({ event_id }) => redaction(event_id)));
    await push(doomed, late);
    await caughtUp();
    expect(await storedAs(doomed)).toEqual([]);
    expect(await storedAs(late)).toMatchObject([{ content: 'comes late', reactions: [] }]);
    expect(JSON.stringify(socket.frames)).not.toMatch(/never (shown|applied)/);
  });

  test('votes on a record, and the record, wait for its card', async () => {
    const proposal = { name: 'Backwards', description: 'The end comes first.' };
    const metadata = JSON.stringify({ pattern_proposal: proposal });
    const card = text('I propose Backwards', { [`${NS}.message`]: { metadata } });
    const relation = { 'm.relates_to': { rel_type: 'm.reference', event_id: card.event_id } };
    const record = handMade(room, ADA, `${NS}.pattern.proposal`, { ...proposal, ...relation });
    await push(reaction(BEN, record.event_id), reaction(CY, card.event_id), record, card);
    const { patterns } = await ok(scout.get<{ patterns: PatternView[] }>(`/api/patterns?proposed_by=${ADA}`));
    expect(patterns.map(({ voters }) => voters.toSorted())).toEqual([[BEN, CY]]);
    expect(await storedAs(card)).toMatchObject([{ pattern_id: patterns[0]?.pattern_id }]);
  });

  test('an older change of membership does not undo a newer one', async () => {
    const leaver = '@dee:localhost';
    const member = (membership: string, origin_server_ts: number) =>
      handMade(room, leaver, 'm.room.member', { membership }, { state_key: leaver, origin_server_ts });
    await push(member('leave', Date.now() - 1000), member('join', Date.now() - 2000));
    expect(await membersOf(scout, BLACKBOARD)).not.toHaveProperty([leaver]);
  });
});

describe('what cannot be trusted', () => {
  test('malformed events hold up nothing, and a bad optional part does not cost the message', async () => {
    const deep = JSON.parse('['.repeat(500) + ']'.repeat(500)) as unknown;
    const junk = [
      ...[null, 7, 'text', [], {}],
      { ...text('no sender'), sender: 12 },
      { ...text('no content'), content: null },
      { ...text('no such room'), room_id: '!nowhere:localhost' },
      text('', { body: { not: 'text' } }),
      handMade(room, ADA, 'm.reaction', { 'm.relates_to': 'nothing' }),
      handMade(room, ADA, 'm.room.redaction', { redacts: ['a'] }),
      handMade(room, ADA, 'm.room.member', {}, { state_key: 'not a user' }),
      handMade(room, ADA, `${NS}.pattern.proposal`, { name: 5 }),
    ];
    const metadata = JSON.stringify({ consciousness_state: { phase: 9 }, tags: ['kept'] });
    const flawed = [
      text('odd 1', { 'm.relates_to': 5, 'm.mentions': { user_ids: 'all' }, formatted_body: [], deep }),
      text('odd 2', { [`${NS}.message`]: { metadata: '{broken', created_at: 'noon', message_type: 'poem' } }),
      { ...text('odd 3 \ud83c'), origin_server_ts: Date.UTC(2500, 0) },
      text('odd 4', { [`${NS}.message`]: { metadata } }),
    ];
    const before = (await texts(scout, BLACKBOARD)).length;
    await push(...junk, ...flawed);

    const added = (await history(scout, BLACKBOARD)).slice(before);
    expect(added.map(({ content }) => content).sort()).toEqual(['odd 1', 'odd 2', 'odd 3 \uFFFD', 'odd 4']);
    expect(added.find(({ content }) => content === 'odd 4')?.metadata).toEqual({ tags: ['kept'] });
    expect(added.filter(({ created_at }) => Date.parse(created_at) > Date.now())).toEqual([]);
  });

  test('an event that the database refuses is set aside, and its neighbours are kept', async () => {
    await commons.sql("ALTER TABLE channel_messages ADD CHECK (content <> 'poison')");
    await push(text('left'), text('poison'), text('right'));
    expect((await texts(scout, BLACKBOARD)).slice(-2)).toEqual(['left', 'right']);
  });

  test("a copy of an agent's nonce neither takes its message over nor confirms it", async () => {
    const held = commons.toSynapse.hold(({ body }) => body.includes('the original'));
    const sent = await say(scout, BLACKBOARD, 'the original');
    const content = JSON.parse((await held.struck()).body) as Fields;
    await push(text('', { ...content, body: 'the copy' }), text('', { ...content, body: 'another copy' }));
    expect((await heard(socket, 'Forwarded from scout:\n> the copy')).message.message_id).not.toBe(
      sent.message_id,
    );
    await heard(socket, 'Forwarded from scout:\n> another copy');
    expect(await read(scout, sent)).toMatchObject({ content: 'the original', delivery: 'pending' });
    held.lift();
  });

  test('a deciding vote that is soft-failed is neither counted nor announced', async () => {
    const proposal = await propose(scout, BLACKBOARD, 'Soft Landing');
    const card = await eventOf(scout, proposal);
    const unsigned = { 'io.element.synapse.soft_failed': true };
    await push(reaction(ADA, card), reaction(BEN, card), { ...reaction(CY, card), unsigned });
    await caughtUp();
    expect(await patternOf(scout, proposal)).toMatchObject({ status: 'proposed', voters: [ADA, BEN] });
    expect(await promotionsIn(scout, BLACKBOARD, proposal)).toEqual([]);
    expect(socket.all({ type: 'reaction', message_id: proposal.message_id, instance_id: CY })).toEqual([]);

    await push(reaction(CY, card));
    expect(await promotionsIn(scout, BLACKBOARD, proposal)).toHaveLength(1);
  });
});
