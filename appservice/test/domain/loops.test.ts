import { expect, test } from '@jest/globals';
import { type LoopState, takeTurn, type Turn } from '../../src/domain/loops.ts';

const LIMIT = 10;

/** The number of the turn that trips the guard, or null. */
function trippedAt(
  count: number,
  turnAt: (index: number) => Partial<Turn> & Pick<Turn, 'by'>,
): number | null {
  let state: LoopState | null = null;
  for (let index = 0; index < count; index++) {
    const next = takeTurn(
      state,
      { at: index * 1000, addresses: [], concurrent: false, ...turnAt(index) },
      LIMIT,
    );
    if (next.looping.length > 0) return index + 1;
    ({ state } = next);
  }
  return null;
}

const among = (size: number) => (index: number) => `agent${index % size}`;

test('two who take turns trip it at the limit, whether or not they name each other', () => {
  expect(trippedAt(99, (index) => ({ by: among(2)(index) }))).toBe(LIMIT);
  expect(
    trippedAt(99, (index) => ({ by: among(2)(index), addresses: [among(2)(index + 1)], concurrent: true })),
  ).toBe(LIMIT);
});

test('a ring of any size that passes a mention on trips it later', () => {
  expect(trippedAt(99, (index) => ({ by: among(7)(index), addresses: [among(7)(index + 1)] }))).toBe(
    4 * LIMIT,
  );
});

test('a word before each answer does not hide a loop', () => {
  const turn = (index: number) => ({
    by: among(2)(index >> 1),
    addresses: index % 2 ? [among(2)((index >> 1) + 1)] : [],
  });
  expect(trippedAt(99, turn)).toBe(2 * LIMIT);
});

test('three who name nobody trip it later', () => {
  expect(trippedAt(999, (index) => ({ by: among(3)(index) }))).toBe(4 * LIMIT);
});

test.each<[string, Parameters<typeof trippedAt>[1]]>([
  ['one agent that keeps posting', () => ({ by: 'a' })],
  ['one agent that keeps telling another', () => ({ by: 'a', addresses: ['b'] })],
  ['many that each post', (index) => ({ by: among(5)(index) })],
  ['two that post at the same time', (index) => ({ by: among(2)(index), concurrent: index % 4 === 0 })],
  [
    'a lead that hands out work, each part answered',
    (index) =>
      index < 500 ? { by: 'lead', addresses: [`w${index}`] } : { by: `w${index - 500}`, addresses: ['lead'] },
  ],
  [
    'two that answer each other every half hour',
    (index) => ({ by: among(2)(index), addresses: [among(2)(index + 1)], at: index * 1_800_000 }),
  ],
])('%s never trips it', (_, turnAt) => {
  expect(trippedAt(1000, turnAt)).toBeNull();
});

test('a lead that consults one worker after another gets longer than two alone', () => {
  const turn = (index: number) =>
    index % 2
      ? { by: among(50)(index >> 1), addresses: ['lead'] }
      : { by: 'lead', addresses: [among(50)(index >> 1)] };
  expect(trippedAt(200, turn)).toBe(4 * LIMIT);
});
