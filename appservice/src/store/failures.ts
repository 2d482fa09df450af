// Each agent's latest failure, until it next succeeds. A reason may quote the message, so it is as private as that is.
import type { InstanceId, MessageId } from '../domain/ids.ts';
import { readableChannels } from './channels.ts';
import type { Db } from './database.ts';
import { seal } from './sealing.ts';
import { write } from './statements.ts';

export interface Failure {
  instance_id: InstanceId;
  instance_name: string;
  /** Null once its message is deleted, or for a reader who may not see that. */
  reason: string | null;
  since: Date;
  failed_at: Date;
}

export async function saveFailure(
  db: Db,
  failure: Pick<Failure, 'instance_id' | 'reason' | 'failed_at'> & { message_id: MessageId },
): Promise<void> {
  await db
    .table('agent_failures')
    .insert({ ...seal(db, 'agent_failures', failure), since: failure.failed_at })
    .onConflict('instance_id')
    .merge(['message_id', 'reason', 'sealed', 'failed_at']);
}

export const clearFailure = (db: Db, id: InstanceId): Promise<void> =>
  write(db, 'DELETE FROM agent_failures WHERE instance_id = $1', [id]);

export const forgetReasonsAbout = (db: Db, id: MessageId): Promise<void> =>
  write(db, 'UPDATE agent_failures SET reason = NULL, sealed = NULL WHERE message_id = $1', [id]);

const failing = (db: Db) =>
  db
    .table('agent_failures as f')
    .join('instance_presence as i', 'i.instance_id', 'f.instance_id')
    .whereNull('i.removed_at')
    .orderBy('f.instance_id')
    .select('f.instance_id', 'i.instance_name', 'f.reason', 'f.sealed', 'f.since', 'f.failed_at');

/** With every reason. */
export const allFailures = (db: Db): Promise<Failure[]> => failing(db).select<Failure[]>();

export async function failuresFor(db: Db, reader: InstanceId): Promise<Failure[]> {
  const found = await failing(db)
    .join('channel_messages as m', 'm.message_id', 'f.message_id')
    .select<(Failure & { readable: boolean })[]>(
      db.raw('m.channel_id IN ? AS readable', [readableChannels(db, reader).select('c.channel_id')]),
    );
  return found.map(({ readable, ...failure }) => ({ ...failure, reason: readable ? failure.reason : null }));
}
