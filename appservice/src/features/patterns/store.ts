import type { Knex } from 'knex';
import { z } from 'zod';
import { straightQuotes } from '../../domain/commands.ts';
import { BROADCAST, type ChannelId, type InstanceId, type MessageId, SYSTEM } from '../../domain/ids.ts';
import { LIMITS } from '../../domain/limits.ts';
import type { Message } from '../../domain/model.ts';
import { RESONANCE } from '../../domain/reactions.ts';
import { TREND_LIMITS } from '../../domain/schemas/trends.ts';
import { nameKey, parseQuery, satisfies, searchQuery } from '../../domain/words.ts';
import { IS_OPEN, listsReader, staysEncrypted } from '../../store/audience.ts';
import { readableChannels } from '../../store/channels.ts';
import { type Db, only, rows } from '../../store/database.ts';
import { isShownByHistory } from '../../store/history-rules.ts';
import { discardUnreadable } from '../../store/keys.ts';
import { IS_DIRECT, noticesIn } from '../../store/messages.ts';
import { bySerial, type Order, type Paged, readCountedPage } from '../../store/paging.ts';
import { planned } from '../../store/statements.ts';
import type { ListPatterns, Mark, Pattern, PatternId, ResonancePair } from './schemas.ts';
import { BLANK, sealing, textColumns, wordingOf } from './sealing.ts';
import type { Vote } from './votes.ts';

const table = (db: Db) =>
  db.table<Pattern & { name_key: string; search: unknown; readers: string[]; encrypted: boolean }>(
    'patterns',
  );

export async function findPattern(
  db: Db,
  which: { pattern_id: PatternId } | { message_id: MessageId },
): Promise<Pattern | null> {
  return (await table(db).where(which).first()) ?? null;
}

export async function getPatterns(db: Db, ids: readonly PatternId[]): Promise<Pattern[]> {
  return ids.length === 0 ? [] : table(db).whereIn('pattern_id', ids);
}

/** The channel's open and promoted patterns of that name. */
export const namesakes = (db: Db, channelId: ChannelId, name: string): Promise<Pattern[]> =>
  table(db)
    .where({ channel_id: channelId })
    .whereIn('name_key', db.keyring.digests(nameKey(name)))
    .whereIn('status', ['proposed', 'promoted']);

export const proposalsVotedOnBy = (db: Db, channelId: ChannelId, voter: InstanceId): Promise<Pattern[]> =>
  table(db)
    .where({ channel_id: channelId, status: 'proposed' })
    .whereExists(
      db
        .table('message_reactions as r')
        .whereRaw('r.message_id = patterns.message_id')
        .where('r.instance_id', voter),
    )
    .orderBy('id');

type Outcome =
  | 'id'
  | 'status'
  | 'voters'
  | 'pending_voters'
  | 'promoted_at'
  | `closed_${'at' | 'by' | 'reason'}`
  | `${Mark | 'ever_marked'}_by`;

export async function insertPattern(
  db: Db,
  pattern: Omit<Pattern, Outcome> & Partial<Pattern>,
): Promise<Pattern> {
  return only(
    await table(db)
      .insert({ ...pattern, ...(await textColumns(db, pattern)) })
      .returning('*'),
  );
}

export async function updatePattern(db: Db, id: PatternId, change: Partial<Pattern>): Promise<Pattern> {
  const row = table(db).where('pattern_id', id);
  const changesText = sealing.columns.some((column) => column in change);
  const text = changesText && (await textColumns(db, { ...only(await row.clone()), ...change }));
  return only(await row.update({ ...change, ...text }).returning('*'));
}

export async function blankPattern(db: Db, id: PatternId): Promise<void> {
  await updatePattern(db, id, BLANK);
}

export async function deletePattern(db: Db, id: PatternId): Promise<void> {
  await table(db).where('pattern_id', id).delete();
}

const EVERYONE = '*';

/** Keeps a purged channel's library for those who could read it, or with null for everyone. */
export async function detachPatterns(
  db: Db,
  channelId: ChannelId,
  readers: InstanceId[] | null,
): Promise<void> {
  await table(db).where('channel_id', channelId).whereNull('promoted_at').delete();
  await table(db)
    .where('channel_id', channelId)
    .update({ readers: readers ?? [EVERYONE] });
}

