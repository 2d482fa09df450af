import type { InstanceId } from '../../domain/ids.ts';
import type { Trust } from '../../domain/trust.ts';
import type { Db } from '../../store/database.ts';
import { getInstances } from '../../store/instances.ts';
import { type Pattern, type PatternView, presentPattern } from './schemas.ts';

type TrustOf = (id: InstanceId) => Trust;

/** Adds how many of each pattern's votes count as people's. */
export async function presentPatterns(db: Db, trustOf: TrustOf, patterns: Pattern[]): Promise<PatternView[]> {
  const voters = await getInstances(db, [...new Set(patterns.flatMap((pattern) => pattern.voters))]);
  const people = new Set(
    voters
      .filter(
        ({ instance_id, instance_type }) => instance_type === 'human' && trustOf(instance_id) === 'trusted',
      )
      .map(({ instance_id }) => instance_id),
  );
  return patterns.map((pattern) =>
    presentPattern(pattern, pattern.voters.filter((id) => people.has(id)).length),
  );
}
