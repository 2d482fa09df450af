import type { MessageInFull } from '../domain/present.ts';
import type { ListFailures } from '../domain/schemas/administration.ts';
import type { Db } from './database.ts';
import { bySerial, type Paged, readCountedPage } from './paging.ts';

const COLUMNS = ['id', 'message_id', 'channel_id', 'sender_id', 'failure', 'created_at'] as const;

type Failure = Pick<MessageInFull, (typeof COLUMNS)[number]>;

/** The messages that Matrix refused, oldest first, without their text. */
export function listFailures(
  db: Db,
  { channel_id, sender_id, ...page }: ListFailures,
): Promise<Paged<Failure>> {
  const query = db
    .table('channel_messages')
    .where({ delivery: 'failed', deleted_at: null })
    .where({ ...(channel_id && { channel_id }), ...(sender_id && { sender_id }) })
    .select(COLUMNS);
  return readCountedPage<Failure>(query, page, bySerial('channel_messages', 'asc'));
}
