// What led up to a message.
import { type InstanceId, type MessageId, SYSTEM } from '../domain/ids.ts';
import type { Message } from '../domain/model.ts';
import type { Db } from './database.ts';

const live = (db: Db) =>
  db
    .table<Message>('channel_messages')
    .whereNull('deleted_at')
    .whereNot('delivery', 'failed')
    .orderBy('seq', 'desc');

export async function lastAgentInThread(db: Db, rootId: MessageId): Promise<InstanceId | null> {
  const query = live(db)
    .where('thread_id', rootId)
    .whereNot('sender_type', 'human')
    .whereNot('sender_id', SYSTEM);
  return (await query.first('sender_id'))?.sender_id ?? null;
}

/** Its thread's top, its parent and the latest before it. In a direct conversation, all is one thread. */
export async function leadUpTo(
  db: Db,
  message: Message,
  direct: boolean,
  count: number,
): Promise<MessageId[]> {
  const { channel_id, thread_id, parent_message_id, seq } = message;
  if (thread_id === null && !direct) return [];
  const latest = await live(db)
    .where(thread_id === null ? { channel_id } : { thread_id })
    .where('seq', '<', seq)
    .limit(count)
    .pluck('message_id');
  return [...new Set([thread_id, parent_message_id, ...latest].filter((id) => id !== null))].slice(0, count);
}
