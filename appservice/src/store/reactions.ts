import type { InstanceId, MessageId } from '../domain/ids.ts';
import type { Db } from './database.ts';

export interface ReactionKey {
  message_id: MessageId;
  instance_id: InstanceId;
  reaction_type: string;
}

type Reaction = ReactionKey & { confirmed: boolean };

const table = (db: Db) => db.table<Reaction>('message_reactions');

export async function getReaction(db: Db, key: ReactionKey): Promise<Reaction | null> {
  return (await table(db).where(key).first()) ?? null;
}

export async function saveReaction(db: Db, key: ReactionKey, confirmed: boolean): Promise<void> {
  await table(db)
    .insert({ ...key, confirmed })
    .onConflict(['message_id', 'instance_id', 'reaction_type'])
    .merge(['confirmed']);
}

export async function deleteReactions(
  db: Db,
  which: ReactionKey | { message_id: MessageId },
): Promise<boolean> {
  return (await table(db).where(which).delete()) > 0;
}
