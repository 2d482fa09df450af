import { expect, test } from '@jest/globals';
import { eventually, until } from './index.ts';
import { matcher } from './match.ts';

test('until gives the first truthy value, past errors', async () => {
  let calls = 0;
  const condition = () => {
    if (++calls === 1) throw new Error('not listening yet');
    return calls === 3 && 'third';
  };
  expect(await until('the third call', condition)).toBe('third');
});

test('a timeout says what was missing and what there was', async () => {
  await expect(until('a vote', () => false, { timeoutMs: 20, seen: () => ({ votes: 0 }) })).rejects.toThrow(
    'Still waiting for a vote after 20 ms.\nSeen: { votes: 0 }',
  );
  await expect(until('an answer', () => new Promise(() => undefined), { timeoutMs: 20 })).rejects.toThrow(
    'The condition never answered.',
  );
  const assertion = () => Promise.reject(new Error('expected 3 votes'));
  await expect(eventually(assertion, { timeoutMs: 20 })).rejects.toThrow('expected 3 votes');
});

test.each([
  [{ message: { text: /^hel/ } }, true],
  [{ message: { tags: ['a', 'b'] } }, true],
  [{ message: { tags: ['a'] } }, false],
  [{ type: 'message', message: { text: 'hel' } }, false],
  [{ reaction: {} }, false],
])('the partial object %j matches: %s', (part, expected) => {
  expect(matcher(part)({ type: 'message', message: { text: 'hello', tags: ['a', 'b'] } })).toBe(expected);
});
