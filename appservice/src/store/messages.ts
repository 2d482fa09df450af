// Writing messages. Reading them for callers is in history.ts.
import type { NamedFile } from '../domain/facts.ts';
import { BROADCAST, type ChannelId, type InstanceId, type MessageId, SYSTEM } from '../domain/ids.ts';
import type { Message, MessageText } from '../domain/model.ts';
import type { Privacy } from '../domain/permissions.ts';
import { searchText } from '../domain/words.ts';
import { type Db, only, rows } from './database.ts';
import { forgetReasonsAbout } from './failures.ts';
import { recordFiles, releaseFiles } from './files.ts';
import { seal } from './sealing.ts';
import { cached, columnsOf, prepared, preparedRow, updateCache, write } from './statements.ts';

const COLUMNS =
  `id message_id channel_id sender_id sender_type content message_type parent_message_id thread_id stream metadata
  mentions attachment nonce seq delivery failure event_id hidden_for readers world_readable created_at edited_at
  deleted_at sealed`.split(/\s+/);

/** Every column but the search vector, of `channel_messages` as `m`. */
export const MESSAGE_COLUMNS = COLUMNS.map((column) => `m.${column}`);

/** For a row of `channel_messages`: that it was said in a direct conversation, or in a task that began in one. */
export const IS_DIRECT = '(search IS NULL AND NOT for_members)';

/** The bot has posted it for the instance that declared a transition. These are for a query on one table of messages. */
const IS_DECLARED = `sender_id = 'system' AND channel_id = '${BROADCAST}'
  AND jsonb_typeof(metadata #> '{reported,consciousness_state}') = 'object'`;
export const AUTHOR = `CASE WHEN ${IS_DECLARED} THEN metadata ->> 'instance_id' ELSE sender_id END`;
export const AUTHORS_METADATA = `CASE WHEN ${IS_DECLARED} THEN metadata -> 'reported' ELSE metadata END`;

const table = (db: Db) =>
  db.table<Message & { search: unknown; for_members: boolean; sealed: Buffer | null }>(
    'channel_messages as m',
  );

const BY_ID = `SELECT ${COLUMNS.join(', ')} FROM channel_messages WHERE message_id = $1`;

export const getMessage = (db: Db, id: MessageId): Promise<Message | null> => preparedRow(db, BY_ID, [id]);

/** In milliseconds, and 0 for an empty channel. */
export const latestTime = (db: Db, channelId: ChannelId): Promise<number> =>
  cached(db, `latest ${channelId}`, async () => {
    const sql = 'SELECT max(created_at) FROM channel_messages WHERE channel_id = $1';
    return only(await prepared<{ max: Date | null }>(db, sql, [channelId])).max?.getTime() ?? 0;
  });

function indexed({ content, metadata }: MessageText): string {
  const proposal = metadata.pattern_proposal;
  return searchText(proposal ? `${content} ${proposal.name} ${proposal.description}` : content);
}

export type NewMessage = Omit<Message, 'failure' | 'hidden_for' | 'created_at' | 'edited_at' | 'deleted_at'>;

/** With no `at`, the message is dated `now`, or just after the channel's latest if that is later. */
export async function insertMessage(
  db: Db,
  message: NewMessage,
  options: { at: Date | null; now: Date; privacy: Privacy; files?: NamedFile[] },
): Promise<Message> {
  const { at, now, privacy } = options;
  const searchable = privacy === 'plain';
  const created_at = at ?? new Date(Math.max(now.getTime(), (await latestTime(db, message.channel_id)) + 1));
  updateCache<number>(db, `latest ${message.channel_id}`, (latest) => Math.max(latest, created_at.getTime()));
  const row = searchable ? message : seal(db, 'channel_messages', message);
  const { columns, places, values } = columnsOf({ ...row, created_at, for_members: privacy === 'encrypted' });
  await write(
    db,
    `INSERT INTO channel_messages (${columns}, search) VALUES (${places}, to_tsvector('commons', $${values.length + 1}::text))`,
    [...values, searchable ? indexed(message) : null],
  );
  const { message_id, channel_id, sender_id, attachment } = message;
  const files = options.files ?? (attachment ? [{ mxc: attachment.mxc, attached: true }] : []);
  await recordFiles(db, sender_id, { message_id, channel_id, named_at: created_at }, files);
  return { ...message, created_at, failure: null, hidden_for: [], edited_at: null, deleted_at: null };
}

