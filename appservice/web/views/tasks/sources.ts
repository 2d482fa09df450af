import type { TaskStatus, TaskView } from '../../../src/features/tasks/schemas.ts';
import type { ServerFrame } from '../../../src/domain/schemas/frames.ts';
import type { List } from '../../data/api.ts';
import { type Source, STALE } from '../../data/resource.ts';
import { changesText } from '../../data/sources.ts';
import { OFTEN_MS } from '../agents/sources.ts';

/** Progress and remarks are messages in the task's channel. */
const outdates = (frame: ServerFrame, shown: TaskView[]): boolean =>
  frame.type === 'task' ||
  changesText(frame) ||
  (frame.type === 'message' && shown.some(({ channel_id }) => channel_id === frame.channel_id));

// Whoever has started a task sees it without joining its channel, and then gets no frames of its messages.
export const tasks = (status?: TaskStatus): Source<List<TaskView>> => ({
  key: `tasks ${status ?? ''}`,
  load: (api, pages) => api.list('tasks', 'tasks', { status, page_size: 10 }, pages),
  follow: (list, frame) => (outdates(frame, list.items) ? STALE : list),
  rereadMs: OFTEN_MS,
});

export const pathOf = (id: string): string => `tasks/${encodeURIComponent(id)}`;

export const task = (id: string): Source<TaskView> => ({
  key: `task ${id}`,
  load: (api) => api.get(pathOf(id)),
  follow: (known, frame) => (outdates(frame, [known]) ? STALE : known),
  rereadMs: OFTEN_MS,
});