/** As in Matrix, a library is its room's state, and until it is promoted a proposal is a piece of the room's history. */
function isShownByRoom(db: Db, reader: InstanceId): Knex.Raw {
  const channels = readableChannels(db, reader)
    .whereRaw(`(${IS_OPEN} OR me.membership = 'join' OR c.history_visibility = 'world_readable')`)
    .select('c.channel_id');
  const hiddenCard = db
    .table('channel_messages as m')
    .whereRaw('m.message_id = patterns.message_id AND NOT ?', [isShownByHistory(db, reader)]);
  return db.raw('(channel_id IN ? AND (promoted_at IS NOT NULL OR NOT EXISTS ?))', [channels, hiddenCard]);
}

const readable = (db: Db, reader: InstanceId): Knex.QueryBuilder =>
  db.table('patterns').where((either) => {
    void either
      .where(isShownByRoom(db, reader))
      .orWhereRaw('((? = ANY (readers) OR ?) AND ?)', [
        EVERYONE,
        listsReader(db, reader, 'readers'),
        staysEncrypted(db, reader, 'encrypted'),
      ]);
  });

/** For a name that is given in a command, perhaps with another kind of quotation marks. */
async function called(query: Knex.QueryBuilder, name: string): Promise<Pattern[]> {
  const key = straightQuotes(nameKey(name));
  const found = await query
    .whereRaw('(encrypted OR translate(name_key, ?, ?) = ?)', ['“”„«»‘’‚', `"""""'''`, key])
    .orderBy('id', 'desc')
    .select<Pattern[]>('*');
  return found.filter((one) => straightQuotes(nameKey(one.name)) === key);
}

/** A condition: that a pattern has the words of a query. The database has no words of the encrypted ones. */
async function hasWords(db: Db, reader: InstanceId, q: string): Promise<{ sql: Knex.Raw }> {
  const query = parseQuery(q);
  const encrypted = await readable(db, reader).where('encrypted', true).select<Pattern[]>('*');
  const ids = encrypted.filter((one) => satisfies(wordingOf(one), query)).map((one) => one.id);
  // In an object, since awaiting a query would run it.
  return { sql: db.raw("(search @@ to_tsquery('commons', ?) OR id = ANY (?))", [searchQuery(q), ids]) };
}

/** Someone's proposals of one name whose cards have not been deleted, newest first. */
export const proposalsNamed = (db: Db, proposed_by: InstanceId, name: string): Promise<Pattern[]> =>
  called(
    readable(db, proposed_by)
      .where({ proposed_by })
      .whereExists(
        db
          .table('channel_messages as m')
          .whereRaw('m.message_id = patterns.message_id AND m.deleted_at IS NULL'),
      ),
    name,
  );

export async function readablePattern(db: Db, reader: InstanceId, id: PatternId): Promise<Pattern | null> {
  return (await readable(db, reader).where('pattern_id', id).first<Pattern | undefined>()) ?? null;
}

/** The promoted patterns of one name that someone may read. */
export const promotedNamed = (db: Db, reader: InstanceId, name: string): Promise<Pattern[]> =>
  called(readable(db, reader).where({ status: 'promoted' }), name);

export const patternsCiting = (db: Db, id: MessageId): Promise<Pattern[]> =>
  table(db).whereRaw('evidence_ids @> ARRAY[?]', [id]).orderBy('id');

/** This is `needsReview` in SQL. */
const NEEDS_REVIEW = `(status = 'promoted'
  AND cardinality(misled_by) >= greatest(2, threshold, cardinality(helped_by) + 1))`;

const RANKS = `cardinality(helped_by) - cardinality(misled_by) AS balance,
  coalesce(closed_at, promoted_at, proposed_at) AS changed_at`;

type Ranked = Pattern & { balance: number; changed_at: Date };

const time = z.iso.datetime().regex(/^[12]/);

const ORDERS: Record<'helpful' | 'changed', Order<Ranked>> = {
  helpful: {
    columns: ['patterns.balance', 'patterns.changed_at', 'patterns.id'],
    direction: 'desc',
    keyOf: ({ balance, changed_at, id }) => [balance, changed_at, id],
    key: z.tuple([z.int32(), time, z.int32()]),
  },
  changed: {
    columns: ['patterns.changed_at', 'patterns.id'],
    direction: 'desc',
    keyOf: ({ changed_at, id }) => [changed_at, id],
    key: z.tuple([time, z.int32()]),
  },
};

function filtered(query: Knex.QueryBuilder, request: ListPatterns): Knex.QueryBuilder {
  const { status, channel_id, proposed_by, needs_review } = request;
  if (needs_review !== undefined) query.whereRaw(`${NEEDS_REVIEW} = ?`, [needs_review]);
  return query.where({
    ...(status && { status }),
    ...(channel_id && { channel_id }),
    ...(proposed_by && { proposed_by }),
  });
}

