// Which messages name which files in the media store. A row is released when its message or edit goes, and it is
// kept until no other row names the file, because it may be the one that shows whose file it is.
import { hash } from 'node:crypto';
import type { NamedFile } from '../domain/facts.ts';
import { type ChannelId, type EventId, type InstanceId, isVirtual, type MessageId } from '../domain/ids.ts';
import type { Message } from '../domain/model.ts';
import { type Db, rows } from './database.ts';
import { seal } from './sealing.ts';

export interface FileReference {
  id: number;
  mxc: string;
  /** One of these two is set until the row is released. */
  message_id: MessageId | null;
  revision_id: number | null;
  channel_id: ChannelId | null;
  /** Null if the message only shows the file. */
  attached_by: InstanceId | null;
  named_at: Date;
  /** An event that may name a thumbnail too, which was not recorded when its message was stored. */
  unread_event_id: EventId | null;
}

/** What names a file. With neither a message nor a revision, the row is released from the start. */
type Referrer = Pick<FileReference, 'channel_id' | 'named_at'> &
  Partial<Pick<FileReference, 'message_id' | 'revision_id' | 'unread_event_id'>>;

const RELEASED = 'message_id IS NULL AND revision_id IS NULL';
const BATCH = 500;

const table = (db: Db) => db.table<FileReference & { digest: string }>('message_files');

/** An address is enough to download a file, so it is encrypted at rest, and rows are found by its hash. */
const digestOf = (mxc: string): string => hash('sha256', mxc);

export async function recordFiles(
  db: Db,
  sender: InstanceId | null,
  referrer: Referrer,
  files: NamedFile[],
): Promise<void> {
  if (files.length === 0) return;
  await table(db).insert(
    files.map(({ mxc, attached }) =>
      seal(db, 'message_files', {
        ...referrer,
        mxc,
        digest: digestOf(mxc),
        attached_by: attached ? sender : null,
      }),
    ),
  );
}

/** Records the attachments of the messages that were stored before this table existed. */
export async function recordEarlierFiles(db: Db): Promise<void> {
  type Row = Pick<
    Message,
    'message_id' | 'channel_id' | 'sender_id' | 'created_at' | 'event_id' | 'attachment'
  >;
  for (let after: number | undefined = 0; after !== undefined;) {
    const found: (Row & { id: number })[] = await rows(
      db,
      `SELECT id, message_id, channel_id, sender_id, created_at, event_id, attachment, sealed FROM channel_messages m
       WHERE id > ? AND (attachment IS NOT NULL OR sealed IS NOT NULL)
         AND NOT EXISTS (SELECT FROM message_files WHERE message_id = m.message_id)
       ORDER BY id LIMIT ?`,
      [after, BATCH],
    );
    for (const { message_id, channel_id, sender_id, created_at, event_id, attachment } of found) {
      if (!attachment) continue;
      // Only Matrix clients upload thumbnails.
      const unread_event_id = isVirtual(sender_id) ? null : event_id;
      const referrer = { message_id, channel_id, named_at: created_at, unread_event_id };
      await recordFiles(db, sender_id, referrer, [{ mxc: attachment.mxc, attached: true }]);
    }
    after = found.at(-1)?.id;
  }
}

export const withUnreadEvents = (db: Db): Promise<FileReference[]> =>
  table(db).whereNotNull('unread_event_id').limit(BATCH);

/** Adds the other files that a row's event names. */
export async function recordEventFiles(db: Db, id: number, files: NamedFile[]): Promise<void> {
  const [row] = await table(db).where({ id }).update({ unread_event_id: null }).returning('*');
  if (!row) return;
  const { message_id, channel_id, named_at } = row;
  const others = files.filter(({ mxc }) => mxc !== row.mxc);
  await recordFiles(db, row.attached_by, { message_id, channel_id, named_at }, others);
}

/** For a message that leaves a tombstone. A deleted row releases its files through the foreign keys. */
export async function releaseFiles(db: Db, message_id: MessageId): Promise<void> {
  await table(db).where({ message_id }).update({ message_id: null });
}

/** Drops a channel's rows without releasing them, so that its files stay. */
export async function disownFiles(db: Db, channel_id: ChannelId): Promise<void> {
  await table(db).where({ channel_id }).delete();
}

export const referencesTo = (db: Db, mxc: string): Promise<FileReference[]> =>
  table(db).where('digest', digestOf(mxc));

export async function isNamed(db: Db, mxc: string): Promise<boolean> {
  return (
    (await table(db).where('digest', digestOf(mxc)).whereRaw(`NOT (${RELEASED})`).first('id')) !== undefined
  );
}

export async function deleteReferences(db: Db, references: FileReference[]): Promise<void> {
  await table(db)
    .whereIn(
      'id',
      references.map(({ id }) => id),
    )
    .delete();
}

/** The addresses of the files whose rows have all been released. */
export async function* unnamedFiles(db: Db): AsyncGenerator<string> {
  for (let after: string | undefined = ''; after !== undefined;) {
    const found: { digest: string; mxc: string }[] = await rows(
      db,
      `SELECT DISTINCT ON (digest) digest, mxc, sealed FROM message_files f WHERE ${RELEASED} AND digest > ?
         AND NOT EXISTS (SELECT FROM message_files WHERE digest = f.digest AND NOT (${RELEASED}))
       ORDER BY digest LIMIT ?`,
      [after, BATCH],
    );
    yield* found.map(({ mxc }) => mxc);
    after = found.at(-1)?.digest;
  }
}

/** Whether a file is to be deleted, or an event is to be read. */
export async function hasFileWork(db: Db): Promise<boolean> {
  const [row] = await rows<{ due: boolean }>(
    db,
    `SELECT EXISTS (SELECT FROM message_files WHERE unread_event_id IS NOT NULL) OR EXISTS (
       SELECT FROM message_files f WHERE ${RELEASED}
         AND NOT EXISTS (SELECT FROM message_files WHERE digest = f.digest AND NOT (${RELEASED}))) AS due`,
  );
  return row?.due === true;
}
