import { expect, test } from '@jest/globals';
import { BOARD } from '../support/agent-steps.ts';
import { eventually, until } from '../support/index.ts';
import { SCRIPTED_USAGE } from '../support/scripted-model.ts';
import {
  ada,
  adaAsks,
  adaDecides,
  adaSays,
  admin,
  answersTo,
  answerTo,
  asAda,
  boardRoom,
  clientOf,
  commons,
  endpoint,
  ENV,
  firstThen,
  friend,
  host,
  messagesIn,
  never,
  questionIn,
  requestsTo,
  runner,
  scripted,
  tell,
} from './setting.ts';

const PNG = Buffer.from(
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==',
  'base64',
);

const usageOf = async (instance_id: string) =>
  (await admin.request('GET /api/usage/agents', { instance_id })).usage[0];

async function sendFile(id: string, name: string, type: string, data: string | Buffer) {
  const sent = await friend.sendFile(BOARD, { name, type, data });
  const question = await friend.send(BOARD, `@${id} what is this?`, { parent_message_id: sent.message_id });
  return (await answerTo(question, id)).content;
}

test('a mentioned agent types, streams its answer into a thread, and knows that thread later', async () => {
  const rest = Promise.withResolvers<string>();
  const begin = Promise.withResolvers<undefined>();
  await host(
    'writer',
    async ({ prompt }) => {
      await begin.promise;
      return questionIn(prompt) === 'Go on.' ? 'More.' : firstThen('One, ', rest.promise);
    },
    { name: 'The Writer', instructions: 'Write verse.', capabilities: ['verse'] },
  );
  const me = await admin.request('GET /api/instances/{instance_id}', { instance_id: 'writer' });
  expect(me).toMatchObject({
    instance_name: 'The Writer',
    metadata: { capabilities: ['verse'], hosted: true },
  });
  await until('its join', () => ada.client.getRoom(boardRoom)?.getMember(me.matrix_id));

  const question = await adaSays('@writer count for me');
  await ada.waitFor(
    ({ type, content }) => type === 'm.typing' && String(content.user_ids).includes(me.matrix_id),
  );
  begin.resolve(undefined);
  await eventually(async () => {
    expect(await answersTo(question, 'writer')).toMatchObject([{ content: 'One, ', stream: 'open' }]);
  });
  rest.resolve('two.');
  expect(await answerTo(question, 'writer')).toMatchObject({
    content: 'One, two.',
    parent_message_id: question.message_id,
  });

  const next = await adaSays('Go on.', {
    'm.relates_to': { rel_type: 'm.thread', event_id: question.event_id },
  });
  expect((await answerTo(next, 'writer')).content).toBe('More.');
  expect(requestsTo('writer').at(-1)).toMatchObject({
    system: expect.stringMatching(/The Writer[^]*Write verse\.$/),
    messages: expect.arrayContaining([
      { role: 'user', text: expect.stringMatching(/> .*count for me$/) },
      { role: 'assistant', text: 'One, two.' },
    ]),
  });
});

test.each([
  ['anthropic', 'anthropic'],
  ['openai', 'responses'],
  ['google', 'google'],
  ['ollama', 'chat'],
])('%s sees an image, calls a tool and is counted', async (provider, dialect) => {
  const name = `by-${provider}`;
  const settings = { provider, api_key_env: 'SCRIPTED_KEY', price: { input: 1_000, output: 5_000 } };
  const model = scripted(
    name,
    ({ results }) => (results[0] ? `I am ${results[0]}` : { call: 'look_around', input: {} }),
    settings,
  );
  await runner.configure({ models: { [name]: model }, hosted_agents: { polyglot: { model: name } } });

  expect(await sendFile('polyglot', 'dot.png', 'image/png', PNG)).toMatch(/^I am [^]*You are polyglot/);
  const asked = {
    dialect,
    key: ENV.SCRIPTED_KEY,
    images: expect.any(Number),
    tools: expect.arrayContaining(['read_messages']),
  };
  expect(requestsTo(name)).toMatchObject([asked, asked]);
  expect(requestsTo(name)[0]?.images).toBeGreaterThan(0);
  expect(requestsTo(name)[0]?.tools).not.toContain('wait_for_inbox');
  expect((await usageOf('polyglot'))?.models).toContainEqual({
    model: name,
    input_tokens: 2 * SCRIPTED_USAGE.input,
    output_tokens: 2 * SCRIPTED_USAGE.output,
    cost: expect.closeTo(0.4),
  });
});

test('text files and voice messages reach the model, and the asker is told what does not', async () => {
  const refusal = { status: 400, message: 'Could not process this.' };
  await host('reader', ({ images }) => (images > 0 ? refusal : 'Read.'));
  const lastPrompt = () => requestsTo('reader').at(-1)?.prompt;
  const voice = Buffer.from('OggS and some sound');

  expect(
    await sendFile('reader', 'a.log', 'application/octet-stream', Buffer.from('\uFEFFDéjà\r\nvu', 'utf16le')),
  ).toBe('Read.');
  expect(lastPrompt()).toContain('The file "a.log" holds:\n> Déjà\n> vu');
  expect(await sendFile('reader', 'a.zip', 'application/zip', Buffer.from([80, 75, 0, 255]))).toBe(
    '_I could not read `a.zip`: I can read only text, images and voice messages._\n\nRead.',
  );
  expect(
    await sendFile('reader', 'long.log', 'text/plain', `first\n${'a line\n'.repeat(50_000)}last`),
  ).toMatch(/^_I was given only the start and the end of `long.log`/);
  expect(lastPrompt()).toMatch(/> first\n[^]*characters left out[^]*> last\n/);
  expect(await sendFile('reader', 'bad.png', 'image/png', PNG)).toMatch(
    /could not read `bad.png`.*\n\nRead.$/,
  );
  expect(await sendFile('reader', 'a.ogg', 'audio/ogg', voice)).toMatch(
    /no model has been set up to transcribe/,
  );

  await runner.configure({
    models: { ears: scripted('ears', () => 'Water the plants.') },
    hosted_agents: { reader: { model: 'reader', transcription: 'ears' } },
  });
  expect(await sendFile('reader', 'b.ogg', 'audio/ogg', voice)).toBe('Read.');
  expect(lastPrompt()).toContain('The voice message "b.ogg" says:\n> Water the plants.');
  expect(requestsTo('ears').at(-1)).toMatchObject({ dialect: 'transcription', key: 'none' });
});