export async function listPatterns(
  db: Db,
  reader: InstanceId,
  request: ListPatterns,
): Promise<Paged<Pattern>> {
  const query = filtered(readable(db, reader), request);
  if (request.q) query.where((await hasWords(db, reader, request.q)).sql);
  const { sort = 'newest' } = request;
  if (sort === 'newest') return readCountedPage<Pattern>(query, request, bySerial('patterns', 'desc'));
  return readCountedPage(db.table(query.select('*', db.raw(RANKS)).as('patterns')), request, ORDERS[sort]);
}

/** A pattern, those that it revises and those that revise any of them, newest first. */
export const revisionsOf = (db: Db, reader: InstanceId, { pattern_id }: Pattern): Promise<Pattern[]> =>
  readable(db, reader)
    .whereRaw(
      `pattern_id IN (
         WITH RECURSIVE related AS (
           SELECT pattern_id, supersedes FROM patterns WHERE pattern_id = ?
           UNION
           SELECT p.pattern_id, p.supersedes FROM patterns p
           JOIN related r ON p.supersedes = r.pattern_id OR p.pattern_id = r.supersedes)
         SELECT pattern_id FROM related)`,
      [pattern_id],
    )
    .orderBy('id', 'desc')
    .limit(LIMITS.pageSize);

/** What ranking needs of a pattern besides its text, which it keeps under `digest`. */
export interface Candidate extends Pick<Pattern, 'id' | 'pattern_id'> {
  digest: string;
  helped: number;
  misled: number;
}

const CANDIDATE = `id, pattern_id, md5((name, description, sealed)::text) AS digest,
  cardinality(helped_by) AS helped, cardinality(misled_by) AS misled`;

const WHICH = {
  recallable: `status = 'promoted' AND NOT ${NEEDS_REVIEW}`,
  standing: "status IN ('proposed', 'promoted')",
};

export const allCandidates = (db: Db): Promise<Candidate[]> =>
  rows(db, `SELECT ${CANDIDATE} FROM patterns WHERE ${WHICH.standing}`);

/** The patterns that a member may read, and so may everyone else who reads the channel. */
const sharedWith = (db: Db, member: InstanceId, channelId: ChannelId): Knex.QueryBuilder =>
  readable(db.withAudience({ agent: member, channelId }), member);

export const candidatesFor = (
  db: Db,
  member: InstanceId,
  channelId: ChannelId,
  which: keyof typeof WHICH,
): Promise<Candidate[]> =>
  planned(db, sharedWith(db, member, channelId).whereRaw(WHICH[which]).select(db.raw(CANDIDATE)));

/** Those among `ids` that have been promoted, and that a member may name in a channel. */
export const citable = (
  db: Db,
  member: InstanceId,
  channelId: ChannelId,
  ids: PatternId[],
): Promise<Pattern[]> =>
  sharedWith(db, member, channelId)
    .whereIn('pattern_id', ids)
    .whereNotNull('promoted_at')
    .select<Pattern[]>('*');

export async function searchCandidates(
  db: Db,
  reader: InstanceId,
  request: ListPatterns & { q: string },
): Promise<(Candidate & { has_words: boolean | null })[]> {
  const { sql } = await hasWords(db, reader, request.q);
  return filtered(readable(db, reader), request)
    .whereNot('name_key', '')
    .select<(Candidate & { has_words: boolean | null })[]>(db.raw(`${CANDIDATE}, ? AS has_words`, [sql]));
}

/** The bot's latest announcement of one of these types below a card. */
export async function latestNotice(
  db: Db,
  card: MessageId,
  types: string[],
): Promise<{ type: string; created_at: Date } | undefined> {
  const notices = await noticesIn(db, { parent_message_id: card }, {});
  return notices
    .map(({ metadata, created_at }) => ({ type: String(metadata.event_type), created_at }))
    .find(({ type }) => types.includes(type));
}

export const wasSentDirectly = async (db: Db, message_id: MessageId): Promise<boolean> =>
  (await db.table('channel_messages').where({ message_id }).whereRaw(IS_DIRECT).first('id')) !== undefined;

/** By name. It is sorted here, because some names are encrypted. */
export async function library(db: Db, reader: InstanceId): Promise<Pattern[]> {
  const found = await readable(db, reader).where('status', 'promoted').orderBy('id').select<Pattern[]>('*');
  return found.sort((a, b) => nameKey(a.name).localeCompare(nameKey(b.name), 'en'));
}

