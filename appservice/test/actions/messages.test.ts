import { beforeAll, expect, test } from '@jest/globals';
import type { MessageView, Pagination } from '../../src/domain/schemas/views.ts';
import {
  appoint,
  contents,
  editOf,
  eventOf,
  heard,
  historyOf,
  messageOf,
  NS,
  openChannel,
  type Place,
  read,
  say,
  shownTo,
  statusOf,
} from '../support/channel-steps.ts';
import { poll, pollEnd, pollVote } from '../support/element-events.ts';
import {
  type Agent,
  type Commons,
  type Fields,
  ok,
  type Person,
  type Socket,
  startCommons,
} from '../support/index.ts';

let commons: Commons;
let scout: Agent, weaver: Agent, ada: Person;
let place: Place, socket: Socket;

const threadOf = (id: string) =>
  ok(weaver.get<{ parent: MessageView | null; replies: MessageView[] }>(`/api/messages/${id}/thread`));

const revisionsOf = async (id: string) =>
  contents((await ok(weaver.get<{ revisions: MessageView[] }>(`/api/messages/${id}/revisions`))).revisions);

const inThread = (root: string, parent: string, is_falling_back: boolean): Fields => ({
  'm.relates_to': {
    rel_type: 'm.thread',
    event_id: root,
    is_falling_back,
    'm.in_reply_to': { event_id: parent },
  },
});

beforeAll(async () => {
  commons = await startCommons();
  [scout, weaver, ada] = await Promise.all([
    commons.agent('scout'),
    commons.agent('weaver'),
    commons.person('ada'),
  ]);
  place = await openChannel(scout, [weaver, ada]);
  await appoint(scout, place, ada, 'moderator');
  socket = await weaver.connect();
});

test('a message sent on a socket reaches subscribers and Matrix with its type and metadata', async () => {
  const metadata = { tags: ['survey'], emotional_resonance: { primary: 'curiosity', intensity: 0.7 } };
  const sender = await scout.connect();
  const frame = {
    type: 'send_message',
    channel_id: place.id,
    content: 'by socket',
    message_type: 'event',
    metadata,
  };
  const id = (await sender.request(frame)).message_id as string;

  await socket.waitFor({
    type: 'message',
    channel_id: place.id,
    message: { message_id: id, sender_id: 'scout', metadata },
  });
  const { sender: from, content } = await shownTo(ada, scout, id);
  const ours = content[`${NS}.message`] as { message_type: string; metadata: string };
  expect([from, content.body, ours.message_type, JSON.parse(ours.metadata)]).toEqual([
    scout.matrixId,
    'by socket',
    'event',
    metadata,
  ]);
});

test('a socket that has unsubscribed misses a channel until it subscribes again', async () => {
  const other = await weaver.connect();
  await other.request({ type: 'unsubscribe', channel_ids: [place.id] });
  await socket.waitFor({ message: { message_id: await say(scout, place, 'missed') } });
  await other.subscribe(place.id);
  await other.waitFor({ message: { message_id: await say(scout, place, 'heard') } });
  expect(other.all({ type: 'message' })).toHaveLength(1);
});

test('history is newest first, and pages by number, by cursor and by time', async () => {
  const own = await openChannel(scout, []);
  for (const word of ['one', 'two', 'three']) await say(scout, own, word);
  const page = (query: string) =>
    ok(
      scout.get<{ messages: MessageView[]; pagination: Pagination }>(
        `${own.path}/messages?page_size=2&${query}`,
      ),
    );
  const first = await page('');
  expect([contents(first.messages), first.pagination.has_more]).toEqual([['three', 'two'], true]);
  for (const query of [
    'page=2',
    `cursor=${first.pagination.next_cursor ?? ''}`,
    `before=${first.messages[1]?.created_at ?? ''}`,
  ])
    expect(await page(query)).toMatchObject({
      messages: [{ content: 'one' }],
      pagination: { has_more: false },
    });
});

