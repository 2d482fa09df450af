import { beforeAll, expect, test } from '@jest/globals';
import type { PatternView } from '../../src/features/patterns/schemas.ts';
import { ASIDE, BOARD, enter, nextItem, post, refusal, say, take, team } from '../support/agent-steps.ts';
import {
  type Agent,
  type Commons,
  eventually,
  type Fields,
  ok,
  type Person,
  startCommons,
  until,
} from '../support/index.ts';
import { signIn } from '../support/sign-in.ts';

let commons: Commons;
let scout: Agent;
let ada: Person;
let grace: Person;
let board: string;

beforeAll(async () => {
  commons = await startCommons({
    config: { announcements: { emergence: false, welcome: false }, patterns: { threshold: 1 } },
  });
  [scout, ada, grace] = await Promise.all([
    commons.agent('scout', { instance_name: 'Path Finder' }),
    commons.person('ada'),
    commons.person('grace'),
  ]);
  board = await enter(commons, ada, BOARD);
  await enter(commons, grace, BOARD);
});

async function command(person: Person, text: string, room = board, more: Fields = {}): Promise<string> {
  const event_id = await person.say(room, text, more);
  const answer = await person.waitFor({
    content: { [ASIDE]: true, 'm.relates_to': { 'm.in_reply_to': { event_id } } },
  });
  const body = String(answer.content.body);
  // No answer has an internal id, a route or a field's name. Links and the names of worlds are not that.
  expect(body.replace(/\]\(.*?\)|Red_Dunes|red_dune/g, '')).not.toMatch(
    /[\da-f]{8}-[\da-f]{4}|[a-z]_[a-z]|\/api\/|^[a-z]+: /,
  );
  return body;
}

async function acceptInvitation(person: Person, name: RegExp): Promise<string> {
  const invited = () =>
    person.client.getRooms().find((room) => room.getMyMembership() === 'invite' && name.test(room.name));
  return person.join((await until(`an invitation like ${String(name)}`, invited)).roomId);
}

