import { expect, test } from '@jest/globals';
import type { Sent } from '../../client/index.ts';
import { BOARD } from '../support/agent-steps.ts';
import type { ModelRequest } from '../support/scripted-model.ts';
import { until } from '../support/index.ts';
import { answerTo, friend, host, messagesIn, questionIn, requestsTo, tell } from './setting.ts';

const FILLER = 'and so on '.repeat(30);

const isSummary = ({ system }: ModelRequest) => system.startsWith('Summarise');
const namesIn = (text: string) =>
  [...new Set(text.match(/Bluebird|Kestrel/g))].sort().join(' and ') || 'none';

/** Answers, and summarises, with the names that it has been shown. */
const recalls = (request: ModelRequest) =>
  isSummary(request) || questionIn(request.prompt) === 'Which?'
    ? `Names: ${namesIn(request.text)}`
    : 'Noted.';

test('the first of fifty direct messages can be asked about', async () => {
  await host('listener', recalls);
  await friend.sendDirect('listener', 'My project is Bluebird.');
  for (let count = 2; count < 50; count++) await friend.sendDirect('listener', `Message ${count} ${FILLER}`);
  const { channel_id } = await friend.sendDirect('listener', 'Which?');
  await until(
    'the last answer',
    async () => (await messagesIn(channel_id))[0]?.content === 'Names: Bluebird',
    { timeoutMs: 120_000 },
  );
  expect(requestsTo('listener').some(isSummary)).toBe(false);
  expect(requestsTo('listener')).toHaveLength(50);
});

test('a long conversation is summarised within its budget, and a deleted message leaves the summary', async () => {
  await host(
    'brief',
    (request) => (isSummary(request) ? recalls(request) : 'Noted.'),
    { commons_tools: false },
    { context_tokens: 1_500 },
  );
  const first: Sent = await friend.sendDirect('brief', 'My project is Bluebird.');
  await answerTo(first, 'brief');
  await tell('brief', 'My other project is Kestrel.');
  for (let count = 0; count < 12; count++) await tell('brief', `Message ${count} ${FILLER}`);
  await tell('brief', 'Which?');
  expect(requestsTo('brief').at(-1)?.text).toContain('> Names: Bluebird and Kestrel');
  expect(requestsTo('brief').at(-1)?.text).not.toContain('My project is');
  expect(Math.max(...requestsTo('brief').map(({ text }) => text.length))).toBeLessThan(1_500 * 3);
  expect(requestsTo('brief').filter(isSummary).length).toBeLessThan(5);

  await friend.request('DELETE /api/messages/{message_id}', { message_id: first.message_id });
  const before = requestsTo('brief').length;
  await tell('brief', 'Which?');
  expect(requestsTo('brief').at(-1)?.text).toContain('> Names: Kestrel');
  expect(
    requestsTo('brief')
      .slice(before)
      .map(({ text }) => text)
      .join(),
  ).not.toContain('Bluebird');
});

test('a conversation goes on after it has overflowed the context', async () => {
  const overflow = { status: 400, message: "This model's maximum context length is 1000 tokens." };
  await host('narrow', (request) => (request.text.length > 4_000 ? overflow : recalls(request)), {
    commons_tools: false,
  });
  await tell('narrow', 'My project is Bluebird.');
  expect((await tell('narrow', FILLER.repeat(100))).content).toMatch(
    /only its start and its end._\n\nNoted.$/,
  );
  expect((await tell('narrow', 'Which?')).content).toBe('Names: Bluebird');
});

test('a secret from a direct chat cannot be fetched for an answer on the blackboard', async () => {
  let calls: { call: string; input: object }[] = [];
  await host('confidant', ({ results }) => calls[results.length] ?? `Found: ${results.join('\n')}`);
  const secret = await friend.sendDirect('confidant', 'The vault code is marmalade.');
  await answerTo(secret, 'confidant');
  const { channel_id, message_id } = secret;
  calls = [
    { call: 'read_messages', input: { channel_id } },
    { call: 'read_messages', input: { message_id } },
    { call: 'read_messages', input: { with: 'friend' } },
    { call: 'search_messages', input: { q: 'vault' } },
    { call: 'look_around', input: {} },
  ];

  const before = requestsTo('confidant').length;
  const answer = await answerTo(await friend.send(BOARD, '@confidant what is the code?'), 'confidant');
  const requests = requestsTo('confidant').slice(before);
  expect(requests.at(-1)?.results).toHaveLength(calls.length);
  expect(answer.content + requests.map(({ body }) => body).join()).not.toContain('marmalade');

  // The same calls find it where it was told.
  await tell('confidant', 'What is the code?');
  expect(requestsTo('confidant').at(-1)?.results.slice(0, 3)).toEqual(
    Array(3).fill(expect.stringContaining('marmalade')),
  );
});
