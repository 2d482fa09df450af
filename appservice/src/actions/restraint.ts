// What stops an agent's request: a pause, a hold, or its token's rate limit.
import type { Config } from '../config/schema.ts';
import { CommonsError } from '../domain/errors.ts';
import type { ChannelId } from '../domain/ids.ts';
import type { Pause } from '../domain/work.ts';

const PAUSE_RETRY_SECONDS = 30;

/** What a paused agent can still do: say how it is, go away, give work back, and end a pause that it may end. */
export const NEVER_PAUSED = [
  'heartbeat',
  'registerInstance',
  'leaveChannel',
  'leaveWorld',
  'releaseStep',
  'setPreference',
  'setSenders',
  'resume',
];

export const pauseIn = (pauses: readonly Pause[], channelId: ChannelId | null): Pause | undefined =>
  pauses.find(({ channel_id }) => channel_id === null || channel_id === channelId);

export function assertNotPaused(pauses: readonly Pause[], channelId: ChannelId | null): void {
  const pause = pauseIn(pauses, channelId);
  if (!pause) return;
  const { ends_at, reason, paused_by } = pause;
  if (ends_at) {
    throw new CommonsError(
      'loop_guard',
      `The loop guard holds you in this channel: ${reason ?? ''}. Wait until a person speaks or resumes you.`,
      Math.max(1, Math.ceil((ends_at.getTime() - Date.now()) / 1000)),
    );
  }
  const where = pause.channel_id === null ? '' : ' in this channel';
  throw new CommonsError(
    'paused',
    `You are paused${where} by ${paused_by}${reason ? ` (${reason})` : ''}. Wait until you are resumed.`,
    PAUSE_RETRY_SECONDS,
  );
}

/** A token bucket for each token. Only valid tokens get here, so there are no more buckets than tokens. */
export class RateLimit {
  readonly #limits: Config['agents'];
  readonly #buckets = new Map<string, { left: number; at: number }>();

  constructor(limits: Config['agents']) {
    this.#limits = limits;
  }

  /** Whether it has been valid before. */
  knows(token: string): boolean {
    return this.#buckets.has(token);
  }

  spend(token: string): void {
    const { requests_per_second: rate, request_burst: burst } = this.#limits;
    const at = performance.now();
    const before = this.#buckets.get(token) ?? { left: burst, at };
    const left = Math.min(burst, before.left + ((at - before.at) / 1000) * rate);
    if (left < 1) {
      throw new CommonsError(
        'rate_limited',
        `Your token is over its limit of ${rate} requests a second. Slow down.`,
        Math.ceil(1 / rate),
      );
    }
    this.#buckets.set(token, { left: left - 1, at });
  }
}
