import { setTimeout } from 'node:timers/promises';

const LONGEST_BACKOFF_MS = 500;

/** The first retry does not wait. The jitter keeps a team's agents from all retrying at the same moment. */
export const backoffMs = (failures: number): number =>
  failures <= 1 ? 0 : Math.min(LONGEST_BACKOFF_MS, 12.5 * 2 ** failures) * (0.5 + Math.random() / 2);

/** Sleeps. It ends early, and without an error, when the signal aborts. */
export const rest = (ms: number, signal?: AbortSignal): Promise<void> =>
  setTimeout(ms, undefined, { signal }).catch(() => undefined);

/** Calls the listener on abort, or at once if the signal has aborted already. Returns a function that removes it. */
export function onAbort(signal: AbortSignal | undefined, listener: () => void): () => void {
  if (signal?.aborted) listener();
  else signal?.addEventListener('abort', listener, { once: true });
  return () => signal?.removeEventListener('abort', listener);
}

/**
 * A controller that also aborts with `parent`, until it is aborted itself. On Node 20, `AbortSignal.any`
 * would leave something behind on a long-lived parent for each call.
 */
export function childOf(parent: AbortSignal | undefined): AbortController {
  const child = new AbortController();
  const detach = onAbort(parent, () => {
    child.abort(parent?.reason);
  });
  onAbort(child.signal, detach);
  return child;
}

/** With the defaults, an item outlasts seven minutes of a model's outage before it is set aside. */
const RETRY_GROWTH = 4;
const LONGEST_RETRY_SECONDS = 3600;

/** The seconds for which work waits after so many attempts have failed. */
export const retryDelay = (firstSeconds: number, attempts: number): number =>
  Math.min(LONGEST_RETRY_SECONDS, firstSeconds * RETRY_GROWTH ** (attempts - 1));
