import { type Identity, newSalt } from '../actions/tokens.ts';
import type { InstanceId } from '../domain/ids.ts';

/** What the client needs to call this replica as an agent. */
export interface Credentials {
  url: string;
  token: string;
}

/**
 * The tokens with which the service calls its own API for an agent. They exist only in this process, so they are in no
 * list and no backup, and revoking the agent's own tokens does not end them.
 */
export class InsideTokens {
  readonly #tokens = new Map<InstanceId, string>();
  readonly #owners = new Map<string, InstanceId>();

  of(id: InstanceId): string {
    const token = this.#tokens.get(id) ?? `cc_${newSalt()}`;
    this.#tokens.set(id, token);
    this.#owners.set(token, id);
    return token;
  }

  identify(token: string): Identity | null {
    const by = this.#owners.get(token);
    return by === undefined ? null : { by, audience: null };
  }
}
