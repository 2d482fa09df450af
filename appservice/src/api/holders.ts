import { hash } from 'node:crypto';
import { SYSTEM } from '../domain/ids.ts';
import type { Call } from '../actions/call.ts';
import type { Db } from '../store/database.ts';
import { validAmong } from '../store/tokens.ts';

/** What tokens hold open: sockets, streams and waiting requests. It ends when its token is revoked, wherever that was done. */
export class Holders {
  readonly #db: Db;
  readonly #held = new Set<{ bearer: string; end: () => void }>();

  constructor(db: Db) {
    this.#db = db;
  }

  /** Returns what lets go. */
  hold({ by, bearer }: Pick<Call, 'by' | 'bearer'>, end: () => void): () => void {
    const hold = { bearer, end };
    if (by !== SYSTEM) this.#held.add(hold);
    return () => void this.#held.delete(hold);
  }

  async endRevoked(): Promise<void> {
    const byToken = Map.groupBy(this.#held, ({ bearer }) => hash('sha256', bearer));
    if (byToken.size === 0) return;
    for (const valid of await validAmong(this.#db, [...byToken.keys()])) byToken.delete(valid);
    for (const hold of [...byToken.values()].flat()) if (this.#held.delete(hold)) hold.end();
  }
}
