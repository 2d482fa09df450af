import type { Logger } from 'pino';
import type { Call, Context } from '../actions/call.ts';
import type { PresenceTracker } from '../actions/presence.ts';
import { authenticate } from '../actions/tokens.ts';
import type { ActionName } from '../domain/feature-types.ts';
import type { Feed } from '../feed/feed.ts';
import type { OpenConnections } from './open-connections.ts';
import type { RateLimit, TokenCheckQueue } from './rate-limits.ts';

/** What HTTP, the sockets and MCP share. */
export interface ApiParts {
  context: Context;
  feed: Feed;
  presenceTracker: PresenceTracker;
  rateLimit: RateLimit;
  openConnections: OpenConnections;
  /** OpenID tokens have a queue of their own, since checking them waits for the homeserver. */
  tokenChecks: { tokens: TokenCheckQueue; openIds: TokenCheckQueue };
  log: Logger;
  /** Aborted when the service stops, so that waiting callers are answered. */
  stopping: AbortSignal;
}

export interface ApiCall extends Call, Pick<ApiParts, 'feed' | 'presenceTracker'> {
  /** Makes a signal that is aborted when there is no more point in waiting. Most calls never wait. */
  whileWanted: () => AbortSignal;
}

export type Caller = Pick<Call, 'by' | 'bearer'>;

/** Finds out whose token it is, and counts the request against its limit. */
export async function admitCaller(parts: ApiParts, given: string | null): Promise<Caller> {
  const { context, rateLimit, tokenChecks } = parts;
  const bearer = given ?? '';
  if (!rateLimit.knows(bearer)) {
    const by = await tokenChecks.tokens.ownerOf(bearer);
    rateLimit.spend(bearer);
    return { by, bearer };
  }
  // First, so that a request past the limit costs no query.
  rateLimit.spend(bearer);
  return { by: await authenticate(context, bearer), bearer };
}

/** The same for a Matrix OpenID token. A person can get any number of them, so the limit is the person's. */
export async function admitPerson(
  { tokenChecks, rateLimit }: ApiParts,
  bearer: string | null,
): Promise<Caller> {
  const by = await tokenChecks.openIds.ownerOf(bearer ?? '');
  // With a space, which no header's token has, so that nobody can spend it by naming the person.
  rateLimit.spend(`person ${by}`);
  return { by, bearer: bearer ?? '' };
}

/** These say themselves how the caller is. */
const STATES_PRESENCE: ActionName[] = ['heartbeat', 'setStatus'];

/** Any call counts as presence. */
export async function openCall(
  parts: ApiParts,
  caller: Caller,
  what: Pick<ApiCall, 'action' | 'whileWanted'> & Partial<Pick<Call, 'subject' | 'retry'>>,
): Promise<ApiCall> {
  const { context, feed, presenceTracker } = parts;
  if (!STATES_PRESENCE.includes(what.action)) await presenceTracker.notice(caller.by);
  return {
    ...context,
    ...caller,
    feed,
    presenceTracker,
    subject: {},
    retry: null,
    audited: true,
    ...what,
  };
}