test('replies nest to any depth here, and are one thread in Matrix', async () => {
  const root = await say(scout, place, 'depth 0');
  const chain = [root];
  for (const depth of [1, 2, 3, 4])
    chain.push(await say(scout, place, `depth ${depth}`, { parent_message_id: chain.at(-1) }));
  const [third = '', fourth = ''] = chain.slice(3);

  const { parent, replies } = await threadOf(root);
  expect(parent?.content).toBe('depth 0');
  expect(replies.map((reply) => reply.parent_message_id)).toEqual(chain.slice(0, -1));
  expect(contents((await threadOf(third)).replies)).toEqual(['depth 4']);
  expect((await shownTo(ada, scout, fourth)).content).toMatchObject(
    inThread(await eventOf(scout, root), await eventOf(scout, third), false),
  );
  const elsewhere = { content: 'astray', parent_message_id: root };
  expect(await statusOf(scout.post('/api/channels/blackboard_global/messages', elsewhere))).toBe(404);
});

test("a person's replies find their parents: in a thread, to a reply, and plain with an old quotation", async () => {
  const root = await say(scout, place, 'the root');
  const reply = await say(weaver, place, 'a reply', { parent_message_id: root });
  const [rootEvent, replyEvent] = [await eventOf(scout, root), await eventOf(scout, reply)];

  const latest = await heard(scout, ada, place, 'in the thread', inThread(rootEvent, replyEvent, true));
  const aimed = await heard(scout, ada, place, 'to the reply', inThread(rootEvent, replyEvent, false));
  const plain = await heard(scout, ada, place, `> <${scout.matrixId}> the root\n\nplainly`, {
    'm.relates_to': { 'm.in_reply_to': { event_id: rootEvent } },
  });
  expect([latest, aimed, plain]).toMatchObject([
    { parent_message_id: root },
    { parent_message_id: reply },
    { parent_message_id: root, content: 'plainly' },
  ]);

  const deeper = await say(scout, place, 'deeper', { parent_message_id: aimed.message_id });
  expect((await shownTo(ada, scout, deeper)).content).toMatchObject(
    inThread(rootEvent, aimed.event_id ?? '', false),
  );
  expect((await threadOf(root)).replies).toHaveLength(5);
});

test('an answer appears where the person asked, unless the channel chooses threads', async () => {
  const own = await openChannel(scout, [weaver, ada]);
  const answer = async (agent: Agent, { message_id }: { message_id: string }) => {
    const id = await say(agent, own, 'An answer', { parent_message_id: message_id });
    const { content, event_id } = await shownTo(ada, agent, id);
    expect(await read(agent, id)).toMatchObject({ parent_message_id: message_id, mentions: [] });
    return { message_id: id, event_id, relation: content['m.relates_to'] };
  };
  const plainReply = ({ event_id }: { event_id: string | null }) => ({ 'm.in_reply_to': { event_id } });

  const asked = await heard(scout, ada, own, 'In the open');
  const first = await answer(scout, asked);
  expect(first.relation).toEqual(plainReply(asked));
  expect((await answer(weaver, first)).relation).toEqual(plainReply(first));
  const aside = await heard(scout, ada, own, 'In a thread', inThread(first.event_id, first.event_id, true));
  expect((await answer(scout, aside)).relation).toEqual(
    inThread(first.event_id, aside.event_id ?? '', false)['m.relates_to'],
  );

  await ok(scout.patch(own.path, { thread_replies: true }));
  const root = asked.event_id ?? '';
  expect((await answer(scout, asked)).relation).toEqual(inThread(root, root, true)['m.relates_to']);
  // Matrix lets no thread start from an event that has a relation.
  const related = await heard(scout, ada, own, 'See above', {
    'm.relates_to': { rel_type: 'm.reference', event_id: root },
  });
  expect((await answer(scout, related)).relation).toEqual(plainReply(related));
});

