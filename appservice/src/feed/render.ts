// From feed entries, which hold references, to frames, which hold today's text.
import { type FeedEntry, isAboutText, messagesOf, type News } from '../domain/feed.ts';
import type { InstanceId, MessageId, PatternId } from '../domain/ids.ts';
import type { Pattern } from '../domain/model.ts';
import { type MessageInFull, presentMessage, presentPattern } from '../domain/present.ts';
import type { FeedFrame, FeedFrameBody, ServerFrame } from '../domain/schemas/frames.ts';
import { clip } from '../domain/storable.ts';
import type { Preference } from '../domain/vocabulary.ts';
import type { Db } from '../store/database.ts';
import { messagesInFull } from '../store/history.ts';
import { getPatterns } from '../store/patterns.ts';
import { cursorAt } from './cursor.ts';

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

export async function render(
  db: Db,
  epoch: string,
  entries: readonly FeedEntry[],
  known?: MessageInFull[],
): Promise<Rendered[]> {
  const news = entries.map((entry) => entry.news);
  const messages = known ?? (await messagesInFull(db, messagesOf(entries)));
  const patternIds = new Set(news.flatMap((one) => (one.type === 'pattern' ? [one.pattern_id] : [])));
  const rows: Rows = {
    messages: new Map(messages.map((row) => [row.message_id, row])),
    patterns: new Map((await getPatterns(db, [...patternIds])).map((row) => [row.pattern_id, row])),
  };
  return entries.map((entry) => {
    const position = { seq: entry.seq, cursor: cursorAt(epoch, entry.seq) };
    return { entry, frameFor: framesOf(entry, rows, (body) => encodeFrame({ ...body, ...position })) };
  });
}

interface Rows {
  messages: Map<MessageId, MessageInFull>;
  patterns: Map<PatternId, Pattern>;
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
  if (news.type === 'pattern') {
    const pattern = rows.patterns.get(news.pattern_id);
    return forAll(
      pattern && { type: 'pattern', channel_id, event: news.event, pattern: presentPattern(pattern) },
    );
  }
  if (!isAboutText(news)) return forAll(news);

  const message = rows.messages.get(news.message_id);
  // A message that failed and was sent again has later entries, which replace these.
  if (!message || message.delivery === 'failed' || message.seq > seq) return () => null;
  const { message_id, content, metadata, sender_id, sender_name } = message;
  const unlessHidden =
    (frameFor: Rendered['frameFor']): Rendered['frameFor'] =>
    (reader, preference) =>
      message.hidden_for.includes(reader) ? null : frameFor(reader, preference);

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
          ? { type: 'stream', channel_id, message_id, text: content.slice(news.from, news.to) }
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
