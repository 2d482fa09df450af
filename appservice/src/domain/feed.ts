import type { Declared } from './feature-types.ts';
import type { ChannelId, InstanceId, MessageId } from './ids.ts';
import type { MessageInFull } from './present.ts';
import type { PlainFrame } from './schemas/frames.ts';

/** What a feed entry says. Text is never stored here: it is read from its row on each delivery. */
export type News =
  | PlainFrame
  | { type: 'message_edited' | 'broadcast'; message_id: MessageId }
  /** A streamed message's `length` is that of its first piece, so that its pieces add up in a replay too. */
  | { type: 'message'; message_id: MessageId; length?: number }
  | { type: 'stream'; message_id: MessageId; from: number; to: number }
  | {
      type: 'notification';
      message_id: MessageId;
      direct: boolean;
      mentioned: InstanceId[];
      replied_to: InstanceId | null;
      /** An edit notifies only those whom it newly mentions. */
      mentioned_only: boolean;
    }
  | Declared<'news'>
  | Exclude<Declared<'frame'>, Pick<Declared<'news'>, 'type'>>;

export interface FeedEntry {
  seq: number;
  channel_id: ChannelId;
  audience: 'members' | 'instance' | 'everyone';
  /** Gets the entry whatever the audience, member or not. */
  instance_id: InstanceId | null;
  news: News;
}

export interface FeedHead {
  /** Changes when the feed starts over, so that an old cursor cannot pass for a new one. */
  epoch: string;
  seq: number;
  pruned_through: number;
}

type AboutText = Extract<
  News,
  { type: 'message' | 'message_edited' | 'stream' | 'broadcast' | 'notification' }
>;

export const isAboutText = (news: News): news is AboutText =>
  ['message', 'message_edited', 'stream', 'broadcast', 'notification'].includes(news.type);

export const messagesOf = (entries: readonly FeedEntry[]): MessageId[] => [
  ...new Set(entries.flatMap(({ news }) => (isAboutText(news) ? [news.message_id] : []))),
];

/** What a commit added to the feed, with its messages as they then stood. */
export interface Committed {
  entries: FeedEntry[];
  messages: MessageInFull[];
}
