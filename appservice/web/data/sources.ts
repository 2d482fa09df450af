// What every view reads, and how each frame changes it. A view's own sources are in its folder.
import type { HealthProblem } from '../../src/domain/health.ts';
import { SYSTEM } from '../../src/domain/ids.ts';
import type { ServerFrame } from '../../src/domain/schemas/frames.ts';
import type { ChannelView, InstanceView } from '../../src/domain/schemas/views.ts';
import { type Source, STALE } from './resource.ts';

export interface RelayHealth {
  pending: number;
  oldest: string | null;
  paused: string | null;
}

export const FULL_PAGE = { page_size: 200 };
const DIRECTORY_PAGES = 10;

/** Whether a frame can outdate text that was taken from a message, such as a step's result. */
export const changesText = (frame: ServerFrame): boolean =>
  frame.type === 'message_deleted' || frame.type === 'message_edited' || frame.type === 'delivery_failed';

export const reportsState = (frame: ServerFrame): boolean =>
  (frame.type === 'message' || frame.type === 'message_edited') &&
  Boolean(frame.message.metadata.consciousness_state);

export const instances: Source<Map<string, InstanceView>> = {
  key: 'instances',
  async load(api) {
    const { items } = await api.list<InstanceView>('instances', 'instances', FULL_PAGE, DIRECTORY_PAGES);
    return new Map(items.map((one) => [one.instance_id, one]));
  },
  follow(all, frame) {
    if (reportsState(frame)) return STALE;
    if (frame.type !== 'presence' && frame.type !== 'member' && frame.type !== 'renamed') return all;
    const known = all.get(frame.instance_id);
    if (!known) return frame.instance_id === SYSTEM ? all : STALE;
    if (frame.type === 'member') return frame.membership === 'join' ? all : STALE;
    const change =
      frame.type === 'renamed'
        ? { instance_name: frame.instance_name }
        : {
            status: frame.status,
            current_activity: frame.activity,
            current_phase: frame.phase,
            ...(frame.status !== 'offline' && { last_seen: frame.timestamp }),
          };
    return new Map(all).set(known.instance_id, { ...known, ...change });
  },
};

export const instance = (id: string): Source<InstanceView> => ({
  key: `instance ${id}`,
  load: (api) => api.get(`instances/${encodeURIComponent(id)}`),
  follow: (known, frame) => (frame.type === 'renamed' && frame.instance_id === id ? STALE : known),
});

export const channels: Source<Map<string, ChannelView>> = {
  key: 'channels',
  async load(api) {
    const lists = await Promise.all(
      ['false', 'true'].map((archived) =>
        api.list<ChannelView>('channels', 'channels', { ...FULL_PAGE, archived }, DIRECTORY_PAGES),
      ),
    );
    return new Map(lists.flatMap(({ items }) => items).map((one) => [one.channel_id, one]));
  },
  follow(all, frame, me) {
    const changesUnread =
      frame.type === 'message' ||
      frame.type === 'message_deleted' ||
      frame.type === 'delivery_failed' ||
      (frame.type === 'read' && frame.instance_id === me);
    return changesUnread ? STALE : all;
  },
};

export const problems: Source<HealthProblem[]> = {
  key: 'problems',
  load: async (api) => (await api.get<{ problems: HealthProblem[] }>('health')).problems,
  rereadMs: 5_000,
  isMomentary: true,
};

export const relay: Source<RelayHealth> = {
  key: 'relay',
  load: (api) => api.get('relay'),
  rereadMs: 3_000,
  isMomentary: true,
};
