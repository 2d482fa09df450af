import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';

export type Truthy<T> = Exclude<T, false | null | undefined | 0 | ''>;

export interface WaitOptions {
  /** Only a bound on how long a failure takes. It asserts nothing about speed. */
  timeoutMs?: number;
  /** What there is instead, for the timeout's message. */
  seen?: () => unknown;
}

const TIMED_OUT = Symbol('timed out');

/** Asking many times a second through a long wait would slow what is awaited. */
const longer = (pause: number) => Math.min(pause < 80 ? pause * 3 : pause * 1.25, 500);

/**
 * Polls until the condition gives something truthy, and returns that. A condition that throws
 * has not been met yet, and the timeout quotes its last error.
 */
export async function until<T>(
  description: string,
  condition: () => T | Promise<T>,
  { timeoutMs = 120_000, seen }: WaitOptions = {},
): Promise<Truthy<T>> {
  // Made before the first await, so that its stack points at the caller.
  const failure = new Error();
  const finished = new AbortController();
  const timeout = sleep(timeoutMs, TIMED_OUT, { signal: finished.signal }).catch(() => TIMED_OUT);
  let last = 'The condition never answered.';
  try {
    for (let pause = 5; ; pause = longer(pause)) {
      try {
        const value = await Promise.race([timeout, condition()]);
        if (value === TIMED_OUT) break;
        if (value) return value as Truthy<T>;
        last = '';
      } catch (error) {
        last = `Last error: ${String(error)}`;
      }
      if ((await Promise.race([timeout, sleep(pause)])) === TIMED_OUT) break;
    }
  } finally {
    finished.abort();
  }
  const instead = seen ? `Seen: ${inspect(await seen(), { depth: 6, maxStringLength: 200 })}` : '';
  failure.message = [`Still waiting for ${description} after ${timeoutMs} ms.`, last, instead]
    .filter(Boolean)
    .join('\n');
  failure.stack = failure.stack?.replace(/^Error$/m, () => `Error: ${failure.message}`);
  throw failure;
}

/**
 * Repeats a block of `expect`s until it passes. Its last failure is the timeout's message.
 */
export async function eventually(assertions: () => unknown, options?: WaitOptions): Promise<void> {
  const passes = async () => {
    await assertions();
    return true;
  };
  await until('the assertions to hold', passes, options);
}