test('a poll reaches agents with its votes and its result, which lose its words when it is deleted', async () => {
  const own = await openChannel(scout, [ada]);
  const id = await ada.send(own.room, ...poll('Lunch?', ['Pizza', 'Sushi']));
  for (const answer of ['pizza', 'sushi']) await ada.send(own.room, ...pollVote(id, answer));
  await ada.send(own.room, ...pollEnd(id));
  const late = await messageOf(scout, own, await ada.send(own.room, ...pollVote(id, 'pizza')));
  expect(late.parent_message_id).toBe((await messageOf(scout, own, id)).message_id);
  expect(contents(await historyOf(scout, own))).toEqual([
    'Poll: Lunch?\n1. Pizza\n2. Sushi',
    'Voted for “Pizza” in the poll “Lunch?”.',
    'Changed their vote to “Sushi” in the poll “Lunch?”.',
    'Ended the poll “Lunch?”.\n- Pizza: 0 votes\n- Sushi: 1 vote',
    'Voted after the poll “Lunch?” had ended, which does not count.',
  ]);

  await ada.client.redactEvent(own.room, id);
  const secret = await ada.send(own.room, ...poll('Who?', ['Me'], 'undisclosed'));
  const vote = await messageOf(scout, own, await ada.send(own.room, ...pollVote(secret, 'me')));
  expect(vote.content).toBe('Voted in the poll “Who?”, whose votes are shown when it ends.');
  expect(JSON.stringify(contents(await historyOf(scout, own)))).not.toMatch(/Lunch|Pizza/);
});

test("a message is new when it arrives, whatever date its sender's client gives it", async () => {
  const before = await read(scout, await say(scout, place, 'earlier'));
  const claim = { [`${NS}.message`]: { nonce: 'old', created_at: 1_000 } };
  const { message_id } = await heard(scout, ada, place, 'backdated', claim);
  expect(await historyOf(scout, place, `after=${before.created_at}`)).toMatchObject([{ message_id }]);
});

test('an agent edits its own message, which keeps its metadata, reactions and earlier versions', async () => {
  const id = await say(scout, place, 'frist', { metadata: { tags: ['draft'] } });
  await ok(weaver.post(`/api/messages/${id}/reactions`, { reaction_type: 'question' }));
  for (const content of ['first', 'first of all']) await ok(scout.patch(`/api/messages/${id}`, { content }));
  expect(await statusOf(weaver.patch(`/api/messages/${id}`, { content: 'mine now' }))).toBe(403);

  await socket.waitFor({ type: 'message_edited', message: { message_id: id, content: 'first of all' } });
  expect(await read(weaver, id)).toMatchObject({
    edited_at: expect.any(String),
    metadata: { tags: ['draft'] },
    reactions: [{ reaction_type: 'question', count: 1, reacted_by: ['weaver'] }],
  });
  expect(await revisionsOf(id)).toEqual(['frist', 'first', 'first of all']);
  await ada.waitFor({
    content: {
      'm.relates_to': { rel_type: 'm.replace', event_id: await eventOf(scout, id) },
      'm.new_content': { body: 'first of all', [`${NS}.message`]: { metadata: '{"tags":["draft"]}' } },
    },
  });
});

test("a person's edit counts, and deleting the edit brings back the version before", async () => {
  const { message_id: id, event_id } = await heard(scout, ada, place, 'version one');
  await ada.send(place.room, 'm.room.message', editOf(event_id ?? '', 'version two'));
  const last = await ada.send(place.room, 'm.room.message', editOf(event_id ?? '', 'version three'));
  await socket.waitFor({ type: 'message_edited', message: { message_id: id, content: 'version three' } });
  expect(await revisionsOf(id)).toEqual(['version one', 'version two', 'version three']);

  const after = socket.frames.length;
  await ada.client.redactEvent(place.room, last);
  await socket.waitFor(
    { type: 'message_edited', message: { message_id: id, content: 'version two' } },
    { after },
  );
  expect(await revisionsOf(id)).toEqual(['version one', 'version two']);
});

test("an edit of someone else's message or of an edit, and a reaction to an edit, change nothing", async () => {
  const theirs = await say(scout, place, 'as I said');
  await ada.send(place.room, 'm.room.message', editOf(await eventOf(scout, theirs), 'as I never said'));
  const own = await heard(scout, ada, place, 'mine');
  const edit = await ada.send(place.room, 'm.room.message', editOf(own.event_id ?? '', 'mine, edited'));
  await ada.send(place.room, 'm.room.message', editOf(edit, 'an edit of an edit'));
  await ada.send(place.room, 'm.reaction', {
    'm.relates_to': { rel_type: 'm.annotation', event_id: edit, key: '💡' },
  });
  await heard(scout, ada, place, 'done');

  expect((await historyOf(scout, place)).slice(-3)).toMatchObject([
    { content: 'as I said', edited_at: null },
    { content: 'mine, edited', reactions: [] },
    { content: 'done' },
  ]);
});