export async function updateMessage(
  db: Db,
  id: MessageId,
  change: Partial<Omit<Message, keyof MessageText | 'attachment'>>,
): Promise<void> {
  const { columns, places, values } = columnsOf(change);
  await write(
    db,
    `UPDATE channel_messages SET (${columns}) = ROW (${places}) WHERE message_id = $${values.length + 1}`,
    [...values, id],
  );
}

export async function rewriteMessage(
  db: Db,
  id: MessageId,
  text: MessageText,
  editedAt: Date | null,
): Promise<void> {
  // Asked first, so that private text is not even sent to the database. The channel may have been encrypted since.
  const [row] = await rows<Pick<Message, 'attachment'> & { is_private: boolean; for_members: boolean }>(
    db,
    `SELECT search IS NULL OR c.encrypted AS is_private, NOT ${IS_DIRECT} AS for_members, attachment, sealed
     FROM channel_messages JOIN channels c USING (channel_id) WHERE message_id = ? AND deleted_at IS NULL`,
    [id],
  );
  if (!row) return;
  const { attachment, for_members } = row;
  const columns = row.is_private
    ? seal(db, 'channel_messages', { ...text, attachment, search: null, for_members })
    : { ...text, search: db.raw("to_tsvector('commons', ?)", [indexed(text)]) };
  await table(db)
    .where('message_id', id)
    .update({ ...columns, edited_at: editedAt });
}

/** Leaves a tombstone without text, so that its replies keep their place and it cannot come back. */
export async function blankMessage(db: Db, id: MessageId, at: Date): Promise<void> {
  await table(db).where('message_id', id).update({
    content: '',
    metadata: {},
    mentions: [],
    attachment: null,
    search: null,
    sealed: null,
    deleted_at: at,
  });
  await releaseFiles(db, id);
  await forgetReasonsAbout(db, id);
}

/** Hides one message, or with no id all of them so far, from one side. Returns those newly hidden. */
export async function hideMessages(
  db: Db,
  channelId: ChannelId,
  reader: InstanceId,
  id: MessageId | null,
): Promise<MessageId[]> {
  const hidden = await rows<Pick<Message, 'message_id'>>(
    db,
    `UPDATE channel_messages SET hidden_for = hidden_for || ?::text
     WHERE channel_id = ? AND deleted_at IS NULL AND NOT ? = ANY (hidden_for) AND coalesce(message_id = ?, true)
     RETURNING message_id`,
    [reader, channelId, reader, id],
  );
  return hidden.map((row) => row.message_id);
}

/** The direct replies to a message, oldest first. */
export const repliesTo = (db: Db, id: MessageId): Promise<Message[]> =>
  live(db)
    .where('parent_message_id', id)
    .orderBy('created_at')
    .orderBy('seq')
    .select<Message[]>(MESSAGE_COLUMNS);

export const live = (db: Db) => table(db).whereNull('deleted_at');

/** The bot's messages with some metadata, newest first. The database cannot look into those that are encrypted. */
export async function noticesIn(
  db: Db,
  where: Partial<Pick<Message, 'channel_id' | 'parent_message_id'>>,
  metadata: Record<string, string>,
): Promise<Message[]> {
  const found = await live(db)
    .where({ ...where, sender_id: SYSTEM })
    .whereRaw('(sealed IS NOT NULL OR metadata @> ?)', [JSON.stringify(metadata)])
    .orderBy('seq', 'desc')
    .select<Message[]>(MESSAGE_COLUMNS);
  return found.filter((one) => Object.entries(metadata).every(([key, value]) => one.metadata[key] === value));
}

export async function latestMessage(db: Db, channelId: ChannelId): Promise<Message | null> {
  const query = live(db).where('channel_id', channelId).whereNot('delivery', 'failed').orderBy('seq', 'desc');
  return (await query.first<Message | undefined>(MESSAGE_COLUMNS)) ?? null;
}

export async function latestTransition(
  db: Db,
  channelId: ChannelId,
  of: InstanceId,
): Promise<Message | null> {
  const query = live(db)
    .where({ channel_id: channelId, sender_id: 'system' })
    .whereRaw('metadata @> ?', [JSON.stringify({ event_type: 'phase_transition', instance_id: of })])
    .orderBy('seq', 'desc');
  return (await query.first<Message | undefined>(MESSAGE_COLUMNS)) ?? null;
}

export const deliveredMessages = (
  db: Db,
  channelId: ChannelId,
): Promise<Pick<Message, 'message_id' | 'sender_id' | 'nonce'>[]> =>
  live(db)
    .where({ channel_id: channelId, delivery: 'delivered' })
    .orderBy('seq')
    .select('message_id', 'sender_id', 'nonce');
