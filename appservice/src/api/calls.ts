import type { Logger } from 'pino';
import type { Call, Context } from '../actions/call.ts';
import type { PresenceTracker } from '../actions/presence.ts';
import { needsOwnToken, notForAudienceTokens } from '../actions/access.ts';
import { authenticate, type Identity } from '../actions/tokens.ts';
import type { InstanceId } from '../domain/ids.ts';
import type { ActionName } from '../domain/feature-types.ts';
import type { Feed } from '../feed/feed.ts';
import type { InsideTokens } from './inside-tokens.ts';
import type { OpenConnections } from './open-connections.ts';
import type { RateLimit, TokenCheckQueue } from './rate-limits.ts';

/** What HTTP, the sockets and MCP share. */
export interface ApiParts {
  context: Context;
  feed: Feed;
  presenceTracker: PresenceTracker;
  rateLimit: RateLimit;
  openConnections: OpenConnections;
  insideTokens: InsideTokens;
  /** OpenID tokens have a queue of their own, since checking them waits for the homeserver. */
  tokenChecks: { tokens: TokenCheckQueue<Identity>; openIds: TokenCheckQueue<InstanceId> };
  log: Logger;
  /** Aborted when the service stops, so that waiting callers are answered. */
  stopping: AbortSignal;
}

export interface ApiCall extends Call, Pick<ApiParts, 'feed' | 'presenceTracker'> {
  /** Makes a signal that is aborted when there is no more point in waiting. Most calls never wait. */
  whileWanted: () => AbortSignal;
  /** Someone is using the agent's token to look at it, which is no sign that the agent is running. */
  isOnlooker: boolean;
}

export type Caller = Identity & Pick<Call, 'bearer'>;

/** Finds out whose token it is, and counts the request against its limit. */
export async function admitCaller(parts: ApiParts, given: string | null): Promise<Caller> {
  const { context, rateLimit, tokenChecks } = parts;
  const bearer = given ?? '';
  const inside = parts.insideTokens.identify(bearer);
  if (inside) return { ...inside, bearer };
  const isKnown = rateLimit.knows(bearer);
  // First, so that a request past the limit costs no query.
  if (isKnown) rateLimit.spend(bearer);
  const identity = await (isKnown ? authenticate(context, bearer) : tokenChecks.tokens.ownerOf(bearer));
  if (!isKnown) rateLimit.spend(bearer);
  // An agent can make any number of audience tokens, so they share a limit.
  if (identity.audience) rateLimit.spend(`audiences ${identity.by}`);
  return { ...identity, bearer };
}

/** The same for a Matrix OpenID token. A person can get any number of them, so the limit is the person's. */
export async function admitPerson(
  { tokenChecks, rateLimit }: ApiParts,
  bearer: string | null,
): Promise<Caller> {
  const by = await tokenChecks.openIds.ownerOf(bearer ?? '');
  // The key contains a space, which no token can, so nobody else can use up this person's limit.
  rateLimit.spend(`person ${by}`);
  return { by, audience: null, bearer: bearer ?? '' };
}

/** These actions set the caller's presence themselves. */
const STATES_PRESENCE: ActionName[] = ['heartbeat', 'setStatus'];

/** Every route, frame and tool starts here. A call counts as presence, unless it only looks from outside. */
export async function openCall(
  parts: ApiParts,
  { by, bearer, audience }: Caller,
  what: Pick<ApiCall, 'action' | 'whileWanted'> & Partial<Pick<ApiCall, 'subject' | 'retry' | 'isOnlooker'>>,
): Promise<ApiCall> {
  const { context, feed, presenceTracker } = parts;
  if (audience && needsOwnToken(context.ledger.features, what.action)) throw notForAudienceTokens();
  if (!what.isOnlooker && !STATES_PRESENCE.includes(what.action)) await presenceTracker.notice(by);
  return {
    ...context,
    db: context.db.withAudience(audience),
    by,
    bearer,
    isOnlooker: false,
    feed,
    presenceTracker,
    subject: {},
    retry: null,
    audited: true,
    ...what,
  };
}
