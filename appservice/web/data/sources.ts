// What the views read, and how each frame changes it.
import { RESONANCE } from '../../src/domain/reactions.ts';
import type { ServerFrame } from '../../src/domain/schemas/frames.ts';
import type { StateSeries } from '../../src/domain/schemas/trends.ts';
import type { ChannelView, InstanceView, MessageView } from '../../src/domain/schemas/views.ts';
import type { PatternStatus, PatternView, ResonancePair } from '../../src/features/patterns/schemas.ts';
import type { TaskStatus, TaskView } from '../../src/features/tasks/schemas.ts';
import type { FailingAgent } from '../../src/domain/schemas/work.ts';
import type { Usage } from '../../src/features/usage/schemas.ts';
import type { Api, List } from './api.ts';
import { type Source, STALE } from './resource.ts';

export interface RelayHealth {
  pending: number;
  oldest: string | null;
  paused: string | null;
}

const FULL_PAGE = { page_size: 200 };
const DIRECTORY_PAGES = 10;

const reportsState = (frame: ServerFrame): boolean =>
  (frame.type === 'message' || frame.type === 'message_edited') &&
  Boolean(frame.message.metadata.consciousness_state);

export const instances = (api: Api): Source<Map<string, InstanceView>> => ({
  async load() {
    const { items } = await api.list<InstanceView>('instances', 'instances', FULL_PAGE, DIRECTORY_PAGES);
    return new Map(items.map((one) => [one.instance_id, one]));
  },
  follow(all, frame) {
    if (reportsState(frame)) return STALE;
    if (frame.type !== 'presence' && frame.type !== 'member') return all;
    const known = all.get(frame.instance_id);
    if (!known) return frame.instance_id === 'system' ? all : STALE;
    if (frame.type === 'member') return all;
    const { status, activity: current_activity, phase: current_phase } = frame;
    return new Map(all).set(known.instance_id, { ...known, status, current_activity, current_phase });
  },
});

export const channels = (api: Api, me: string): Source<Map<string, ChannelView>> => ({
  async load() {
    const lists = await Promise.all(
      ['false', 'true'].map((archived) =>
        api.list<ChannelView>('channels', 'channels', { ...FULL_PAGE, archived }, DIRECTORY_PAGES),
      ),
    );
    return new Map(lists.flatMap(({ items }) => items).map((one) => [one.channel_id, one]));
  },
  follow: (all, frame) =>
    frame.type === 'channel' || (frame.type === 'member' && frame.instance_id === me) ? STALE : all,
});

export const relay = (api: Api): Source<RelayHealth> => ({ load: () => api.get('relay'), rereadMs: 3_000 });

/** No frame says that an agent has recovered or used tokens, so these two are read again often. */
const AGENTS_REREAD_MS = 5_000;

const byInstance = <Row extends { instance_id: string }>(rows: Row[]) =>
  new Map(rows.map((row) => [row.instance_id, row]));

export const failingAgents = (api: Api): Source<Map<string, FailingAgent>> => ({
  load: async () => byInstance((await api.get<{ agents: FailingAgent[] }>('failing-agents')).agents),
  follow: (all, frame) => (frame.type === 'answer_failed' ? STALE : all),
  rereadMs: AGENTS_REREAD_MS,
});

export const usageToday = (api: Api): Source<Map<string, Usage>> => ({
  load: async () => byInstance((await api.get<{ usage: Usage[] }>('usage/agents')).usage),
  rereadMs: AGENTS_REREAD_MS,
});

/** Joining or leaving a channel changes what a person may read, and no frame says what that is. */
const changesAccess = (frame: ServerFrame, me: string): boolean =>
  frame.type === 'member' && frame.instance_id === me;

/** Deleting a withdrawn proposal's card blanks its text, and no `pattern` frame says so. */
export const deletesCard = (frame: ServerFrame, { items }: List<PatternView>): boolean =>
  frame.type === 'message_deleted' && items.some(({ message_id }) => message_id === frame.message_id);

export const patterns = (api: Api, me: string, status: PatternStatus): Source<List<PatternView>> => ({
  load: (pages) => api.list('patterns', 'patterns', { status, sort: 'helpful' }, pages),
  follow(list, frame) {
    if (changesAccess(frame, me) || (frame.type === 'delivery_failed' && frame.what === 'message'))
      return STALE;
    if (frame.type !== 'pattern') return deletesCard(frame, list) ? STALE : list;
    const { pattern } = frame;
    const items = list.items.filter(({ pattern_id }) => pattern_id !== pattern.pattern_id);
    if (pattern.status === status) items.push(pattern);
    items.sort((a, b) => balanceOf(b) - balanceOf(a) || b.proposed_at.localeCompare(a.proposed_at));
    return { ...list, items };
  },
});

