// From feed entries, which hold references, to frames, which hold today's text.
import { CommonsError } from '../domain/errors.ts';
import { type FeedEntry, type FeedHead, isAboutText, messagesOf, type News } from '../domain/feed.ts';
import type { InstanceId, MessageId } from '../domain/ids.ts';
import { type MessageInFull, presentMessage } from '../domain/present.ts';
import type { FeedFrame, FeedFrameBody, ServerFrame } from '../domain/schemas/frames.ts';
import { clip } from '../domain/storable.ts';
import type { Trust } from '../domain/trust.ts';
import type { Preference } from '../domain/vocabulary.ts';
import type { Features } from '../feature.ts';
import type { Db } from '../store/database.ts';
import { messagesInFull } from '../store/history.ts';

const PREVIEW_LENGTH = 200;

/** A frame with its JSON, which is encoded once however many readers get it. */
export interface EncodedFrame<Frame = ServerFrame> {
  frame: Frame;
  bytes: Buffer;
}

export const encodeFrame = <Frame extends ServerFrame>(frame: Frame): EncodedFrame<Frame> => ({
  frame,
  bytes: Buffer.from(JSON.stringify(frame)),
});

export interface Rendered {
  entry: FeedEntry;
  /** For someone in the entry's audience. Null if there is nothing in it for them. */
  frameFor(reader: InstanceId, preference: Preference): EncodedFrame<FeedFrame> | null;
}

export interface FeedSource {
  db: Db;
  features: Features;
  trustOf: (id: InstanceId) => Trust;
}

export async function render(
  { db, features, trustOf }: FeedSource,
  epoch: string,
  entries: readonly FeedEntry[],
  known?: MessageInFull[],
): Promise<Rendered[]> {
  const messages = known ?? (await messagesInFull(db, messagesOf(entries)));
  const rows: Rows = {
    messages: new Map(messages.map((row) => [row.message_id, row])),
    ofFeatures: new Map(),
  };
  for (const feature of features)
    for (const [seq, frame] of (await feature.render?.(db, entries, trustOf)) ?? [])
      rows.ofFeatures.set(seq, frame);
  return entries.map((entry) => {
    const position = { seq: entry.seq, cursor: cursorAt(epoch, entry.seq) };
    return { entry, frameFor: framesOf(entry, rows, (body) => encodeFrame({ ...body, ...position })) };
  });
}

interface Rows {
  messages: Map<MessageId, MessageInFull>;
  /** The frames that features have made, by `seq`. */
  ofFeatures: Map<number, FeedFrameBody | null>;
}

function framesOf(
  { news, channel_id, seq }: FeedEntry,
  rows: Rows,
  wrap: (body: FeedFrameBody) => EncodedFrame<FeedFrame>,
): Rendered['frameFor'] {
  const forAll = (body: FeedFrameBody | undefined) => {
    const wrapped = body ? wrap(body) : null;
    return () => wrapped;
  };
  if (rows.ofFeatures.has(seq)) return forAll(rows.ofFeatures.get(seq) ?? undefined);
  // Any other news without text is stored as the frame that it is sent as.
  if (!isAboutText(news)) return forAll(news as FeedFrameBody);

  const message = rows.messages.get(news.message_id);
  // A message that failed and was sent again has later entries, which replace these.
  if (!message || message.delivery === 'failed' || message.seq > seq) return () => null;
  const { message_id, content, metadata, sender_id, sender_name } = message;
  const readers = message.readers && new Set(message.readers);
  const unlessHidden =
    (frameFor: Rendered['frameFor']): Rendered['frameFor'] =>
    (reader, preference) =>
      message.hidden_for.includes(reader) || readers?.has(reader) === false
        ? null
        : frameFor(reader, preference);

  if (news.type === 'notification') {
    const about = { channel_id, message_id, sender_id, sender_name, preview: clip(content, PREVIEW_LENGTH) };
    const made: Partial<Record<Reason, EncodedFrame<FeedFrame>>> = {};
    return unlessHidden((reader, preference) => {
      const reason = reader === sender_id ? null : reasonToNotify(news, reader, preference);
      return reason && (made[reason] ??= wrap({ type: 'notification', reason, ...about }));
    });
  }
  if (news.type === 'broadcast') {
    const category = typeof metadata.event_type === 'string' ? metadata.event_type : 'announcement';
    return forAll({ type: 'broadcast', channel_id, message_id, category, content, metadata });
  }
  // An edit has replaced the text that the pieces were cut from.
  const inPieces = message.edited_at === null;
  if (news.type === 'stream') {
    return unlessHidden(
      forAll(
        inPieces
          ? {
              type: 'stream',
              channel_id,
              message_id,
              text: content.slice(news.from, news.to),
              offset: news.from,
            }
          : undefined,
      ),
    );
  }
  const length = news.type === 'message' && inPieces ? news.length : undefined;
  const shown =
    length === undefined
      ? message
      : { ...message, content: content.slice(0, length), stream: 'open' as const };
  return unlessHidden(forAll({ type: news.type, channel_id, message: presentMessage(shown) }));
}

type Reason = Extract<FeedFrameBody, { type: 'notification' }>['reason'];

function reasonToNotify(
  news: Extract<News, { type: 'notification' }>,
  reader: InstanceId,
  preference: Preference,
): Reason | null {
  if (preference === 'none') return null;
  if (news.direct) return 'direct';
  if (news.mentioned.includes(reader)) return 'mention';
  if (news.replied_to === reader) return 'reply';
  return preference === 'all' && !news.mentioned_only ? 'message' : null;
}

export const cursorAt = (epoch: string, seq: number): string => `${epoch}-${seq}`;

const expired = (): CommonsError =>
  new CommonsError(
    'cursor_expired',
    'since: the feed no longer holds everything after that cursor. Connect without it, and read the history.',
  );

export function assertStillHeld(seq: number, head: FeedHead): void {
  if (seq < head.pruned_through || seq > head.seq) throw expired();
}

/** A bare `seq` is taken too, though it cannot tell that the feed has started over. */
export function seqOfCursor(cursor: string, head: FeedHead): number {
  const [, epoch = head.epoch, digits] = /^(?:(\w+)-)?(\d{1,15})$/.exec(cursor) ?? [];
  if (digits === undefined) {
    throw new CommonsError('invalid_request', "since: not a cursor. Pass a frame's `cursor` as you got it.");
  }
  if (epoch !== head.epoch) throw expired();
  assertStillHeld(Number(digits), head);
  return Number(digits);
}
