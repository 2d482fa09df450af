import type { Knex } from 'knex';
import type { ChannelId, InstanceId } from '../../domain/ids.ts';
import { RESONANCE } from '../../domain/reactions.ts';
import type { Metadata } from '../../domain/schemas/metadata.ts';
import { readableChannels } from '../../store/channels.ts';
import type { Db } from '../../store/database.ts';
import { readableMessages } from '../../store/history.ts';
import { AUTHOR, AUTHORS_METADATA } from '../../store/messages.ts';
import { COLUMNS, IS_TRUE_REACTION } from './columns.ts';
import type { Period } from './period.ts';
import type { Dataset } from './schemas.ts';

export interface Selection extends Period {
  channelId: ChannelId | undefined;
  instanceId: InstanceId | undefined;
}

/** It has the dataset's other columns too, apart from those that are taken from `metadata`. */
export type StoredRow = Record<string, unknown> & {
  id: number;
  time: Date;
  channel_id: ChannelId | null;
  metadata?: Metadata;
};

/** The messages of the query `source`, each under its author's id and with its author's metadata. */
export const reportsAmong = (source: string): string =>
  `SELECT id, created_at, channel_id, message_id, ${AUTHOR} AS sender_id, ${AUTHORS_METADATA} AS metadata, sealed
   FROM (${source}) said`;

export const HAS_FIELDS = `(jsonb_typeof(m.metadata -> 'consciousness_state') = 'object'
  OR jsonb_typeof(m.metadata -> 'emotional_resonance') = 'object')`;

/** The states that came by a heartbeat or as room state, in the shape of `reportsAmong`. They are public. */
export const STATES_WITHOUT_MESSAGE = `SELECT id, recorded_at AS created_at, null::varchar AS channel_id, message_id,
    instance_id AS sender_id, jsonb_build_object('consciousness_state', state) AS metadata, null::bytea AS sealed
  FROM consciousness_states WHERE message_id IS NULL`;

const REACTIONS = `JOIN message_reactions r ON r.message_id = m.message_id AND ${IS_TRUE_REACTION}`;

/** What each dataset joins to the messages `m`. */
export const JOINS = {
  messages: '',
  reactions: REACTIONS,
  votes: `${REACTIONS} JOIN patterns p ON p.message_id = m.message_id AND r.reaction_type = '${RESONANCE}'`,
};

const BATCH = 200;

/** Each batch is a query of its own, so a slow reader holds no connection and no snapshot. No batch is empty. */
async function* inBatches(
  db: Db,
  dataset: Dataset,
  query: Knex.QueryBuilder,
  { start, end, channelId, instanceId }: Selection,
): AsyncGenerator<StoredRow[]> {
  const hasText = 'metadata' in COLUMNS[dataset];
  const own = hasText ? 'm' : 'r';
  if (start) query.where(`${own}.created_at`, '>=', start);
  if (end) query.where(`${own}.created_at`, '<', end);
  if (channelId !== undefined) query.where('m.channel_id', channelId);
  if (instanceId !== undefined) query.where(hasText ? 'm.sender_id' : 'r.instance_id', instanceId);
  const columns = Object.entries(COLUMNS[dataset]).flatMap(([name, sql]) =>
    typeof sql === 'string' ? db.raw(`${sql} AS "${name}"`) : [],
  );
  query.select(`${own}.id`, ...columns, ...(hasText ? ['m.metadata', 'm.sealed'] : []));
  query.orderBy(`${own}.id`).limit(BATCH);

  for (let after = 0; ;) {
    const found = (await query.clone().where(`${own}.id`, '>', after)) as StoredRow[];
    const last = found.at(-1);
    if (last) yield found;
    if (!last || found.length < BATCH) return;
    after = last.id;
  }
}

const from = (db: Db, sql: string, ...bindings: Knex.QueryBuilder[]): Knex.QueryBuilder =>
  db.table('m').from<object, unknown[]>(db.raw(`(${sql}) m`, bindings));

/** In the order in which they were stored. The states include every encrypted message, which SQL cannot look into. */
export function readDataset(db: Db, reader: InstanceId, dataset: Dataset, selection: Selection) {
  const messages = readableMessages(db, reader);
  const query =
    dataset === 'states'
      ? from(db, reportsAmong('?'), messages.select('m.*')).whereRaw(
          `(${HAS_FIELDS} OR m.sealed IS NOT NULL)`,
        )
      : messages.joinRaw(JOINS[dataset]);
  return inBatches(db, dataset, query, selection);
}

export const readStatesWithoutMessage = (db: Db, selection: Selection) =>
  inBatches(db, 'states', from(db, STATES_WITHOUT_MESSAGE), selection);

/** Whether any of these channels still exists, and is out of the reader's reach. */
export const hasLostAny = async (db: Db, reader: InstanceId, ids: ChannelId[]): Promise<boolean> =>
  (await db
    .table('channels')
    .whereRaw('channel_id = ANY (?)', [ids])
    .whereNotIn('channel_id', readableChannels(db, reader).select('c.channel_id'))
    .first('id')) !== undefined;
