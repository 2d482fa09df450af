// The CORE loop, with a scripted model behind its agents.
import { beforeAll, expect, test } from '@jest/globals';
import { Client, type Pattern, type Task } from '../../client/index.ts';
import { serving } from '../client/setting.ts';
import { command, directChat, heard, inThread, taskAbout } from '../features/tasks/chat.ts';
import { BOARD, enter, refusal, say, team } from '../support/agent-steps.ts';
import { type Agent, type Commons, ok, type Person, startCommons, until } from '../support/index.ts';
import { type RunnerProcess, startRunner } from '../support/runner.ts';
import { type ModelRequest, type Script, startScriptedModel } from '../support/scripted-model.ts';
import { signIn } from '../support/sign-in.ts';

const STAGES = {
  triage: /Sort a message/,
  clarify: /Restate the brief/,
  plan: /Plan the work in/,
  review: /Judge whether/,
  lesson: /met a failure/,
};
type Stage = keyof typeof STAGES | 'answer';

const USUAL: Record<Stage, string> = {
  triage: 'TASK',
  clarify: 'They want it done.',
  plan: '1. agent_reasoning: Do it',
  answer: 'It is done.',
  review: 'ACCEPT: It is all there.',
  lesson: 'NONE',
};

let commons: Commons;
let runner: RunnerProcess;
let operator: Person;
let grace: Person;
let asGrace: Agent;
let board: string;
let script: Partial<Record<Stage, Script>> = {};
let asked: { stage: Stage; request: ModelRequest }[] = [];

function play(parts: typeof script): void {
  [script, asked] = [parts, []];
}

const promptsOf = (stage: Stage) =>
  asked.filter((one) => one.stage === stage).map(({ request }) => request.text);
const ended = (brief: string) => taskAbout(asGrace, brief, ({ status }) => status !== 'running');
const assignees = ({ steps }: Task) => steps.map(({ assignee }) => assignee);

const lessonsCalled = async (name: string, reader: Agent) =>
  (await ok(reader.get<{ patterns: Pattern[] }>('/api/patterns'))).patterns.filter(
    (one) => one.name === name,
  );

async function promote(room_id: string, name: string): Promise<void> {
  const card = await grace.waitFor({ room_id, type: 'm.room.message', content: { body: new RegExp(name) } });
  await grace.react(room_id, card.event_id, '🌀 resonance');
  await until('the promotion', async () => (await lessonsCalled(name, asGrace))[0]?.status === 'promoted');
}

beforeAll(async () => {
  commons = await startCommons({
    config: { announcements: { emergence: false, welcome: false }, patterns: { threshold: 1 } },
  });
  const model = await startScriptedModel((request) => {
    const stage = (Object.entries(STAGES).find(([, pattern]) => pattern.test(request.system))?.[0] ??
      'answer') as Stage;
    asked.push({ stage, request });
    return script[stage]?.(request) ?? USUAL[stage];
  });
  [operator, grace] = await Promise.all([commons.person('ada'), commons.person('grace')]);
  board = await enter(commons, operator, BOARD);
  await enter(commons, grace, BOARD);
  asGrace = await signIn(commons, grace);
  runner = await startRunner(commons, { models: { default: model.settings() } });
});

async function specialist(id: string, capability: string) {
  const { token } = await commons.agent(id, { metadata: { capabilities: [capability] } });
  return Object.assign(new Client({ url: commons.url, token }), { id });
}

