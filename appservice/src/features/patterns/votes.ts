import { type InstanceId, SYSTEM } from '../../domain/ids.ts';
import { isAdmitted, type Trust } from '../../domain/trust.ts';
import type { InstanceType, Membership, Role } from '../../domain/vocabulary.ts';
import type { Pattern } from './schemas.ts';

/** A resonance on a proposal, with its caster as they stand in the channel now. */
export interface Vote {
  instance_id: InstanceId;
  instance_type: InstanceType;
  role: Role | null;
  membership: Membership | null;
  /** Whether Matrix holds it. */
  confirmed: boolean;
}

export interface Tally {
  voters: InstanceId[];
  pending_voters: InstanceId[];
  carried: boolean;
}

/**
 * `votes` holds each instance once, in the order of their casting. Any server can mint users, so those that
 * are only allowed leave at least one vote to be cast by others, and none of theirs is a person's.
 */
export function tally(
  pattern: Pick<Pattern, 'proposed_by' | 'threshold' | 'human_votes_required'>,
  votes: readonly Vote[],
  trustOf: (voter: InstanceId) => Trust,
): Tally {
  const eligible = votes.filter(
    (vote) =>
      vote.instance_id !== pattern.proposed_by &&
      vote.instance_id !== SYSTEM &&
      vote.role !== 'observer' &&
      vote.membership !== 'ban' &&
      isAdmitted(trustOf(vote.instance_id)),
  );
  const isTrusted = (vote: Vote) => trustOf(vote.instance_id) === 'trusted';
  let untrusted = 0;
  const counted = eligible.filter(
    (vote) => vote.confirmed && (isTrusted(vote) || ++untrusted < pattern.threshold),
  );
  const people = counted.filter((vote) => vote.instance_type === 'human' && isTrusted(vote));
  return {
    voters: counted.map((vote) => vote.instance_id),
    pending_voters: eligible.filter((vote) => !vote.confirmed).map((vote) => vote.instance_id),
    carried: counted.length >= pattern.threshold && people.length >= pattern.human_votes_required,
  };
}
