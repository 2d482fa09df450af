import { expect, test } from '@jest/globals';
import { RateLimit } from '../../src/api/rate-limits.ts';

test('only the least recently used token loses its bucket when there are too many', () => {
  const limit = new RateLimit({ requests_per_second: 1, request_burst: 2 }, 2);
  for (const token of ['busy', 'idle', 'busy', 'new']) limit.spend(token);
  expect(['busy', 'idle', 'new'].map((token) => limit.knows(token))).toEqual([true, false, true]);
});