test('a brief is asked about, planned among those who can work, sent back, accepted, answered and learnt from', async () => {
  const [poet, , paused, choosy] = [
    await specialist('poet', 'verse'),
    await specialist('away', 'verse'),
    await specialist('halted', 'verse'),
    await specialist('choosy', 'verse'),
  ];
  await ok(commons.admin.post('/api/pause', { instance_id: paused.id }));
  await choosy.request('PUT /api/instances/{instance_id}/senders', {
    instance_id: choosy.id,
    senders: ['agent_orchestration'],
  });
  for (const agent of [paused, choosy]) serving(agent, () => 'Not mine');
  serving(poet, ({ task }) =>
    task?.notes.some(({ content }) => content.includes('Two lines')) ? 'Grey heron,\nstill water.' : 'Heron.',
  );
  play({
    clarify: ({ prompt }) =>
      prompt.includes('> The heron') ? 'A poem on the heron.' : '**Question:** Which bird?',
    plan: () => 'Here is the plan:\n1. away: Gather facts\n2. **poet**: Write the poem',
    review: ({ prompt }) =>
      prompt.includes('still water') ? 'ACCEPT: Two lines, on the heron.' : 'REVISE: Two lines are needed.',
    lesson: () => 'LESSON: Count the lines\nCheck the length of a poem before handing it in.',
  });

  const { event_id } = await command(
    grace,
    board,
    '!commons task Write a poem for the club: short, about a bird',
  );
  await heard(grace, board, /Which bird\?/);
  expect((await command(grace, board, 'The heron', inThread(event_id))).answer).toContain('goes on');
  expect(await heard(grace, board, /Grey heron/)).toContain('Accepted. Two lines, on the heron.');

  const task = await ended('a poem');
  expect(task).toMatchObject({ status: 'completed', result: 'Grey heron,\nstill water.' });
  expect(assignees(task)).toEqual([
    'agent_comprehension',
    'agent_orchestration',
    'agent_reasoning',
    'poet',
    'agent_evaluation',
  ]);
  expect(promptsOf('plan')).toEqual([expect.stringMatching(/poet can do "verse"[^]*> The heron/)]);
  expect(promptsOf('plan')[0]).not.toMatch(/away|halted|choosy/);
  expect(promptsOf('answer')).toHaveLength(1);

  const asOperator = await signIn(commons, operator);
  expect(await asOperator.get(`/api/tasks/${task.task_id}`)).toMatchObject(refusal(404, 'not_found'));
  const [lesson] = await lessonsCalled('Count the lines', asOperator);
  expect(lesson).toMatchObject({ channel_id: BOARD, status: 'proposed' });
  const feedback = task.notes.filter(({ kind }) => kind === 'feedback').map(({ message_id }) => message_id);
  expect(lesson?.evidence_ids).toEqual(expect.arrayContaining([feedback[0]]));
  await promote(board, 'Count the lines');

  // The lesson reaches every stage of a later task.
  play({ clarify: () => 'A poem on the crane.\nPatterns used: 1' });
  await command(grace, board, '!commons task Count the lines of my poem');
  const later = await ended('lines of my poem');
  for (const stage of ['clarify', 'plan', 'answer', 'review'] as const)
    expect(promptsOf(stage)).toEqual([expect.stringMatching(/Pattern 1:\n> Count the lines/)]);
  expect(later.steps[0]?.result).toBe('A poem on the crane.');
});

test('the lesson of a task that was asked for nowhere stays with its people, and reaches no plan', async () => {
  play({
    review: ({ prompt }) => (prompt.includes('Too salty') ? 'ACCEPT: Good.' : 'REVISE: Too salty.'),
    lesson: () => 'LESSON: Taste the soup\nAdd salt last.',
  });
  await ok(asGrace.post('/api/tasks', { description: 'Invent a broth', core: true }));
  await ended('a broth');
  const [room] = await commons.sql<{ channel_id: string }>(
    "SELECT channel_id FROM channels WHERE name LIKE 'Lessons%'",
  );
  expect(await lessonsCalled('Taste the soup', await signIn(commons, operator))).toEqual([]);
  const { token } = await ok(
    commons.admin.post<{ token: string }>('/api/instances/agent_evaluation/tokens', {}),
  );
  await promote(await enter(commons, grace, room?.channel_id ?? '', commons.as(token)), 'Taste the soup');

  play({});
  await ok(asGrace.post('/api/tasks', { description: 'Taste the soup for me', core: true }));
  await ended('soup for me');
  const advised = asked.filter(({ request }) => request.text.includes('Add salt last'));
  expect(advised.map(({ stage }) => stage)).toEqual(['answer', 'review']);
});

test('an agent that is asked for a summary writes one, with links to the messages', async () => {
  play({
    answer: ({ system, results: [result] }) =>
      result === undefined
        ? {
            call: 'catch_up',
            input: { links: true, limit: 20, thread_of: /thread_of "(.*?)"/.exec(system)?.[1] },
          }
        : `The kiln [is mended](${String(/kiln works again" (https:\S+)/.exec(result)?.[1])}).`,
  });
  const top = await grace.say(board, 'The kiln works again');
  const { answer } = await command(grace, board, '!commons summary', inThread(top));
  expect(answer).toContain('@Reasoning Agent summarise this thread');
  await grace.say(board, '@Comprehension Agent summarise this thread', inThread(top));
  const { content } = await grace.waitFor({ room_id: board, content: { body: /is mended/ } });
  expect(content.formatted_body).toMatch(
    new RegExp(`<a href="https://matrix.to/#/[^"]+/${encodeURIComponent(top)}[^"]*">is mended</a>`),
  );
  expect(promptsOf('triage')).toEqual([]);
});

