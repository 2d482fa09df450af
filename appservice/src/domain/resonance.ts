import { type InstanceId, SYSTEM } from './ids.ts';
import type { Pattern } from './model.ts';
import type { InstanceType, Membership, Role } from './vocabulary.ts';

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

/** `votes` holds each instance once. */
export function tally(
  pattern: Pick<Pattern, 'proposed_by' | 'threshold' | 'human_votes_required'>,
  votes: readonly Vote[],
): Tally {
  const eligible = votes.filter(
    (vote) =>
      vote.instance_id !== pattern.proposed_by &&
      vote.instance_id !== SYSTEM &&
      vote.role !== 'observer' &&
      vote.membership !== 'ban',
  );
  const counted = eligible.filter((vote) => vote.confirmed);
  const people = counted.filter((vote) => vote.instance_type === 'human');
  return {
    voters: counted.map((vote) => vote.instance_id),
    pending_voters: eligible.filter((vote) => !vote.confirmed).map((vote) => vote.instance_id),
    carried: counted.length >= pattern.threshold && people.length >= pattern.human_votes_required,
  };
}

/** Two pattern names are the same if they differ only in case or spacing. */
export const nameKey = (name: string): string => name.normalize('NFKC').toLowerCase().replace(/[\s_]/g, '');
