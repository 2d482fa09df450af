import type { MessageView } from '../../../src/domain/schemas/views.ts';
import type { FailingAgent, PauseView } from '../../../src/domain/schemas/work.ts';
import type { Activity, SettingsView } from '../../../src/features/agents/schemas.ts';
import type { PeerView } from '../../../src/features/links/schemas.ts';
import type { Usage } from '../../../src/features/usage/schemas.ts';
import type { List } from '../../data/api.ts';
import { followMessages } from '../../data/messages.ts';
import { type Source, STALE } from '../../data/resource.ts';

/** No frame says that an agent has taken a question, recovered or used tokens, so these are read again often. */
export const OFTEN_MS = 5_000;

const byInstance = <Row extends { instance_id: string }>(rows: Row[]) =>
  new Map(rows.map((row) => [row.instance_id, row]));

export const pathOf = (id: string): string => `instances/${encodeURIComponent(id)}`;

export const isOperator: Source<boolean> = {
  key: 'is operator',
  load: async (api) => (await api.get<{ is_operator: boolean }>('me')).is_operator,
};

const SIGNS_OF_WORK = ['message', 'message_edited', 'message_deleted', 'typing', 'typing_stopped'].concat([
  'task',
  'approval',
  'answer_stopped',
  'answer_failed',
]);

export const activity: Source<Map<string, Activity>> = {
  key: 'activity',
  load: async (api) => byInstance((await api.get<{ agents: Activity[] }>('activity')).agents),
  follow: (all, frame) => (SIGNS_OF_WORK.includes(frame.type) ? STALE : all),
  rereadMs: OFTEN_MS,
};

export const pauses: Source<PauseView[]> = {
  key: 'pauses',
  load: async (api) => (await api.get<{ pauses: PauseView[] }>('pauses')).pauses,
  follow: (all, frame) => (frame.type === 'paused' || frame.type === 'resumed' ? STALE : all),
};

export const failingAgents: Source<Map<string, FailingAgent>> = {
  key: 'failing agents',
  load: async (api) => byInstance((await api.get<{ agents: FailingAgent[] }>('failing-agents')).agents),
  // A reason goes with the message that it was about.
  follow: (all, frame) => (frame.type === 'answer_failed' || frame.type === 'message_deleted' ? STALE : all),
  rereadMs: OFTEN_MS,
};

export const usageToday: Source<Map<string, Usage>> = {
  key: 'usage today',
  load: async (api) => byInstance((await api.get<{ usage: Usage[] }>('usage/agents')).usage),
  rereadMs: OFTEN_MS,
};

export const peers: Source<PeerView[]> = {
  key: 'peers',
  load: async (api) => (await api.get<{ peers: PeerView[] }>('peers')).peers,
  rereadMs: 3 * OFTEN_MS,
  isMomentary: true,
};

export const messagesOf = (id: string): Source<List<MessageView>> => ({
  key: `messages of ${id}`,
  load: (api, pages) => api.list(`${pathOf(id)}/messages`, 'messages', { page_size: 10 }, pages),
  follow(list, frame) {
    const isNew = frame.type === 'message' && frame.message.sender_id === id;
    const next = isNew ? STALE : followMessages(list, frame);
    // The page is filled up again after a deletion.
    return next !== STALE && next.items.length < list.items.length && list.more ? STALE : next;
  },
});

export const settingsOf = (id: string): Source<SettingsView> => ({
  key: `settings ${id}`,
  load: (api) => api.get(`${pathOf(id)}/settings`),
  rereadMs: OFTEN_MS,
});