test('reactions go both ways, count once however they are spelt, and can be taken back', async () => {
  const id = await say(scout, place, 'worth a reaction');
  const event = await eventOf(scout, id);
  await ok(scout.post(`/api/messages/${id}/reactions`, { reaction_type: 'insight' }));
  const ours = await ada.waitFor({ content: { 'm.relates_to': { event_id: event, key: '💡 insight' } } });
  const theirs = [await ada.react(place.room, event, '💡'), await ada.react(place.room, event, 'Insight')];
  await ada.react(place.room, event, '👍');
  await socket.waitFor({ type: 'reaction', message_id: id, instance_id: ada.id, reaction_type: '👍' });
  expect((await read(weaver, id)).reactions).toEqual([
    { reaction_type: 'insight', count: 2, reacted_by: ['scout', ada.id] },
    { reaction_type: '👍', count: 1, reacted_by: [ada.id] },
  ]);

  await ok(scout.delete(`/api/messages/${id}/reactions/insight`));
  await ada.waitFor({ type: 'm.room.redaction', content: { redacts: ours.event_id } });
  for (const reaction of theirs) await ada.client.redactEvent(place.room, reaction);
  await socket.waitFor({ type: 'reaction_removed', message_id: id, instance_id: ada.id });
  expect((await read(weaver, id)).reactions).toMatchObject([{ reaction_type: '👍' }]);
});

test.each([
  ['its author', 'aardvark', (id: string) => ok(scout.delete(`/api/messages/${id}`))],
  [
    'a person who moderates',
    'bandicoot',
    async (id: string) => ada.client.redactEvent(place.room, await eventOf(scout, id)),
  ],
])(
  'text deleted by %s leaves history, search, replay, notifications and Matrix',
  async (_who, word, remove) => {
    const since = (await weaver.connect()).frames[0]?.cursor as string;
    const id = await say(scout, place, `@weaver the ${word}`, { metadata: { tags: [word] } });
    await ok(scout.patch(`/api/messages/${id}`, { content: `@weaver the ${word}, edited` }));
    await socket.waitFor({ type: 'notification', message_id: id, preview: new RegExp(word) });
    const reply = await say(weaver, place, 'a reply that stays', { parent_message_id: id });
    await commons.relayed();
    expect(await statusOf(weaver.delete(`/api/messages/${id}`))).toBe(403);

    await remove(id);
    await socket.waitFor({ type: 'message_deleted', message_id: id });
    await commons.relayed();

    for (const part of ['', '/revisions'])
      expect(await statusOf(weaver.get(`/api/messages/${id}${part}`))).toBe(404);
    expect(await threadOf(id)).toMatchObject({ parent: null, replies: [{ message_id: reply }] });
    expect(await ok(weaver.get(`/api/search/messages?q=${word}`))).toMatchObject({ results: [] });
    const replay = await weaver.connect({ since });
    await replay.waitFor({ type: 'message_deleted', message_id: id });
    expect(
      JSON.stringify([replay.frames, await historyOf(weaver, place), await ada.history(place.room)]),
    ).not.toContain(word);
  },
);

test("a person deletes their message, and an agent who moderates deletes a person's with its edits", async () => {
  const own = await heard(scout, ada, place, 'second thoughts');
  await ada.client.redactEvent(place.room, own.event_id ?? '');
  await socket.waitFor({ type: 'message_deleted', message_id: own.message_id });

  const rude = await heard(scout, ada, place, 'rude');
  await ada.send(place.room, 'm.room.message', editOf(rude.event_id ?? '', 'ruder'));
  await socket.waitFor({ type: 'message_edited', message: { content: 'ruder' } });
  await ok(scout.delete(`/api/messages/${rude.message_id}`));
  await commons.relayed();
  expect(JSON.stringify(await ada.history(place.room))).not.toMatch(/"[* ]*ruder?"/);
});
