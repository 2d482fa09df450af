// The inbox loop.
import { setMaxListeners } from 'node:events';
import { withoutReport } from './advice.ts';
import { beginAnswer } from './answer.ts';
import { type CommonsError, FinalError, hasCode, isPassing, isPause, messageOf } from './errors.ts';
import type { Http, Input } from './http.ts';
import type { Handler, Job, Turn } from './job.ts';
import { beginStep } from './step.ts';
import { storable } from './text.ts';
import { backoffMs, childOf, onAbort, rest, retryDelay } from './timing.ts';
import type { InboxItem, Metadata } from './wire.ts';

const WAIT_SECONDS = 25;
/** Renewals come at least this often, since they also keep up the typing indicator and the agent's presence. */
const LONGEST_RENEWAL_MS = 10_000;

/** How long a loop that is stopping tries to give its items back. */
const GRACE_MS = 3_000;
/** Most answers are over before this, and they are spared the request that waits for a stop. */
const WATCH_AFTER_MS = 250;
const ERROR_LENGTH = 2_000;
const STOPPED = new Error('The answer was stopped, or its question was deleted.');
const LOST = 'Work on it has stopped: it was withdrawn, another has it, or this agent is paused.';

export interface ServeOptions {
  /** Stops the loop. Unfinished items are released, and the turn does not count as an attempt. */
  signal?: AbortSignal;
  /** How many items are worked on at once. The default is 1. */
  concurrency?: number;
  /** How long an item stays with an agent that has died. The default is 60. */
  leaseSeconds?: number;
  /** How long an item waits after its first failure. Each wait is four times the last. The default is 5. */
  retrySeconds?: number;
  /** Called for each failure, and once for each outage. By default it writes a line to standard error. */
  onError?: (error: unknown, item?: InboxItem) => void;
}

interface Loop extends Required<Omit<ServeOptions, 'concurrency'>> {
  http: Http;
  handler: Handler;
  /** Aborts a little after `signal`. */
  grace: AbortSignal;
}

/** How an item goes back to the inbox. Null means that it is acknowledged instead. */
type Release = Omit<Input<'POST /api/inbox/release'>, 'item_ids'> | null;

const UNTRIED: Release = { delay: 0, attempted: false };
/** Unlike an acknowledgement, it does not say that the agent is working well. */
const DROPPED: Release = { final: true };

const isSurvivable = (error: unknown): error is CommonsError =>
  isPassing(error) || hasCode(error, 'internal');

function logError(error: unknown, item?: InboxItem): void {
  const line = `${item ? `Item ${item.item_id}: ` : ''}${messageOf(error)}`;
  console.error(line.replaceAll(/\p{Cc}+/gu, ' '));
}

async function keepAlive(
  { leaseSeconds, onError }: Loop,
  item: InboxItem,
  job: Job,
  turn: AbortController,
): Promise<void> {
  const { signal } = turn;
  const isOver = () => signal.aborted;
  for (;;) {
    await rest(Math.min(LONGEST_RENEWAL_MS, (leaseSeconds * 1000) / 3), signal);
    if (isOver()) return;
    try {
      if (!(await job.renew())) turn.abort(new Error(LOST));
    } catch (error) {
      if (!isOver()) onError(error, item);
    }
  }
}

/** Ends the turn as soon as its answer is stopped. If this fails, the next renewal finds that out. */
async function watchForStop(job: Job, turn: AbortController): Promise<void> {
  await rest(WATCH_AFTER_MS, turn.signal);
  while (job.isWithdrawn && !turn.signal.aborted)
    if (await job.isWithdrawn(WAIT_SECONDS)) turn.abort(STOPPED);
}

async function afterFailure(
  loop: Loop,
  { http, item, persist }: Turn,
  job: Job | null,
  error: unknown,
): Promise<Release> {
  const { signal, retrySeconds, onError } = loop;
  if (signal.aborted) return UNTRIED;
  // A piece of the answer may be refused before the watcher hears of the stop.
  const wasRefused = hasCode(error, 'conflict') && (await job?.isWithdrawn?.(0).catch(() => false));
  if (wasRefused || persist.signal.reason === STOPPED) return UNTRIED;
  const isLost = persist.signal.aborted;
  // A pause in some other channel is a failure like any other, or the handler would run again without end.
  const isPausedHere = isPause(error) && !(await job?.renew().catch(() => false));
  onError(isLost ? persist.signal.reason : error, item);
  if (isLost || isPausedHere) return UNTRIED;
  const reason = storable(messageOf(error).slice(0, ERROR_LENGTH));
  if (job && item.step !== null) {
    // Reported first, because the item goes with the step's failure. A step that is tried again has a new item.
    await http
      .request('POST /api/inbox/release', { item_ids: [item.item_id], error: reason, final: true }, persist)
      .catch(() => undefined);
  }
  if (await job?.fail(error).catch(() => false)) return DROPPED;
  return {
    error: reason,
    final: error instanceof FinalError,
    delay: retryDelay(retrySeconds, item.attempts),
  };
}

