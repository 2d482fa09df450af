import { expect, test } from '@jest/globals';
import { type Activity, activityOf, silentSeconds } from '../../src/stack/hang-watch.ts';

const idle = (cpuSeconds: number): Activity => ({ isBusy: false, cpuSeconds });
const busy = (cpuSeconds: number): Activity => ({ isBusy: true, cpuSeconds });

test.each([
  ['is stopped or deadlocked', idle(7), idle(7), 1],
  ['loops without end', busy(7), busy(8), 1],
  ['gets a quarter of a processor', busy(7), busy(7.25), 0.25],
  ['waits for a processor or for the disk', busy(7), busy(7), 0],
  ['has only now been given a processor', busy(7), idle(7), 0],
  ['went on while its supervisor stood still', busy(7), busy(3600), 1],
])('the silence of a part that %s', (_name, before, now, counted) => {
  expect(silentSeconds(before, now)).toBe(counted);
});

test("a process's time is read in seconds", async () => {
  const used = () => (process.cpuUsage().user + process.cpuUsage().system) / 1e6;
  const before = used();
  const { cpuSeconds } = await activityOf(process.pid);
  expect(cpuSeconds).toBeGreaterThan(before - 0.1);
  expect(cpuSeconds).toBeLessThan(used() + 0.1);
});
