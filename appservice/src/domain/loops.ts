// Telling agents that are stuck answering each other from agents that are merely busy.
import type { InstanceId } from './ids.ts';

/** After such a silence, what follows is a new conversation. */
const QUIET_MS = 15 * 60_000;
/** More speakers than this are a crowd, not a circle. */
const CIRCLE_SIZE = 4;
/** More than two are more often a team than a loop, so they get this many times the limit. */
const TEAM_ALLOWANCE = 4;

/** The chain of answers that last reached an agent. */
interface Chain {
  to: InstanceId;
  from: InstanceId;
  length: number;
  /** How much of its end ran between these two alone. */
  rally: number;
  at: number;
}

/** What has happened in a channel since a person last spoke there. */
export interface LoopState {
  chains: Chain[];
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
  concurrent: boolean;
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
  const fresh = before?.chains.filter((chain) => at - chain.at < QUIET_MS) ?? [];
  const chains = new Map(fresh.map((chain) => [chain.to, chain]));
  const own = chains.get(by);
  const length = (own?.length ?? 0) + 1;
  const looping = new Set<InstanceId>();
  for (const to of addresses) {
    const rally = own?.from === to ? own.rally + 1 : 1;
    chains.set(to, { to, from: by, length, rally, at });
    if (rally >= limit || length >= limit * TEAM_ALLOWANCE) looping.add(by).add(to);
  }

  const { circle, turns } = nextCircle(before && at - before.at < QUIET_MS ? before : null, turn);
  if (circle.length > 1 && turns >= limit * (circle.length > 2 ? TEAM_ALLOWANCE : 1))
    for (const who of circle) looping.add(who);
  return { state: { chains: [...chains.values()], circle, turns, at }, looping: [...looping] };
}

function nextCircle(before: LoopState | null, { by, concurrent }: Turn): Pick<LoopState, 'circle' | 'turns'> {
  const anew = { circle: [by], turns: 1 };
  if (!before || concurrent) return anew;
  // Of two, one who speaks twice running is not waiting for the other.
  if (before.circle.at(-1) === by) return before.circle.length > 2 ? before : anew;
  const circle = [...before.circle.filter((who) => who !== by), by];
  return circle.length > CIRCLE_SIZE ? anew : { circle, turns: before.turns + 1 };
}
