// Reading a whole Commons for an export, and what an import asks of its new one.
import {
  type ChannelId,
  DEFAULT_CHANNELS,
  type InstanceId,
  type MessageId,
  SYSTEM,
} from '../../domain/ids.ts';
import type { Instance, Message } from '../../domain/model.ts';
import type { ConsciousnessState } from '../../domain/schemas/metadata.ts';
import { type Db, only, rows, transaction } from '../../store/database.ts';
import { IS_DIRECT, MESSAGE_COLUMNS } from '../../store/messages.ts';

const PAGE = 200;

/** The database as it stands at one moment, for as long as the work takes. */
export const inSnapshot = <Result>(db: Db, work: (snapshot: Db) => Promise<Result>): Promise<Result> =>
  transaction(
    db,
    async (trx) => {
      await rows(trx, 'SET LOCAL idle_in_transaction_session_timeout = 0');
      return work(trx);
    },
    'ISOLATION LEVEL REPEATABLE READ READ ONLY',
  );

async function* paged<Row extends { id: number }>(
  next: (after: number) => Promise<Row[]>,
): AsyncGenerator<Row> {
  for (let page = await next(0); page.length > 0; page = await next(page.at(-1)?.id ?? 0)) yield* page;
}

export const instancesWithTokens = (db: Db): Promise<(Instance & { token_hashes: string[] })[]> =>
  rows(
    db,
    `SELECT *, ARRAY(SELECT token_hash FROM tokens t WHERE t.instance_id = i.instance_id ORDER BY created_at) AS token_hashes
     FROM instance_presence i WHERE instance_id <> ? ORDER BY created_at, instance_id`,
    [SYSTEM],
  );

interface Reported {
  id: number;
  instance_id: InstanceId;
  state: ConsciousnessState;
  recorded_at: Date;
}

export const statesOfAgents = (db: Db): AsyncGenerator<Reported> =>
  paged((after) =>
    rows<Reported>(
      db,
      `SELECT id, instance_id, state, recorded_at FROM consciousness_states
       WHERE id > ? AND instance_id NOT LIKE '@%' ORDER BY id LIMIT ?`,
      [after, PAGE],
    ),
  );

const carried = (table: string) => `${table}.deleted_at IS NULL AND ${table}.delivery <> 'failed'`;

/** Those who have written or reacted in a channel. */
export const speakersIn = async (db: Db, channelId: ChannelId): Promise<InstanceId[]> =>
  (
    await rows<{ id: InstanceId }>(
      db,
      `SELECT DISTINCT unnest(ARRAY[m.sender_id, coalesce(r.instance_id, m.sender_id)]) AS id
       FROM channel_messages m LEFT JOIN message_reactions r USING (message_id)
       WHERE m.channel_id = ? AND ${carried('m')} ORDER BY id`,
      [channelId],
    )
  ).map(({ id }) => id);

export interface MessageRef {
  message_id: MessageId;
  sender_id: InstanceId;
}

export type CarriedMessage = Message & {
  id: number;
  is_direct: boolean;
  is_digested: boolean;
  /** Its parent or, if that is gone, the top of its thread. */
  parent: MessageRef | null;
  reactions: { instance_id: InstanceId; reaction_type: string; created_at: string }[];
};

export const messagesToCarry = (db: Db, channelId: ChannelId): AsyncGenerator<CarriedMessage> =>
  paged((after) =>
    rows<CarriedMessage>(
      db,
      `SELECT ${MESSAGE_COLUMNS.join()}, ${IS_DIRECT} AS is_direct, m.delivery = 'digested' AS is_digested,
         (SELECT json_build_object('message_id', p.message_id, 'sender_id', p.sender_id) FROM channel_messages p
          WHERE p.message_id IN (m.parent_message_id, m.thread_id) AND ${carried('p')} ORDER BY p.id DESC LIMIT 1) AS parent,
         ARRAY(SELECT json_build_object('instance_id', instance_id, 'reaction_type', reaction_type, 'created_at', created_at)
          FROM message_reactions r WHERE r.message_id = m.message_id ORDER BY r.id) AS reactions
       FROM channel_messages m WHERE m.channel_id = ? AND m.id > ? AND ${carried('m')} ORDER BY m.id LIMIT ?`,
      [channelId, after, PAGE],
    ),
  );

const LOCAL = {
  'tasks, though their channels are carried': 'tasks',
  'pending approvals': "approvals WHERE status = 'pending'",
  'inbox items': 'inbox_items',
  pauses: 'pauses',
  "agents' outgoing webhooks": 'outgoing_webhooks',
  'messages whose delivery had failed': "channel_messages WHERE delivery = 'failed' AND deleted_at IS NULL",
  'entries of the audit log': 'audit_log',
};

/** How many there are of each thing that an export leaves behind. */
export async function countLocal(db: Db): Promise<Record<string, number>> {
  const counts = Object.entries(LOCAL).map(([what, from]) => `(SELECT count(*) FROM ${from}) AS "${what}"`);
  return only(await rows(db, `SELECT ${counts.join()}`));
}

/** Whether it has more than the default channels, or anyone but the bot has written there. */
export const isInUse = async (db: Db): Promise<boolean> =>
  only(
    await rows<{ used: boolean }>(
      db,
      `SELECT EXISTS (SELECT FROM channels WHERE channel_id <> ALL (?))
         OR EXISTS (SELECT FROM channel_messages WHERE sender_id <> ?)
         OR EXISTS (SELECT FROM settings WHERE name = 'imported_from') AS used`,
      [DEFAULT_CHANNELS, SYSTEM],
    ),
  ).used;

export async function noteImport(db: Db, serverName: string): Promise<void> {
  await db.table('settings').insert({ name: 'imported_from', value: serverName });
}

export const countFailed = async (db: Db): Promise<number> =>
  only(await rows<{ count: number }>(db, "SELECT count(*) FROM channel_messages WHERE delivery = 'failed'"))
    .count;
