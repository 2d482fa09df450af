import type { ChannelId, InstanceId, MessageId } from '../domain/ids.ts';
import { RESONANCE } from '../domain/reactions.ts';
import type { Vote } from '../domain/resonance.ts';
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

export const votesOn = (db: Db, channelId: ChannelId, cardId: MessageId): Promise<Vote[]> =>
  db
    .table('message_reactions as r')
    .join('instance_presence as i', 'i.instance_id', 'r.instance_id')
    .joinRaw('LEFT JOIN channel_members m ON m.instance_id = r.instance_id AND m.channel_id = ?', [channelId])
    .where({ 'r.message_id': cardId, 'r.reaction_type': RESONANCE })
    .orderBy('r.id')
    .select<Vote[]>('r.instance_id', 'i.instance_type', 'm.role', 'm.membership', 'r.confirmed');