test('an image that a tool returns is shown to the model', async () => {
  const { message_id } = await friend.sendFile(BOARD, { name: 'far.png', type: 'image/png', data: PNG });
  await host('looker', ({ results, images }) =>
    results.length > 0
      ? `${images} after ${String(requestsTo('looker')[0]?.images)}`
      : { call: 'read_file', input: { message_id } },
  );
  expect((await adaAsks('looker', 'look')).content).toBe('1 after 0');
});

test("an agent does a task's step, and goes on after the decision that it asked for", async () => {
  await host('worker', ({ prompt, results }) => {
    if (prompt.includes('Do step 1')) return 'Counted: 3.';
    if (prompt.includes('The request is approved')) return 'Deployed.';
    const input = { content: 'May I deploy?', approvers: [ada.id], channel_id: BOARD };
    return results.length > 0 ? 'I have asked.' : { call: 'ask_approval', input };
  });
  const steps = [{ title: 'Count', assignee: 'worker' }];
  const { task_id } = await friend.request('POST /api/tasks', { description: 'Count the sheep.', steps });
  expect(await friend.waitForTask(task_id)).toMatchObject({ steps: [{ result: 'Counted: 3.' }] });

  const asked = await adaAsks('worker', 'deploy');
  const { approval_id } = await adaDecides('worker', true);
  expect(await answerTo(asked, 'worker')).toMatchObject({
    content: 'Deployed.',
    parent_message_id: approval_id,
  });
});

test('a task that a model starts brings its result to the asker, and is as private as their chat', async () => {
  await host('hand', () => 'Nine zqotters.');
  const input = { description: 'Count the zqotters.', agents: ['hand'] };
  await host('foreman', ({ results }) =>
    results.length > 0 ? 'It has started.' : { call: 'create_task', input },
  );
  const { channel_id } = await tell('foreman', 'Have them counted');
  await until('the result', async () =>
    (await messagesIn(channel_id)).find(({ content }) => content.includes('Nine zqotters.')),
  );

  // A command or an assistant has the audience token, and may name no origin.
  const { token } = await friend.request('POST /api/audience-tokens', { channel_id });
  await clientOf({ token }).request('POST /api/tasks', input);
  for (const table of ['channel_messages', 'channels', 'tasks', 'task_steps'])
    expect(JSON.stringify(await commons.sql(`SELECT * FROM ${table}`))).not.toContain('zqotters');
});

test('a model schedules a message in the chat where it was asked', async () => {
  const input = { content: 'Time for tea.', when: 'in 1 second' };
  await host('butler', ({ results }) => (results.length > 0 ? 'Very good.' : { call: 'schedule', input }));
  const { channel_id } = await tell('butler', 'Remind me of tea');
  await until('the reminder', async () =>
    (await messagesIn(channel_id)).find(({ content }) => content === input.content),
  );
});

test('a stop ends the call of the model, and what was written is counted', async () => {
  await host('rambler', ({ prompt }) =>
    questionIn(prompt).endsWith('ramble') ? firstThen('Well, ', never()) : 'Yes.',
  );
  const question = await adaSays('@rambler ramble');
  await until('the first piece', async () => (await answersTo(question, 'rambler')).length);
  await asAda.request('POST /api/stop', { channel_id: BOARD, instance_id: 'rambler' });
  await until('the call to end', () => requestsTo('rambler')[0]?.signal.aborted);
  await until('the count', async () => (await usageOf('rambler'))?.tokens);

  expect((await adaAsks('rambler', 'still there?')).content).toBe('Yes.');
  expect(requestsTo('rambler')).toHaveLength(2);
});

test('an agent at its limit says so once, marks later questions, and answers again when the limit is raised', async () => {
  await host('thrifty', () => 'Here.', { tokens_per_day: 100 });
  expect((await adaAsks('thrifty', 'one')).content).toBe('Here.');
  expect((await adaAsks('thrifty', 'two')).content).toMatch(/^I have used my 100 tokens for today/);
  const third = await adaSays('@thrifty three');
  await ada.waitFor({
    type: 'm.reaction',
    content: { 'm.relates_to': { event_id: third.event_id, key: '💤' } },
  });
  expect(await answersTo(third, 'thrifty')).toEqual([]);
  expect(await usageOf('thrifty')).toMatchObject({ tokens: 120, limit_reached: true });
  expect(endpoint.requests.filter(({ model }) => model === 'thrifty')).toHaveLength(1);

  await host('thrifty', () => 'Back.', { tokens_per_day: 1_000 });
  expect(await usageOf('thrifty')).toMatchObject({ tokens_per_day: 1_000, limit_reached: false });
  expect((await adaAsks('thrifty', 'four')).content).toBe('Back.');
});
