// Limits on callers: a rate for each valid token, and a queue for tokens that have yet to be checked.
import { TokenBucket } from 'limiter';
import { LRUCache } from 'lru-cache';
import PQueue from 'p-queue';
import type { Config } from '../config/schema.ts';
import { CommonsError } from '../domain/errors.ts';
import { LIMITS } from '../domain/limits.ts';

const MAX_BUCKETS = 50_000;
const CONCURRENT_CHECKS = 2;

/** A token bucket for each valid token. The least recently used is evicted, and starts full if it comes back. */
export class RateLimit {
  readonly #rate: number;
  readonly #buckets: LRUCache<string, TokenBucket>;

  constructor(
    limits: Pick<Config['agents'], 'requests_per_second' | 'request_burst'>,
    maxBuckets = MAX_BUCKETS,
  ) {
    const { requests_per_second: tokensPerInterval, request_burst: bucketSize } = limits;
    this.#rate = tokensPerInterval;
    this.#buckets = new LRUCache({
      max: maxBuckets,
      memoMethod() {
        const bucket = new TokenBucket({ bucketSize, tokensPerInterval, interval: 'second' });
        // The library's buckets start empty, which would refuse a token's first request.
        bucket.content = bucketSize;
        return bucket;
      },
    });
  }

  /** Whether the token has been valid before. It may have been revoked since. */
  knows(token: string): boolean {
    return this.#buckets.has(token);
  }

  /** Counts one request, and throws if the token is over its limit. */
  spend(token: string): void {
    if (this.#buckets.memo(token).tryRemoveTokens(1)) return;
    throw new CommonsError(
      'rate_limited',
      `Your token is over its limit of ${this.#rate} requests a second. Slow down.`,
      Math.ceil(1 / this.#rate),
    );
  }
}

/**
 * Checks unknown tokens, a few at a time. An invalid token has no rate limit of its own, and behind a proxy no
 * address to limit either. The queue keeps a flood of them from taking the database away from known callers.
 */
export class TokenCheckQueue<Owner> {
  readonly #check: (token: string) => Promise<Owner>;
  readonly #queue = new PQueue({ concurrency: CONCURRENT_CHECKS });
  readonly #waiting = new Map<string, Promise<Owner>>();

  constructor(check: (token: string) => Promise<Owner>) {
    this.#check = check;
  }

  async ownerOf(token: string): Promise<Owner> {
    const earlier = this.#waiting.get(token);
    if (earlier) return earlier;
    if (this.#waiting.size >= LIMITS.uncheckedTokens)
      throw new CommonsError(
        'rate_limited',
        'Too many unknown tokens are waiting to be checked. Try again.',
        1,
      );
    const checked = this.#queue.add(() => this.#check(token)).finally(() => this.#waiting.delete(token));
    this.#waiting.set(token, checked);
    return checked;
  }
}
