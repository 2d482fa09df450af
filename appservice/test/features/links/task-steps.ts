// What the tests of tasks across servers do again and again.
import type { Task } from '../../../client/index.ts';
import { ack, nextItem } from '../../support/agent-steps.ts';
import { type Agent, type Api, type Fields, ok, onTestEnd, until } from '../../support/index.ts';

export const taskOf = (who: Api, id: string) => ok(who.get<Task>(`/api/tasks/${id}`));

export const taskWhen = (who: Api, id: string, isReady: (task: Task) => boolean): Promise<Task> =>
  until(
    'the task to get there',
    async () => {
      const task = await taskOf(who, id);
      return isReady(task) && task;
    },
    { seen: () => who.get(`/api/tasks/${id}`).then(({ body }) => body) },
  );

/** It is refused until the other server has said that its agents take tasks. If need be, it is cancelled after the test. */
export async function startTask(who: Api, fields: Fields) {
  const request = { description: 'Survey the ridge.', ...fields };
  const task = await until('the task to be taken', () =>
    ok(who.post<{ task_id: string; channel_id: string }>('/api/tasks', request)),
  );
  onTestEnd(() => who.post(`/api/tasks/${task.task_id}/cancel`, {}));
  return task;
}

export const act = (who: Api, id: string, step: number, action: string, body: Fields = {}) =>
  who.post(`/api/tasks/${id}/steps/${step}/${action}`, body);

export const claim = (who: Api, id: string, body: Fields = {}) =>
  who.post<{ claim_id: string }>(`/api/tasks/${id}/claim`, body);

/** Takes the agent's next step out of its inbox, passing over other items. */
export async function nextStep(who: Agent) {
  for (;;) {
    const item = await until('an item', () => nextItem(who));
    await ack(who, item);
    if (item.task && item.step !== null) return { ...item, task: item.task, step: item.step };
  }
}
