// Statements over the whole mirror, for the commands that refill or check it.
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import type { InstanceId, MessageId, RoomId } from '../../domain/ids.ts';
import type { Channel } from '../../domain/model.ts';
import { type Db, only, rows } from '../../store/database.ts';
import { CONNECT_MS, noteOutage } from '../../store/pool.ts';
import type { ReactionKey } from '../../store/reactions.ts';
import { LOCKS } from '../../store/replicas.ts';

export interface Hold {
  release: () => Promise<void>;
  /** Resolves if the lock is lost before it is released. A replica may then start at any moment. */
  lost: Promise<void>;
}

const PING_MS = 1_000;
const SILENCE_MS = 10_000;

/**
 * Takes for itself the lock that replicas share, so that none can run meanwhile. Returns null if a replica or another
 * such command has it.
 */
export async function holdDatabase(url: string): Promise<Hold | null> {
  const client = new pg.Client({
    connectionString: url,
    connectionTimeoutMillis: CONNECT_MS,
    query_timeout: SILENCE_MS,
  });
  const lost = Promise.withResolvers<undefined>();
  let isReleased = false;
  const noteLoss = () => {
    if (!isReleased) lost.resolve(undefined);
  };
  await client
    .on('error', noteLoss)
    .connect()
    .catch((error: unknown) => {
      throw noteOutage(error);
    });
  const answer = await client.query<{ held: boolean }>(`SELECT pg_try_advisory_lock(${LOCKS}, 1) AS held`);
  if (!only(answer.rows).held) return client.end().then(() => null);

  // The lock ends with its session. Pings keep that from being closed as idle, and show a connection that died silently.
  void (async () => {
    for (;;) await sleep(PING_MS, null, { ref: false }).then(() => client.query('SELECT'));
  })().catch(noteLoss);
  return {
    lost: lost.promise,
    release() {
      isReleased = true;
      return client.end();
    },
  };
}

export const allChannels = (db: Db): Promise<Channel[]> => db.table<Channel>('channels').orderBy('id');

/** The rooms that our users are about to leave. */
export const roomsBeingLeft = async (db: Db): Promise<RoomId[]> =>
  (
    await rows<{ room: RoomId }>(
      db,
      "SELECT errand ->> 'roomId' AS room FROM outbox WHERE errand ->> 'op' IN ('purge', 'leave_room')",
    )
  ).map(({ room }) => room);

/** Instances stay, with their tokens, and so does the audit log. Whatever refers to a channel goes with it. */
export async function clearMirror(db: Db): Promise<void> {
  await rows(
    db,
    `TRUNCATE channels, message_counts, matrix_events, ciphertexts, parked_facts, consciousness_states, outbox, idempotency_keys CASCADE`,
  );
}

/**
 * Makes all that has been loaded the past: read by everyone, in no inbox, and out of every cursor's reach.
 * `seq` jumps to the clock, which is beyond that of any earlier feed, so that a bare `seq` expires too.
 */
export async function startFeedOver(db: Db): Promise<void> {
  await rows(
    db,
    `TRUNCATE feed, inbox_items, pending_commands;
     UPDATE feed_head SET epoch = DEFAULT, seq = greatest(seq, extract(epoch FROM now()) * 1000);
     UPDATE feed_head SET pruned_through = seq;
     UPDATE channel_members SET last_read_seq = (SELECT seq FROM feed_head)`,
  );
}

export const emptyOutbox = (db: Db): Promise<unknown> => rows(db, 'TRUNCATE outbox');

export async function insertPastReaction(
  db: Db,
  reaction: ReactionKey & { confirmed: boolean; created_at: Date },
): Promise<void> {
  await db.table<typeof reaction>('message_reactions').insert(reaction).onConflict().ignore();
}

/** The next of a channel's messages that its room should hold: delivered, and not to a room that it has left. */
export const messagesOwedBy = (
  db: Db,
  { channel_id, room_id }: Channel,
  after: number,
): Promise<{ id: number; message_id: MessageId; sender_id: InstanceId }[]> =>
  rows(
    db,
    `SELECT id, message_id, sender_id FROM channel_messages m
     WHERE channel_id = ? AND id > ? AND delivery = 'delivered' AND deleted_at IS NULL AND NOT EXISTS (
       SELECT FROM matrix_events e WHERE (e.message_id, e.event_id) = (m.message_id, m.event_id) AND e.room_id <> ?)
     ORDER BY id LIMIT 1000`,
    [channel_id, after, room_id],
  );