test('in a direct chat a question is answered, and a brief becomes a private task that hears a later wish', async () => {
  const room = await directChat(commons, grace, 'agent_comprehension');
  const wished = Promise.withResolvers<undefined>();
  play({
    triage: ({ prompt }) => (prompt.includes('in French') ? 'ADD' : 'TASK'),
    clarify: () => 'A toast for zephyrine.',
    plan: () => wished.promise.then(() => '1. agent_reasoning: Toast zephyrine'),
    answer: ({ prompt }) =>
      prompt.includes('capital') ? 'Lima.' : prompt.includes('in French') ? 'Santé, zephyrine!' : 'Cheers!',
  });
  await grace.say(room, 'What is the capital of Peru?');
  await heard(grace, room, /Lima/);
  expect(promptsOf('triage')).toEqual([]);

  await grace.say(room, 'Write a toast for zephyrine');
  await heard(grace, room, /I have made that a task/);
  await until('the planning', () => promptsOf('plan').length > 0);
  expect((await command(grace, room, 'And put it in French')).answer).toContain('reaches the next step');
  wished.resolve(undefined);
  await heard(grace, room, /Santé, zephyrine!/);

  const task = await ended('a toast');
  expect(task).toMatchObject({ requested_by: grace.id, title: 'Write a toast for zephyrine' });
  expect(
    await commons.sql('SELECT 1 FROM channel_members WHERE channel_id = $1 AND instance_id = $2', [
      task.channel_id,
      operator.id,
    ]),
  ).toEqual([]);
  for (const table of ['tasks', 'task_steps', 'channels', 'channel_messages'])
    expect(await commons.sql(`SELECT t::text FROM ${table} t WHERE t::text ILIKE '%zephyrine%'`)).toEqual([]);
});

test('a model that only echoes still brings a mention to an end, with a true account', async () => {
  const echo: Script = ({ text }) => text.slice(0, 1500);
  play({ triage: echo, clarify: echo, plan: echo, review: echo, answer: () => 'Mumble mumble.' });
  await grace.say(board, '@Orchestration Agent could you draft a packing list?');
  expect(await heard(grace, board, /Mumble mumble/)).toContain('The result is unchecked');
  const task = await ended('packing list');
  expect(task.description).toBe('could you draft a packing list?');
  expect(task.steps[1]?.result).toContain('no plan that I could read');
});

test('work is sent back twice at most, and a task whose result goes to the blackboard reads nothing private', async () => {
  const core = ['comprehension', 'orchestration', 'reasoning', 'evaluation'].map((name) => ({
    id: `agent_${name}`,
  }));
  const { token } = await ok(
    commons.admin.post<{ token: string }>('/api/instances/agent_reasoning/tokens', {}),
  );
  const reasoning = commons.as(token);
  const channel_id = await team(asGrace, core);
  await enter(commons, grace, channel_id, reasoning);
  await say(reasoning, channel_id, 'The vault code is marmalade');
  play({
    answer: ({ results }) =>
      results.length === 0 ? { call: 'read_messages', input: { channel_id } } : `I found: ${results.join()}`,
    review: () => 'REVISE: The code is missing.',
  });
  await command(grace, board, '!commons task Find the vault code');
  const result = await heard(grace, board, /Not accepted/);
  expect(result).toMatch(/The code is missing[^]*I found: not_found/);
  expect(promptsOf('review')).toHaveLength(3);
  expect(asked.map(({ request }) => request.text).join()).not.toContain('marmalade');
});

test('killing the runner in mid-plan loses nothing and repeats nothing', async () => {
  play({
    plan: () => (promptsOf('plan').length > 1 ? USUAL.plan : new Promise(() => undefined)),
    answer: () => 'Forty pebbles.',
  });
  await command(grace, board, '!commons task Count the pebbles');
  await until('the planning', () => promptsOf('plan').length > 0);
  await runner.stop('SIGKILL');
  await commons.sql("UPDATE task_steps SET leased_until = now() WHERE status = 'claimed'");
  await runner.start();
  await heard(grace, board, /Forty pebbles/);
  expect((await ended('pebbles')).steps).toHaveLength(4);
  expect(asked.map(({ stage }) => stage)).toEqual(['clarify', 'plan', 'plan', 'answer', 'review']);
  expect(await grace.history(board, { content: { body: /Forty pebbles/ } })).toHaveLength(1);
});

test('a task that names a CORE agent is an ordinary one', async () => {
  play({ answer: () => 'It is a limerick.' });
  await command(grace, board, '!commons task evaluation: Name the form of this verse');
  expect(await ended('the form')).toMatchObject({ result: 'It is a limerick.', steps: [{ kind: 'work' }] });
  expect(asked.map(({ stage }) => stage)).toEqual(['answer']);
});
