import { hash } from 'node:crypto';
import { adminTokens } from '../actions/admin-token.ts';
import type { Call, Context } from '../actions/call.ts';
import { validAmong } from '../store/tokens.ts';

/** What tokens hold open: sockets, streams and waiting requests. It ends when its token is revoked, wherever that was done. */
export class OpenConnections {
  readonly #context: Context;
  readonly #held = new Set<{ bearer: string; end: () => void }>();

  constructor(context: Context) {
    this.#context = context;
  }

  /** Returns a function that stops tracking the connection. */
  hold({ bearer }: Pick<Call, 'bearer'>, end: () => void): () => void {
    const hold = { bearer, end };
    this.#held.add(hold);
    return () => void this.#held.delete(hold);
  }

  async endRevoked(): Promise<void> {
    const byToken = Map.groupBy(this.#held, ({ bearer }) => hash('sha256', bearer));
    if (byToken.size === 0) return;
    const { config, db } = this.#context;
    byToken.delete((await adminTokens(config, db)).current);
    for (const valid of await validAmong(db, [...byToken.keys()])) byToken.delete(valid);
    for (const hold of [...byToken.values()].flat()) if (this.#held.delete(hold)) hold.end();
  }
}
