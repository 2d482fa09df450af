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

/** Another appservice takes every other number, and a skip holds its push for 2 s. Gives the seconds of the skips. */
function skipsInFiveMinutes(ageOfNext: (heldMs: number) => number): number[] {
  const order = new PushOrder();
  const found: number[] = [];
  for (let [id, now, age] = [1, 0, 2_000]; now < 300_000; id += 2, now += 100) {
    const held = order.skips(String(id), age, now) ? 2_000 : 0;
    if (held) found.push(now / 1000);
    order.taken(String(id), (now += held));
    age = ageOfNext(held);
  }
  return found;
}

test.each<[string, (heldMs: number) => number, number]>([
  ['the reading that a skip causes is no sign of another failure', (held) => held + 100, 35],
  ['pushes that are always late stop having rooms read', () => 4_000, 65],
])('%s', (_name, ageOfNext, lastSecond) => {
  const found = skipsInFiveMinutes(ageOfNext);
  expect(found.length).toBeGreaterThan(0);
  expect(found.at(-1)).toBeLessThan(lastSecond);
});

test('where a long backlog of retries ends, a skipped number still counts', () => {
  const order = new PushOrder();
  for (let id = 1; id <= 100; id++) {
    order.skips(String(id), 60_000, id * 1000);
    order.taken(String(id), id * 1000);
  }
  expect(order.skips('102', 10, 101_000)).toBe(true);
});