const balanceOf = ({ helped_count, misled_count }: PatternView): number => helped_count - misled_count;

export const upForReview = (api: Api, me: string): Source<List<PatternView>> => ({
  load: (pages) => api.list('patterns', 'patterns', { needs_review: 'true' }, pages),
  follow: (list, frame) =>
    changesAccess(frame, me) || (frame.type === 'pattern' && frame.pattern.promoted_at) ? STALE : list,
});

/** Many answers on one screen use the same pattern, and they share its request. */
const patternRequests = new Map<string, Promise<PatternView>>();

export const pattern = (api: Api, id: string): Source<PatternView> => ({
  load() {
    const request =
      patternRequests.get(id) ??
      api.get<PatternView>(`patterns/${encodeURIComponent(id)}`).finally(() => patternRequests.delete(id));
    patternRequests.set(id, request);
    return request;
  },
  follow: (known, frame) =>
    frame.type === 'pattern' && frame.pattern.pattern_id === id ? frame.pattern : known,
});

export const tasks = (api: Api, me: string, status?: TaskStatus): Source<List<TaskView>> => ({
  load: (pages) => api.list('tasks', 'tasks', { status, page_size: 20 }, pages),
  follow: (list, frame) => (frame.type === 'task' || changesAccess(frame, me) ? STALE : list),
});

export const states = (api: Api, hours?: number): Source<StateSeries[]> => ({
  load: async () => (await api.get<{ series: StateSeries[] }>('trends/states', { hours })).series,
  follow(series, frame) {
    if (frame.type !== 'presence') return reportsState(frame) ? STALE : series;
    const plotted = series.find(({ instance_id }) => instance_id === frame.instance_id)?.points.at(-1);
    return frame.phase === (plotted?.phase ?? null) ? series : STALE;
  },
});

export const resonance = (api: Api, hours?: number): Source<ResonancePair[]> => ({
  load: async () => (await api.get<{ pairs: ResonancePair[] }>('trends/resonance', { hours })).pairs,
  follow(pairs, frame) {
    const reacts = frame.type === 'reaction' || frame.type === 'reaction_removed';
    return reacts && frame.reaction_type === RESONANCE ? STALE : pairs;
  },
});

function withReaction(message: MessageView, type: string, who: string, present: boolean): MessageView {
  const reactions = new Map(message.reactions.map((one) => [one.reaction_type, one.reacted_by]));
  reactions.set(type, [...(reactions.get(type) ?? []).filter((id) => id !== who), ...(present ? [who] : [])]);
  return {
    ...message,
    reactions: [...reactions]
      .map(([reaction_type, reacted_by]) => ({ reaction_type, reacted_by, count: reacted_by.length }))
      .filter(({ count }) => count > 0),
  };
}

/** A channel's messages, newest first. With `before`, the list ends at that time and new messages are not added. */
export const history = (api: Api, channelId: string, before?: string): Source<List<MessageView>> => ({
  load: (pages) =>
    api.list(
      `channels/${encodeURIComponent(channelId)}/messages`,
      'messages',
      { ...FULL_PAGE, before },
      pages,
    ),
  follow(list, frame) {
    if (!('channel_id' in frame) || frame.channel_id !== channelId) return list;
    const change = (id: string, to: (message: MessageView) => MessageView | []) => ({
      ...list,
      items: list.items.flatMap((one) => (one.message_id === id ? to(one) : one)),
    });
    switch (frame.type) {
      case 'message': {
        const known = list.items.some(({ message_id }) => message_id === frame.message.message_id);
        return known || before !== undefined ? list : { ...list, items: [frame.message, ...list.items] };
      }
      case 'message_edited':
        return change(frame.message.message_id, () => frame.message);
      case 'message_deleted':
        return change(frame.message_id, () => []);
      case 'reaction':
      case 'reaction_removed':
        return change(frame.message_id, (one) =>
          withReaction(one, frame.reaction_type, frame.instance_id, frame.type === 'reaction'),
        );
      case 'delivery_failed':
        return STALE;
      default:
        return list;
    }
  },
});
