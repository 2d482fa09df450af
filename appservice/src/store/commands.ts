// People's commands that the bot has yet to answer, and what it looks up for them.
import { type ChannelId, type MessageId, SYSTEM } from '../domain/ids.ts';
import type { Channel, Instance } from '../domain/model.ts';
import { isReadableByAllIn } from './audience.ts';
import type { Db } from './database.ts';
import { listedFor } from './instances.ts';

const table = (db: Db) => db.table<{ message_id: MessageId }>('pending_commands');

export async function insertCommand(db: Db, message_id: MessageId): Promise<void> {
  await table(db).insert({ message_id }).onConflict().ignore();
}

const carriedOut = (db: Db) => db.table<{ message_id: MessageId }>('commands_carried_out');

/** Records that a command has changed something, so that an edit of it is not run. */
export async function noteCarriedOut(db: Db, message_id: MessageId): Promise<void> {
  await carriedOut(db).insert({ message_id }).onConflict().ignore();
}

export const wasCarriedOut = async (db: Db, message_id: MessageId): Promise<boolean> =>
  (await carriedOut(db).where({ message_id }).first()) !== undefined;

export const pendingCommands = (db: Db): Promise<MessageId[]> =>
  table(db)
    .join('channel_messages as m', 'm.message_id', 'pending_commands.message_id')
    .orderBy('m.seq')
    .pluck('m.message_id');

/** False if it has been answered already. */
export async function deleteCommand(db: Db, message_id: MessageId): Promise<boolean> {
  return (await table(db).where({ message_id }).delete()) > 0;
}

/** Those whom anyone can see. */
export const everyInstance = (db: Db): Promise<Instance[]> => listedFor(db, SYSTEM).orderBy('instance_name');

export async function worldIds(db: Db): Promise<string[]> {
  const ids = await db
    .table<Channel>('channels')
    .whereLike('channel_id', 'world\\_%')
    .where({ is_public: true, archived_at: null })
    .orderBy('id')
    .pluck('channel_id');
  return ids.map((id) => id.slice('world_'.length));
}

/** The public channels that everyone in this one may read. */
export const publicToAllIn = (db: Db, channelId: ChannelId): Promise<ChannelId[]> =>
  db
    .table<Channel>('channels as c')
    .where('is_public', true)
    .where(isReadableByAllIn(db, channelId))
    .pluck('channel_id');
