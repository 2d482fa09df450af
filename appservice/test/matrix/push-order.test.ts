import { expect, test } from '@jest/globals';
import { PushOrder } from '../../src/matrix/push-order.ts';

type Push = [id: string, second: number, how?: 'late' | 'refused'];

test.each<[string, Push[], string[]]>([
  [
    "another appservice's numbers are no skip",
    [
      ['1', 0],
      ['5', 1],
    ],
    [],
  ],
  [
    'retries in order are no skip',
    [
      ['1', 0],
      ['2', 1, 'refused'],
      ['2', 3, 'late'],
      ['3', 3],
    ],
    [],
  ],
  [
    'a refused push is overtaken',
    [
      ['1', 0],
      ['2', 1, 'refused'],
      ['3', 1],
    ],
    ['3'],
  ],
  [
    'a push is stranded, and the next comes much later',
    [
      ['1', 0, 'late'],
      ['2', 1],
      ['4', 200],
    ],
    ['4'],
  ],
  [
    'the trouble is over',
    [
      ['1', 0, 'late'],
      ['2', 31],
      ['4', 32],
    ],
    [],
  ],
  [
    'ids are not numbers',
    [
      ['a', 0, 'late'],
      ['c', 1],
    ],
    [],
  ],
])('%s', (_name, pushes, skipping) => {
  const order = new PushOrder();
  const found = pushes.filter(([id, second, how]) => {
    const skips = order.skips(id, how === 'late' ? 2_000 : 10, second * 1000);
    if (how === 'refused') order.failed(second * 1000);
    else order.taken(id, second * 1000);
    return skips;
  });
  expect(found.map(([id]) => id)).toEqual(skipping);
});
