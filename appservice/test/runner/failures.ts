import { expect, test } from '@jest/globals';
import { freePort } from '../support/alone.ts';
import { until } from '../support/index.ts';
import type { Script } from '../support/scripted-model.ts';
import {
  ada,
  adaAsks,
  adaSays,
  answersTo,
  answerTo,
  ENV,
  firstThen,
  friend,
  host,
  never,
  noticeOf,
  questionIn,
  requestsTo,
  runner,
  scripted,
} from './setting.ts';

const KEY = ENV.SCRIPTED_KEY;

const HOPELESS: [name: string, Script, model: object, told: string][] = [
  ['wrong-key', () => ({ status: 401, message: `Incorrect key: ${KEY}` }), {}, 'does not accept the key'],
  [
    'google-key',
    () => ({ status: 400, message: 'API key not valid.' }),
    { provider: 'google' },
    'does not accept the key',
  ],
  ['no-key', () => 'Unreached.', { provider: 'anthropic', api_key_env: null }, 'has no key. Set ANTHROPIC'],
  ['unknown', () => ({ status: 404, message: 'model: unknown' }), { provider: 'anthropic' }, 'was not found'],
  [
    'no-credit',
    () => ({ status: 429, message: 'insufficient_quota' }),
    { provider: 'openai' },
    'no credit left',
  ],
  [
    'picky',
    () => ({ status: 400, message: `Bad request from ${KEY}: private words` }),
    {},
    'refused the request',
  ],
  [
    'tiny',
    () => ({ status: 400, message: 'This exceeds the context length.' }),
    {},
    'cannot take a message this long',
  ],
];

test.each(HOPELESS)(
  'the asker is told plainly of a model that cannot work: %s',
  async (name, script, more, told) => {
    await runner.configure({
      models: { [name]: scripted(name, script, { api_key_env: 'SCRIPTED_KEY', ...more }) },
      hosted_agents: { hopeless: { model: name } },
    });
    await adaSays('@hopeless hello');
    const notice = await noticeOf('hopeless', `given up: The model ${name} `);
    expect(notice).toContain(told);
    expect(notice + runner.log).not.toContain(KEY);
    expect(runner.log).not.toContain('private words');
    if (name !== 'tiny')
      expect(requestsTo(name).filter(({ images }) => images === 0)).toHaveLength(name === 'no-key' ? 0 : 1);
  },
);

test('a 429 is retried, and then the fallbacks are tried in turn', async () => {
  await runner.configure({
    models: {
      busy: scripted('busy', () => ({ status: 429 }), { fallback: 'mute' }),
      mute: scripted('mute', never, { fallback: 'spare', timeout_seconds: 1 }),
      spare: scripted('spare', () => 'From the spare.', { fallback: 'busy' }),
    },
    hosted_agents: { backed: { model: 'busy' } },
  });
  expect((await adaAsks('backed', 'hello')).content).toBe('From the spare.');
  expect(requestsTo('busy').length).toBeGreaterThan(1);
});

test('a dead endpoint is told, and the question is answered once it is back', async () => {
  const url = `http://127.0.0.1:${(await freePort()) + 1}/v1`;
  await host('cut', () => 'Back again.', {}, { url });
  const question = await adaSays('@cut hello');
  expect(await noticeOf('cut')).toContain('will try again: The model cut cannot be reached at 127.0.0.1');
  await host('cut', () => 'Back again.');
  expect((await answerTo(question, 'cut')).content).toBe('Back again.');
});

test('the asker hears that a model is silent, and still gets its answer', async () => {
  const answer = Promise.withResolvers<string>();
  await host('slow', () => answer.promise);
  const question = await adaSays('@slow hello');
  await ada.waitFor({ content: { body: /The model slow has not answered yet/ } });
  answer.resolve('At last.');
  expect((await answerTo(question, 'slow')).content).toBe('At last.');
});

test('an answer that breaks off is replaced by a whole one', async () => {
  const cut = Promise.withResolvers<string>();
  await host('broken', () => (requestsTo('broken').length > 1 ? 'Whole.' : firstThen('Half', cut.promise)));
  const question = await adaSays('@broken hello');
  await until('the first piece', async () => (await answersTo(question, 'broken')).length);
  cut.reject(new Error('Cut.'));
  await answerTo(question, 'broken');
  expect(await answersTo(question, 'broken')).toMatchObject([{ content: 'Whole.' }]);
});

test("two hosted agents can end an exchange, since an agent's answer needs none", async () => {
  await host('opener', () => '@closer over to you');
  await host('closer', ({ prompt }) => (questionIn(prompt).endsWith('there?') ? 'Here.' : ''));
  const opening = await adaAsks('opener', 'begin');
  await until('the call', () => requestsTo('closer')[0]?.signal.aborted);
  await adaAsks('closer', 'are you there?');
  expect(requestsTo('closer')).toHaveLength(2);
  expect(await answersTo(opening, 'closer')).toMatchObject([{ content: 'Here.' }]);
});

test('a model that writes nothing, takes no tools or never stops using them does not leave a person waiting', async () => {
  await host('odd', () => ' ', { max_steps: 2 });
  await adaSays('@odd hello');
  expect(await noticeOf('odd')).toContain('The model gave no answer.');

  await host(
    'odd',
    ({ prompt }) => (prompt.includes('Now write') ? 'Enough.' : { call: 'look_around', input: {} }),
    { max_steps: 3 },
  );
  const answer = await adaAsks('odd', 'look');
  expect(answer).toMatchObject({ content: 'Enough.', metadata: { tools_used: ['look_around'] } });
  expect(requestsTo('odd').at(-1)?.results).toHaveLength(3);

  await host('odd', ({ tools }) =>
    tools.length > 0 ? { status: 400, message: 'odd does not support tools' } : 'Plain.',
  );
  const question = await friend.send(answer.channel_id, '@odd and now?');
  expect((await answerTo(question, 'odd')).content).toBe('Plain.');
});
