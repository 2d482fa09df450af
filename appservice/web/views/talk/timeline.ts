// A stretch of a channel's history. It grows in both directions, and follows the feed.
import type { MessageView, Pagination } from '../../../src/domain/schemas/views.ts';
import type { Api } from '../../data/api.ts';
import { followMessages } from '../../data/messages.ts';
import type { Source } from '../../data/resource.ts';
import { FULL_PAGE } from '../../data/sources.ts';

const PAGE_SIZE = 50;

/** It holds every message between two times, and neither time is included. */
export interface Timeline {
  channelId: string;
  /** Oldest first. */
  items: MessageView[];
  /** Undefined if it reaches back to the channel's start. */
  after: number | undefined;
  /** Undefined if it reaches the present, so that new messages are added. */
  before: number | undefined;
}

export const timeOf = ({ created_at }: MessageView): number => Date.parse(created_at);
const iso = (time: number | undefined) => (time === undefined ? undefined : new Date(time).toISOString());
const pathOf = (channelId: string): string => `channels/${encodeURIComponent(channelId)}/messages`;

/**
 * Reads about a page beyond a time, nearest first. `bound` is the time at which it stopped, if there is more.
 * Messages can share a millisecond, so those of the last one are left for the next read.
 */
async function readBeyond(api: Api, channelId: string, range: { before?: number } | { after: number }) {
  const query =
    'after' in range ? { after: iso(range.after), order: 'oldest' } : { before: iso(range.before) };
  const read: MessageView[] = [];
  for (let cursor: string | undefined; ;) {
    const { messages, pagination } = await api.get<{ messages: MessageView[]; pagination: Pagination }>(
      pathOf(channelId),
      { ...query, page_size: PAGE_SIZE, cursor },
    );
    read.push(...messages);
    const last = read.at(-1);
    if (!last || pagination.next_cursor === null) return { items: read, bound: undefined };
    const items = read.filter(({ created_at }) => created_at !== last.created_at);
    if (items.length > 0) return { items, bound: timeOf(last) };
    cursor = pagination.next_cursor;
  }
}

export async function withEarlier(shown: Timeline, api: Api): Promise<Timeline> {
  if (shown.after === undefined) return shown;
  const { items, bound } = await readBeyond(api, shown.channelId, { before: shown.after + 1 });
  return { ...shown, items: [...items.reverse(), ...shown.items], after: bound };
}

export async function withLater(shown: Timeline, api: Api): Promise<Timeline> {
  if (shown.before === undefined) return shown;
  const { items, bound } = await readBeyond(api, shown.channelId, { after: shown.before - 1 });
  return { ...shown, items: [...shown.items, ...items], before: bound };
}

/** Lets go of the older half, so that a busy channel can stay open for days. */
export function withoutOlderHalf(shown: Timeline): Timeline {
  const middle = shown.items[shown.items.length >> 1];
  const items = shown.items.filter((one) => middle && timeOf(one) >= timeOf(middle));
  return middle ? { ...shown, items, after: timeOf(middle) - 1 } : shown;
}

/** It starts with the messages around a time, or else with the latest. Each visit has a timeline of its own. */
export const timeline = (channelId: string, around: number | undefined, visit: number): Source<Timeline> => ({
  key: `timeline ${channelId} ${visit}`,
  async load(api, _pages, shown) {
    if (shown) {
      const query = { ...FULL_PAGE, order: 'oldest', after: iso(shown.after), before: iso(shown.before) };
      return {
        ...shown,
        items: (await api.list<MessageView>(pathOf(channelId), 'messages', query, Infinity)).items,
      };
    }
    const [earlier, later] = await Promise.all([
      readBeyond(api, channelId, { before: around === undefined ? undefined : around + 1 }),
      around === undefined ? undefined : readBeyond(api, channelId, { after: around }),
    ]);
    const items = [...earlier.items.reverse(), ...(later?.items ?? [])];
    return { channelId, items, after: earlier.bound, before: later?.bound };
  },
  follow(shown, frame) {
    if (!('channel_id' in frame) || frame.channel_id !== channelId) return shown;
    if (frame.type !== 'message') return followMessages(shown, frame);
    const { items, after = -Infinity, before = Infinity } = shown;
    const time = timeOf(frame.message);
    const isKnown = items.some(({ message_id }) => message_id === frame.message.message_id);
    if (isKnown || time <= after || time >= before) return shown;
    // A message from Matrix can arrive after later ones.
    const at = items.findLastIndex((one) => timeOf(one) <= time) + 1;
    return { ...shown, items: items.toSpliced(at, 0, frame.message) };
  },
});
