import PQueue from 'p-queue';
import { CommonsError } from '../domain/errors.ts';
import type { InstanceId } from '../domain/ids.ts';
import { LIMITS } from '../domain/limits.ts';

const AT_ONCE = 2;

/**
 * Checks tokens that have not been seen before, a few at a time. Bad ones have no rate limit of their own, and
 * behind a proxy no address either. This way a flood of them cannot take the database from those who are known.
 */
export class Newcomers {
  readonly #check: (token: string) => Promise<InstanceId>;
  readonly #turns = new PQueue({ concurrency: AT_ONCE });
  readonly #waiting = new Map<string, Promise<InstanceId>>();

  constructor(check: (token: string) => Promise<InstanceId>) {
    this.#check = check;
  }

  async ownerOf(token: string): Promise<InstanceId> {
    const earlier = this.#waiting.get(token);
    if (earlier) return earlier;
    if (this.#waiting.size >= LIMITS.uncheckedTokens)
      throw new CommonsError(
        'rate_limited',
        'Too many unknown tokens are waiting to be checked. Try again.',
        1,
      );
    const checked = this.#turns.add(() => this.#check(token)).finally(() => this.#waiting.delete(token));
    this.#waiting.set(token, checked);
    return checked;
  }
}
