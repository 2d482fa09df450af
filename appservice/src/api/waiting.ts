import type { FeedFrame } from '../domain/schemas/frames.ts';
import { Reader } from '../feed/reader.ts';
import type { ApiCall } from './calls.ts';

/** Resolves when the time is up, the caller has gone, or `wake` is called. */
export function alarm(call: ApiCall, seconds: number) {
  const signal = call.whileWanted();
  const deadline = performance.now() + seconds * 1000;
  let rung = false;
  let ring: () => void = () => undefined;
  return {
    wake: () => {
      rung = true;
      ring();
    },
    /** Returns whether it was woken. */
    async sleep(): Promise<boolean> {
      if (!rung && !signal.aborted) {
        const { promise, resolve } = Promise.withResolvers<undefined>();
        ring = resolve.bind(null, undefined);
        const timer = setTimeout(ring, Math.max(0, deadline - performance.now()));
        signal.addEventListener('abort', ring);
        await promise;
        clearTimeout(timer);
        signal.removeEventListener('abort', ring);
      }
      const woken = rung && !signal.aborted && performance.now() < deadline;
      rung = false;
      return woken;
    },
  };
}

/** Counts the caller as present until the returned function is called. */
export const keepPresent = (call: ApiCall): (() => void) =>
  call.isOnlooker ? () => undefined : call.presenceTracker.whileWaiting(call.by);

interface Wait<Answer> {
  look: () => Promise<Answer>;
  suffices: (answer: Answer) => boolean;
  /** The frames after which it is worth looking again. */
  wakesOn: FeedFrame['type'][];
}

/** Repeats a read until its answer suffices or the time is up. The caller counts as present meanwhile. */
export async function waitFor<Answer>(
  call: ApiCall,
  seconds: number,
  { look, suffices, wakesOn }: Wait<Answer>,
): Promise<Answer> {
  if (seconds === 0) return look();
  const clock = alarm(call, seconds);
  const reader = new Reader(call.by, {
    send: ({ frame }) => {
      if ((wakesOn as string[]).includes(frame.type)) clock.wake();
    },
    drained: () => Promise.resolve(),
  });
  const leave = keepPresent(call);
  try {
    // Subscribes before the first read, so that no change can be missed in between.
    await call.feed.follow(reader, null);
    let answer = await look();
    while (!suffices(answer) && (await clock.sleep())) answer = await look();
    return answer;
  } finally {
    call.feed.unfollow(reader);
    leave();
  }
}