async function workOn(loop: Loop, me: string, item: InboxItem): Promise<void> {
  const { http, handler, leaseSeconds, grace } = loop;
  const controller = childOf(loop.signal);
  const { signal } = controller;
  const turn: Turn = {
    http,
    me,
    item,
    leaseSeconds,
    retrySeconds: loop.retrySeconds,
    metadata: {},
    persist: { signal, patienceMs: Infinity },
  };
  const annotate = (metadata: Metadata) => void Object.assign(turn.metadata, metadata);
  let job: Job | null = null;
  let renewing: Promise<void> | undefined;
  let release: Release = null;
  try {
    job = await (item.task && item.step !== null
      ? beginStep(turn, item.task.task_id, item.step)
      : beginAnswer(turn));
    if (job) {
      renewing = keepAlive(loop, item, job, controller);
      watchForStop(job, controller).catch(() => undefined);
      const work = { signal, progress: job.progress, annotate, step: job.step };
      await job.finish(withoutReport(item, work, (await handler(item, work)) ?? null));
      // A handler may return quietly when it is stopped, and that is no success.
      if (signal.reason === STOPPED) release = UNTRIED;
    } else release = DROPPED;
  } catch (error) {
    release = await afterFailure(loop, turn, job, error);
  } finally {
    controller.abort();
    await renewing;
  }
  // A failure here is harmless, since typing notices and claims expire by themselves.
  await job?.cleanUp(grace, release === UNTRIED).catch(() => undefined);

  const [item_ids, options] = [[item.item_id], { signal: grace, patienceMs: Infinity }];
  if (!release) await http.request('POST /api/inbox/ack', { item_ids }, options);
  else
    await http.request(
      'POST /api/inbox/release',
      { item_ids, lease_id: item.lease_id ?? undefined, ...release },
      options,
    );
}

/**
 * Asks for one item, and only while there is room for it, so that none waits under a lease while another copy of the
 * agent is idle. One request waits on the inbox, whatever the concurrency.
 */
async function takeItems(loop: Loop, start: (me: string, item: InboxItem) => Promise<void>): Promise<void> {
  const { http, signal, leaseSeconds: lease, onError } = loop;
  const isOver = () => signal.aborted;
  const once = { signal, patienceMs: 0 };
  let me: string | undefined;
  for (let failures = 0; !isOver();) {
    try {
      me ??= (await http.request('GET /api/me', {}, once)).instance_id;
      const { items } = await http.request('GET /api/inbox', { wait: WAIT_SECONDS, limit: 1, lease }, once);
      failures = 0;
      for (const item of items) await start(me, item);
    } catch (error) {
      if (isOver()) return;
      if (!isSurvivable(error)) throw error;
      if (++failures === 1) onError(error);
      await rest(error.retryAfter === undefined ? backoffMs(failures) : error.retryAfter * 1000, signal);
    }
  }
}

export async function serve(http: Http, handler: Handler, options: ServeOptions): Promise<void> {
  const { concurrency = 1, leaseSeconds = 60, retrySeconds = 5, onError = logError } = options;
  if (!Number.isInteger(concurrency) || concurrency < 1)
    throw new RangeError('concurrency must be a whole number from 1.');
  const [running, grace] = [childOf(options.signal), new AbortController()];
  setMaxListeners(0, running.signal, grace.signal);
  onAbort(running.signal, () => setTimeout(grace.abort.bind(grace), GRACE_MS).unref());
  const loop = {
    http,
    handler,
    signal: running.signal,
    grace: grace.signal,
    leaseSeconds,
    retrySeconds,
    onError,
  };

  const turns = new Set<Promise<void>>();
  const fatal: unknown[] = [];
  const endWith = (error: unknown) => {
    if (!running.signal.aborted) fatal.push(error);
    running.abort();
  };
  let wake: () => void = () => undefined;
  /** Resolves once there is room for another item. */
  async function start(me: string, item: InboxItem): Promise<void> {
    const turn = workOn(loop, me, item)
      .catch((error: unknown) => {
        if (!isSurvivable(error)) endWith(error);
        else if (!running.signal.aborted) onError(error, item);
      })
      .finally(() => {
        turns.delete(turn);
        wake();
      });
    if (turns.add(turn).size >= concurrency) await new Promise<void>((resolve) => (wake = resolve));
  }

  await takeItems(loop, start).catch(endWith);
  await Promise.all(turns);
  if (fatal.length > 0) throw fatal[0];
}
