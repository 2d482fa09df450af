// Writes all that can be carried to another server name, from one snapshot. The Commons may be running.
import type { MediaStore } from '../../actions/call.ts';
import { StartError } from '../../config/start-error.ts';
import { CommonsError } from '../../domain/errors.ts';
import { isVirtual, SYSTEM } from '../../domain/ids.ts';
import type { Channel } from '../../domain/model.ts';
import { isOpenToAll } from '../../domain/permissions.ts';
import { RESONANCE } from '../../domain/reactions.ts';
import type { StoredFile } from '../../domain/schemas/metadata.ts';
import type { Pattern } from '../../features/patterns/schemas.ts';
import { detachedPatterns, patternsIn } from '../../features/patterns/store.ts';
import { chosenTimezone, findSchedules } from '../../features/schedules/store.ts';
import { findWebhooks } from '../../features/webhooks/store.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import type { Db } from '../../store/database.ts';
import { messagesInFull } from '../../store/history.ts';
import { allMembers } from '../../store/members.ts';
import { getMessage } from '../../store/messages.ts';
import { revisionsOf } from '../../store/revisions.ts';
import type { Progress } from '../progress.ts';
import { allChannels } from '../recovery/store.ts';
import { writeExport } from './file.ts';
import { type Counts, type ExportRecord, record } from './records.ts';
import * as store from './store.ts';

/** A row with its type. The record's schema picks the fields. */
type Row = { type: ExportRecord['type'] } & Record<string, unknown>;

export interface Moved {
  counts: Counts;
  /** What is not carried, a line each. */
  leftBehind: string[];
}

const left = (what: string): Row => ({ type: 'left_behind', what });

async function* bytesOf(media: MediaStore, file: StoredFile): AsyncGenerator<Row, boolean> {
  try {
    for await (const chunk of (await media.download(file)).bytes as AsyncIterable<Buffer>)
      yield { type: 'bytes', data: chunk.toString('base64') };
    return true;
  } catch (error) {
    if (error instanceof CommonsError && error.code === 'not_found') return false;
    throw new StartError(
      `the homeserver did not give the file ${file.mxc}; check that it runs, or leave files out with --no-files`,
    );
  }
}

async function* patternRows(db: Db, patterns: Pattern[]): AsyncGenerator<Row> {
  for (const pattern of patterns) {
    const message = await getMessage(db, pattern.message_id);
    const card = message && !message.deleted_at && message.delivery !== 'failed' ? message : null;
    const evidence = await messagesInFull(db, pattern.evidence_ids);
    if (card || pattern.promoted_at) yield { type: 'pattern', ...pattern, card, evidence };
  }
}

async function* channelRows(db: Db, channel: Channel, media: MediaStore | null): AsyncGenerator<Row> {
  const { channel_id } = channel;
  const notBot = (id: string) => id !== SYSTEM;
  // A person's room becomes a room of the Commons. If that were public, every agent could read all of it.
  const closes = channel.is_public && !isOpenToAll(channel);
  if (closes)
    yield left(
      `the public join rule of ${channel_id}, a room that a person made, which arrives as a private channel`,
    );
  yield {
    type: 'channel',
    ...channel,
    ...(closes && { is_public: false }),
    // The history is posted again under one rule, which must not show to anyone what was once for members.
    ...(channel.history_visibility === 'world_readable' && { history_visibility: 'shared' }),
    members: (await allMembers(db, channel_id)).filter((member) => notBot(member.instance_id)),
    speakers: (await store.speakersIn(db, channel_id)).filter(notBot),
  };
  const patterns = await patternsIn(db, channel_id);
  const open = new Map(
    patterns.filter(({ status }) => status === 'proposed').map((one) => [one.message_id, one]),
  );
  let lostFiles = 0;
  for await (const message of store.messagesToCarry(db, channel_id)) {
    const { message_id, attachment } = message;
    const hasFile = attachment !== null && media !== null && (yield* bytesOf(media, attachment));
    if (attachment && !hasFile) lostFiles++;
    // A placeholder's vote would let its person vote twice, and would count in full wherever they were from.
    const reactions = message.reactions.filter(
      (one) => !open.has(message_id) || one.reaction_type !== RESONANCE || isVirtual(one.instance_id),
    );
    const lostVotes = message.reactions.length - reactions.length;
    if (lostVotes > 0)
      yield left(`people's votes on the open proposal ${String(open.get(message_id)?.name)}: ${lostVotes}`);
    yield { type: 'message', ...message, reactions, file: hasFile ? attachment : null };
    for (const revision of message.edited_at ? await revisionsOf(db, message_id) : [])
      yield { type: 'revision', ...revision, of: message };
  }
  if (lostFiles > 0) yield left(`files in ${channel_id}, though their messages are carried: ${lostFiles}`);
  yield* patternRows(db, patterns);
  for (const schedule of await findSchedules(db, { channel_id, status: 'active' }))
    yield { type: 'schedule', ...schedule };
}

async function* allRows(db: Db, media: MediaStore | null): AsyncGenerator<Row> {
  const webhooks = new Map((await findWebhooks(db, {})).map((one) => [one.webhook_id, one]));
  for (const instance of await store.instancesWithTokens(db)) {
    const { instance_id: id } = instance;
    yield {
      type: 'instance',
      ...instance,
      webhook: webhooks.get(id),
      ...(!isVirtual(id) && { token_hashes: [], timezone: await chosenTimezone(db, id) }),
    };
  }
  for await (const state of store.statesOfAgents(db)) yield { type: 'state', ...state };
  yield* patternRows(db, await detachedPatterns(db));
  for (const channel of await allChannels(db)) {
    if (channel.foreign_maker === null || channel.dm_pair) yield* channelRows(db, channel, media);
    else
      yield left(
        `the channel ${channel.channel_id}, which is another server's room ${String(channel.room_id)}`,
      );
  }
  for (const [what, count] of Object.entries(await store.countLocal(db)))
    if (count > 0) yield left(`${what}: ${count}`);
}

/** Without `media`, files are left out. */
export function exportTo(
  file: string,
  ledger: Ledger,
  media: MediaStore | null,
  progress: Progress,
): Promise<Moved> {
  const moved: Moved = { counts: {}, leftBehind: [] };
  async function* records(db: Db) {
    for await (const row of allRows(db, media)) {
      // Through the reader's schema, so that nothing is written that it would refuse.
      const one = record.parse(JSON.parse(JSON.stringify(row)));
      moved.counts[one.type] = (moved.counts[one.type] ?? 0) + 1;
      if (one.type === 'left_behind') moved.leftBehind.push(one.what);
      progress('Exporting messages', moved.counts.message ?? 0);
      yield one;
    }
  }
  return store.inSnapshot(ledger.db, async (db) => {
    await writeExport(file, ledger.names.server, records(db));
    return moved;
  });
}
