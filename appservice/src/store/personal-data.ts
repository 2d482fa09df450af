// All that one instance has put into the database, for its export.
import type { InstanceId } from '../domain/ids.ts';
import { type PersonalData, personalData } from '../domain/schemas/privacy.ts';
import type { Db } from './database.ts';
import { SEALINGS } from './sealing.ts';

export type Section = Exclude<keyof PersonalData, 'exported_at' | 'instance'>;

const BATCH = 200;

/** A section's fields are columns of its table. */
const SOURCES: Record<Section, [table: string, theirs: string]> = {
  memberships: ['channel_members', 'instance_id = ?'],
  messages: ['channel_messages', 'sender_id = ? AND deleted_at IS NULL'],
  revisions: ['message_revisions', 'sender_id = ?'],
  reactions: ['message_reactions', 'instance_id = ?'],
  patterns: ['patterns', 'proposed_by = ?'],
  states: ['consciousness_states', 'instance_id = ?'],
  tasks: ['tasks', 'created_by = ?'],
  decisions: ['approvals', 'decided_by = ?'],
  pauses: ['pauses', 'paused_by = ?'],
  audit: ['audit_log', 'actor_id = ?'],
};

export const SECTIONS = Object.keys(SOURCES) as Section[];

/** In the order in which they were stored, a batch at a time. No batch is empty. */
export async function* readSection(
  db: Db,
  instanceId: InstanceId,
  section: Section,
): AsyncGenerator<object[]> {
  const [table, theirs] = SOURCES[section];
  const columns = [
    ...Object.keys(personalData.shape[section].element.shape),
    ...(table in SEALINGS ? ['sealed'] : []),
  ];
  for (let after = 0; ;) {
    const found = await db
      .table(table)
      .whereRaw(theirs, [instanceId])
      .where('id', '>', after)
      .orderBy('id')
      .limit(BATCH)
      .select<{ id: number }[]>('id', ...columns);
    const last = found.at(-1);
    if (!last) return;
    after = last.id;
    yield found.map(({ id, ...fields }) => fields);
  }
}