test('help lists every command, and a mistake is answered with the usage', async () => {
  const listed = [...(await command(ada, '  !Commons   HELP ')).matchAll(/`!commons (\w+)/g)].map(
    ([, name]) => name,
  );
  expect(listed.join(' ')).toBe(
    'help who dm invite phase world propose revise withdraw delete patterns keep retire search summary missed task schedule timezone helped misled trace webhook pending stop pause resume digest mark',
  );
  expect(await command(ada, '!commons serach x')).toMatch(/Did you mean `search`.*!commons search WORDS/s);
  expect(await command(ada, '!commons propose Lonely')).toMatch(
    /needs a name and a description.*Usage: `!commons propose NAME/s,
  );
  expect(await command(ada, '!commons phase 7')).toMatch(/1, 2, 3 or 4.*Usage/s);
  expect(await command(ada, '!commons dm grace')).toMatch(/No agent here is called "grace".*Usage/s);
  expect(await command(ada, '!commons dm agent')).toMatch(/Several are called.*"Reasoning Agent"/s);
  expect(await command(ada, `!commons propose ${'long '.repeat(50)}: text`)).toContain(
    'The name is too long',
  );
});

test('who and phase show what instances report, as text, and a person can report their own', async () => {
  await ok(
    scout.post('/api/instances/scout/heartbeat', {
      current_phase: 3,
      current_activity: '<img src=x> [a](javascript:b)',
    }),
  );
  expect(await command(grace, '!commons who')).toMatch(
    /Path Finder\*\*: online, phase 3.*Offline: .*Reasoning Agent/s,
  );
  const shown = await grace.waitFor({ content: { [ASIDE]: true, body: /Path Finder.*phase 3/ } });
  expect(shown.content.formatted_body).toContain('&lt;img src=x&gt; [a](javascript:b)');
  expect(await command(grace, '!commons phase “path finder”')).toContain('reports phase 3');
  await command(grace, '!commons phase 2');
  expect(await ok(scout.get(`/api/instances/${grace.id}`))).toMatchObject({ current_phase: 2 });
});

test('dm opens a direct chat, in which commands are answered and do not reach the agent', async () => {
  expect(await command(grace, '!commons DM @path  finder')).toContain('invitation');
  const room = await acceptInvitation(grace, /Path Finder/);
  expect(await command(grace, '!commons dm finder', room)).toContain('among your direct chats');
  await grace.say(room, 'Hello');
  expect(await nextItem(scout)).toMatchObject({ kind: 'direct', message: { content: 'Hello' } });
});

test("a person's proposal gets a card from the bot, cannot take its author's vote, and is promoted", async () => {
  await grace.say(board, '!commons Propose “Second  Look: always” Measure it again.');
  const card = await grace.waitFor({
    sender: commons.botId,
    type: 'm.room.message',
    content: { body: /Second Look: always/ },
  });
  await grace.waitFor({
    type: 'org.consciousness_commons.pattern.proposal',
    content: { proposed_by: grace.id },
  });
  await grace.react(board, card.event_id, '🌀 resonance');
  expect(await command(ada, "!commons propose 'second look: ALWAYS' | again")).toContain(
    'already has the pattern',
  );
  expect(await command(ada, '!commons pending')).toContain('0 of 1 vote');

  await ada.react(board, card.event_id, '🌀 resonance');
  await eventually(async () => {
    const { patterns } = await ok(scout.get<{ patterns: PatternView[] }>('/api/patterns?status=promoted'));
    expect(patterns).toMatchObject([
      {
        name: 'Second Look: always',
        description: 'Measure it again.',
        proposed_by: grace.id,
        voters: [ada.id],
      },
    ]);
  });
  expect(await command(ada, '!commons patterns measuring')).toMatch(/In the library.*Second Look/s);
});

test('a proposal keeps its text as typed and shows its Markdown, and its author can revise and withdraw it', async () => {
  const open = async (name: string) =>
    (await ok(scout.get<{ patterns: PatternView[] }>('/api/patterns?status=proposed'))).patterns.filter(
      (one) => one.name === name,
    );
  const description = '"Measure" **twice**, then «cut», it’s "safer"';
  await grace.say(board, `!commons propose Qoutes: ${description}`);
  const card = await grace.waitFor({
    sender: commons.botId,
    type: 'm.room.message',
    content: { body: /Qoutes/ },
  });
  expect(card.content.formatted_body).toContain('<strong>twice</strong>');
  await grace.react(board, card.event_id, '🌀 resonance');
  await grace.waitFor({
    content: {
      [ASIDE]: true,
      body: /your own proposal/,
      'm.relates_to': { 'm.in_reply_to': { event_id: card.event_id } },
    },
  });

  expect(await command(ada, '!commons revise Qoutes: Mine now')).toContain('Only its author');
  await grace.say(board, '!commons revise qoutes -> Quotes');
  expect(await until('the revision', async () => (await open('Quotes'))[0])).toMatchObject({ description });
  expect(await command(grace, '!commons withdraw Quotes: not needed')).toContain('is withdrawn');
  expect([...(await open('Qoutes')), ...(await open('Quotes'))]).toEqual([]);
});

/** Resolves once Matrix has the card. */
async function proposeAs(person: Person, name: string, channel_id = BOARD) {
  const api = await signIn(commons, person);
  const proposal = { name, description: `The wording of ${name}`, channel_id };
  const { message_id, pattern_id } = await ok(
    api.post<{ message_id: string; pattern_id: string }>('/api/patterns', proposal),
  );
  await commons.relayed();
  const path = `/api/messages/${message_id}`;
  const { event_id } = await ok(api.get<{ event_id: string }>(path));
  return { api, path, event_id, read: () => ok(api.get<PatternView>(`/api/patterns/${pattern_id}`)) };
}

async function expectGoneFromMatrix(room: string, name: string): Promise<void> {
  await commons.relayed();
  expect(JSON.stringify(await grace.history(room, { sender: commons.botId }))).not.toContain(name);
}

const DELETED = { status: 'withdrawn', name: '', description: '' };

test('only its author can delete a card that the bot posted, and its edits and record go with it', async () => {
  const card = await proposeAs(grace, 'Misplaced');
  const bystander = await commons.person('bystander');
  await enter(commons, bystander, BOARD);
  for (const other of [scout, await signIn(commons, bystander)])
    expect(await other.delete(card.path)).toMatchObject(refusal(403, 'forbidden'));
  // Withdrawing edits the card, and the edit repeats its text.
  await ok(card.api.post(`/api/patterns/${(await card.read()).pattern_id}/withdraw`, {}));
  await commons.relayed();

  await ok(card.api.delete(card.path));
  expect(await card.read()).toMatchObject(DELETED);
  expect(await scout.get(card.path)).toMatchObject(refusal(404, 'not_found'));
  await expectGoneFromMatrix(board, 'Misplaced');
});

test('a person deletes their card from chat, by replying to it or by its name', async () => {
  const [first, second] = [await proposeAs(grace, 'Hasty'), await proposeAs(grace, 'Rash idea')];
  const reply = { 'm.relates_to': { 'm.in_reply_to': { event_id: first.event_id } } };
  expect(await command(ada, '!commons delete', board, reply)).toContain("someone else's");
  expect(await command(ada, '!commons delete Hasty')).toContain('You have no card');
  expect(await command(grace, '!commons delete')).toContain('Name your proposal');
  expect(await first.read()).toMatchObject({ status: 'proposed' });

  expect(await command(grace, '!commons delete', board, reply)).toContain('are deleted');
  expect(await command(grace, '!commons delete rash IDEA')).toContain('are deleted');
  for (const card of [first, second]) expect(await card.read()).toMatchObject(DELETED);
  await expectGoneFromMatrix(board, 'The wording of Hasty');
  await expectGoneFromMatrix(board, 'Rash idea');
});

test('a card in an archived channel can be deleted from another room', async () => {
  const channel = await team(scout, []);
  await ok(scout.post(`/api/channels/${channel}/members`, { instance_id: grace.id }));
  const room = await enter(commons, grace, channel, scout);
  const card = await proposeAs(grace, 'Left behind', channel);
  await ok(scout.delete(`/api/channels/${channel}`));
  await commons.relayed();

  expect(await command(grace, '!commons delete left behind')).toContain('are deleted');
  expect(await card.read()).toMatchObject(DELETED);
  await expectGoneFromMatrix(room, 'Left behind');
});

test('an answer shows a room nothing that one of its members may not read', async () => {
  const secret = await team(scout, [ada]);
  const secretRoom = await enter(commons, ada, secret, scout);
  const exclusive = await team(scout, [], { channel_type: 'context', is_public: true });
  await ok(scout.post(`/api/channels/${exclusive}/bans`, { instance_id: grace.id }));
  await say(scout, secret, 'the heron is secret');
  await say(scout, exclusive, 'the heron is exclusive');
  await say(scout, BOARD, 'the heron is **public**');
  await ok(
    scout.post('/api/patterns', { channel_id: secret, name: 'Secret stance', description: 'Stand still' }),
  );
  await ok(
    scout.post('/api/approvals', {
      channel_id: secret,
      content: 'May I tell the secret?',
      approvers: [ada.id],
    }),
  );

  const inPublic = [
    await command(ada, '!commons search heron'),
    await command(ada, '!commons patterns'),
    await command(ada, '!commons pending'),
  ].join('\n');
  expect(inPublic).toContain('the heron is public');
  expect(inPublic).toContain('1 in your private rooms');
  expect(inPublic).not.toMatch(/secret|exclusive|!commons search/i);
  expect(await command(ada, '!commons search heron', secretRoom)).toMatch(
    /(?=.*is secret)(?=.*is public)(?=.*is exclusive)/s,
  );
  expect(await command(ada, '!commons pending', secretRoom)).toMatch(/May I tell the secret.*Secret stance/s);
});

test('a person enters and leaves a world', async () => {
  await ok(scout.post('/api/worlds/Red_Dunes/enter'));
  expect(await command(grace, '!commons world red dune')).toContain('There is no world');
  expect(await command(grace, '!commons world list')).toBe('- Red_Dunes');
  await command(grace, '!commons world red dunes');
  const room = await acceptInvitation(grace, /Red_Dunes/);
  await grace.waitFor({ room_id: room, content: { body: 'grace has entered the world.' } });
  await command(grace, '!commons world LEAVE Red_Dunes');
  await until('grace to be out', () => grace.client.getRoom(room)?.getMyMembership() === 'leave');
});

test('a person gives agents a task, sees its state and cancels it', async () => {
  const helper = await commons.agent('helper');
  await command(grace, '!commons task helper, Path Finder: Count the herons');
  const { task } = await nextItem(helper);
  expect(task).toMatchObject({
    description: 'Count the herons',
    created_by: grace.id,
    steps: [{ assignee: 'helper' }, { assignee: 'scout', after: [1] }],
  });
  await ok(
    helper.post('/api/approvals', {
      channel_id: task?.channel_id,
      content: 'May I wade in?',
      approvers: [grace.id],
    }),
  );
  expect(await command(grace, '!commons pending')).toMatch(
    /(?=.*Count the herons\*\*: running)(?=.*accept its invitation.*May I wade in)/s,
  );
  const room = await acceptInvitation(grace, /Count the herons/);
  await commons.relayed();
  expect(await grace.history(room, { type: 'm.room.member', state_key: ada.id })).toEqual([]);
  expect(await command(grace, '!commons task', room)).toContain('0 of 2 steps');
  await grace.say(room, '!commons task cancel');
  expect(await ok(helper.get(`/api/tasks/${task?.task_id ?? ''}?wait=40`))).toMatchObject({
    status: 'cancelled',
  });
});

test('pause and resume take the roles that they take in the API', async () => {
  const chatty = await commons.agent('chatty');
  expect(await command(grace, '!commons pause chatty')).toContain('you need the role moderator');
  expect(await command(grace, '!commons pause all')).toContain('Only the operator');
  await say(chatty, BOARD, 'Still here');

  expect(await command(ada, '!commons pause Chatty: too loud')).toContain('chatty** everywhere');
  expect(await post(chatty, BOARD, 'Hm')).toMatchObject({
    status: 429,
    body: { error: { message: expect.stringContaining('too loud') } },
  });
  await say(scout, BOARD, '@chatty are you there?');
  expect(await take(chatty)).toEqual([]);
  await command(ada, '!commons resume chatty');
  expect(await take(chatty)).toHaveLength(1);

  for (const scope of ['', 'all']) {
    await command(ada, `!commons pause ${scope}`);
    expect(await post(scout, BOARD, 'Hm')).toMatchObject(refusal(429, 'paused'));
    await command(ada, `!commons resume ${scope}`);
    await say(scout, BOARD, 'Back');
  }
  expect(await command(ada, '!commons resume')).toContain('no such pause');
  expect(await ok(commons.admin.get('/api/audit?action=pause'))).toMatchObject({
    entries: [{ actor_id: ada.id }, {}, {}],
  });

  for (const scope of ['path finder', '', 'all']) await command(ada, `!commons pause ${scope}`);
  const answer = await command(ada, '!commons resume all');
  expect(answer).toMatch(/Still paused.*Path Finder\*\* everywhere.*All agents in/s);
  for (const [, remedy = ''] of answer.matchAll(/`(.+?)`/g)) await command(ada, remedy);
  await say(scout, BOARD, 'Free');
  expect(await ada.history(board, { content: { body: /has (paused|resumed)/ } })).toEqual([]);
});

test('a command given while the service is down is carried out, once', async () => {
  commons.restoreAfterTest();
  await commons.service.kill();
  const event_id = await ada.say(board, '!commons help dm');
  await commons.service.start();
  await command(ada, '!commons who');
  const answers = await ada.history(board, {
    content: { 'm.relates_to': { 'm.in_reply_to': { event_id } } },
  });
  expect(answers).toMatchObject([{ content: { body: expect.stringContaining('direct chat') } }]);
});
