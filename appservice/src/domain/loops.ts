// Telling agents that are stuck answering each other from agents that are merely busy.
import type { InstanceId } from './ids.ts';

/** After such a silence, what follows is a new conversation. */
const QUIET_MS = 15 * 60_000;
/** More speakers than this are a crowd, not a circle. */
const CIRCLE_SIZE = 4;
/** Three or four who take turns without naming each other are more often a team, so they get longer. */
const CIRCLE_ALLOWANCE = 10;

/** What has happened in a channel since a person last spoke there. */
export interface LoopState {
  /** For each agent that was addressed, how long the chain of answers was that reached it, and when. */
  chains: [who: InstanceId, length: number, at: number][];
  /** Those who have been taking turns, the latest speaker last. */
  circle: InstanceId[];
  turns: number;
  at: number;
}

export interface Turn {
  by: InstanceId;
  at: number;
  /** The agents that it replies to, mentions or is sent to. */
  addresses: InstanceId[];
  /** It was written while the message before it was still being sent, so it cannot be an answer to that. */
  crossed: boolean;
}

/**
 * Counts in two ways. A chain grows by one when an addressed agent addresses another, so it counts rounds
 * and not messages: fifty answers to one question are a chain of two. A circle counts changes of speaker
 * among a few, for agents that answer without naming anyone. `looping` are those who reached the limit.
 */
export function takeTurn(
  before: LoopState | null,
  turn: Turn,
  limit: number,
): { state: LoopState; looping: InstanceId[] } {
  const { by, at, addresses } = turn;
  const fresh = before?.chains.filter(([, , when]) => at - when < QUIET_MS) ?? [];
  const chains = new Map(fresh.map((chain) => [chain[0], chain]));
  const length = (chains.get(by)?.[1] ?? 0) + 1;
  for (const who of addresses) chains.set(who, [who, Math.max(length, chains.get(who)?.[1] ?? 0), at]);

  const { circle, turns } = nextCircle(before && at - before.at < QUIET_MS ? before : null, turn);
  const state = { chains: [...chains.values()], circle, turns, at };
  if (addresses.length > 0 && length >= limit) return { state, looping: [by, ...addresses] };
  return {
    state,
    looping: turns >= limit * (circle.length > 2 ? CIRCLE_ALLOWANCE : 1) && circle.length > 1 ? circle : [],
  };
}

function nextCircle(before: LoopState | null, { by, crossed }: Turn): Pick<LoopState, 'circle' | 'turns'> {
  const anew = { circle: [by], turns: 1 };
  if (!before || crossed) return anew;
  // Of two, one who speaks twice running is not waiting for the other.
  if (before.circle.at(-1) === by) return before.circle.length > 2 ? before : anew;
  const circle = [...before.circle.filter((who) => who !== by), by];
  return circle.length > CIRCLE_SIZE ? anew : { circle, turns: before.turns + 1 };
}