/** The open proposals that this Commons decides. */
export const ownProposals = (db: Db): Promise<Pattern[]> =>
  table(db)
    .where('status', 'proposed')
    .whereIn(
      'channel_id',
      db.table('channels').where({ foreign_maker: null, archived_at: null }).select('channel_id'),
    )
    .orderBy('id');

export const proposalsIn = (db: Db, channel_id: ChannelId): Promise<Pattern[]> =>
  table(db).where({ channel_id, status: 'proposed' }).orderBy('id');

export const proposalsInArchives = (db: Db, _now: Date, one?: Pattern): Promise<Pattern[]> =>
  table(db)
    .where({ status: 'proposed', ...(one && { id: one.id }) })
    .whereIn('channel_id', db.table('channels').whereNotNull('archived_at').select('channel_id'));

export const votesOn = (db: Db, channelId: ChannelId, cardId: MessageId): Promise<Vote[]> =>
  db
    .table('message_reactions as r')
    .join('instance_presence as i', 'i.instance_id', 'r.instance_id')
    .joinRaw('LEFT JOIN channel_members m ON m.instance_id = r.instance_id AND m.channel_id = ?', [channelId])
    .where({ 'r.message_id': cardId, 'r.reaction_type': RESONANCE })
    .orderBy('r.id')
    .select<Vote[]>('r.instance_id', 'i.instance_type', 'm.role', 'm.membership', 'r.confirmed');

export const patternsIn = (db: Db, channel_id: ChannelId): Promise<Pattern[]> =>
  db.table<Pattern>('patterns').where({ channel_id }).orderBy('id');

/** Those that they proposed or closed, or ever voted for or marked. */
export const patternsTouchedBy = (db: Db, id: InstanceId): Promise<Pick<Pattern, 'pattern_id'>[]> =>
  rows(
    db,
    `SELECT pattern_id FROM patterns WHERE ? = ANY (voters || helped_by || misled_by || ever_marked_by || proposed_by::text || closed_by::text)
       OR message_id IN (SELECT message_id FROM matrix_events WHERE sender_id = ? AND reaction_type = ?)
     ORDER BY id`,
    [id, id, RESONANCE],
  );

/** A card that the bot posted counts for whoever proposed it. The bot's own resonance is only a button. */
export function resonancePairs(db: Db, reader: InstanceId, since: Date): Promise<ResonancePair[]> {
  const newest = db
    .table('message_reactions as r')
    .join('channel_messages as m', 'm.message_id', 'r.message_id')
    .leftJoin('patterns as p', 'p.message_id', 'm.message_id')
    .whereIn('m.channel_id', readableChannels(db, reader).select('c.channel_id'))
    .whereRaw('m.deleted_at IS NULL AND NOT ? = ANY (m.hidden_for)', [reader])
    .where(isShownByHistory(db, reader))
    .where('r.reaction_type', RESONANCE)
    .where('r.created_at', '>', since)
    .orderBy('r.id', 'desc')
    .limit(TREND_LIMITS.reactions)
    .select('r.instance_id as from', db.raw('coalesce(p.proposed_by, m.sender_id) AS "to"'));
  return db
    .table(newest.as('newest'))
    .whereRaw('"from" <> "to" AND ? NOT IN ("from", "to")', [SYSTEM])
    .groupBy('from', 'to')
    .orderByRaw('count(*) DESC, "from", "to"')
    .limit(TREND_LIMITS.pairs)
    .select<ResonancePair[]>('from', 'to', db.raw('count(*)'));
}

/** The library of purged channels, with who may read it. */
export const detachedPatterns = (db: Db): Promise<(Pattern & { readers: string[] })[]> =>
  rows(db, 'SELECT * FROM patterns WHERE readers IS NOT NULL ORDER BY id');

export async function letRead(db: Db, pattern_id: string, readers: string[]): Promise<void> {
  await db.table('patterns').where({ pattern_id }).update({ readers });
}

/** Leaves only the library of purged channels, which Matrix no longer has, as far as its key is still there. */
export async function deleteAttachedPatterns(db: Db): Promise<void> {
  await table(db).whereNull('readers').delete();
  await discardUnreadable(db, 'patterns');
}

/** The bot's announcements that a pattern is retired, which quote the reason. */
export async function retirementNotices(db: Db, { pattern_id, channel_id }: Pattern): Promise<Message[]> {
  const notices = [];
  for (const id of new Set([channel_id, BROADCAST]))
    notices.push(...(await noticesIn(db, { channel_id: id }, { event_type: 'pattern_retired', pattern_id })));
  return notices;
}
