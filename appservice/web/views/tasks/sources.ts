import type { TaskStatus, TaskView } from '../../../src/features/tasks/schemas.ts';
import type { List } from '../../data/api.ts';
import { type Source, STALE } from '../../data/resource.ts';
import { changesText } from '../../data/sources.ts';

export const tasks = (status?: TaskStatus): Source<List<TaskView>> => ({
  key: `tasks ${status ?? ''}`,
  load: (api, pages) => api.list('tasks', 'tasks', { status, page_size: 20 }, pages),
  follow: (list, frame) => (frame.type === 'task' || changesText(frame) ? STALE : list),
});
