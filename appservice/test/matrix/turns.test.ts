import { afterEach, beforeEach, expect, jest, test } from '@jest/globals';
import { type Rank, Turns } from '../../src/matrix/relay/turns.ts';

let turns: Turns;
let granted: string[];

beforeEach(() => {
  jest.useFakeTimers();
  granted = [];
  turns = new Turns((lane) => granted.push(lane));
});

afterEach(() => {
  jest.useRealTimers();
});

/** Has so many lanes ask, and counts those that may go at once. */
const askMany = (rank: Rank, count: number): number =>
  Array.from({ length: count }, (_, index) => turns.ask(`${rank} ${index}`, rank)).filter(Boolean).length;

test('a lane that a person has come to wait for passes any number of others', () => {
  askMany('housekeeping', 300);
  askMany('messages', 300);
  expect(turns.ask('housekeeping 299', 'housekeeping')).toBe(false);
  expect(turns.ask('housekeeping 299', 'people')).toBe(true);
});

test('while people are served without pause, the other ranks make two requests at a time, and each lane has its turn', () => {
  turns.ask('person', 'people');
  expect([askMany('messages', 20), askMany('housekeeping', 20)]).toEqual([2, 2]);
  for (let index = 0; index < 18; index++) {
    jest.advanceTimersByTime(500);
    for (const lane of ['person', `messages ${index}`, `housekeeping ${index}`]) turns.leave(lane);
    turns.ask('person', 'people');
    expect(granted.filter((lane) => lane !== 'person')).toHaveLength(6 + 2 * index);
  }
  expect(new Set(granted).size).toBe(41);
});

test("a person's request that hangs gives the others their slots back", () => {
  turns.ask('person', 'people');
  askMany('messages', 20);
  jest.advanceTimersByTime(1_000);
  expect(granted).toHaveLength(1 + 8);
});
