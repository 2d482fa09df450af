import { bold } from '../../domain/announcements.ts';
import { headAndTail } from '../../domain/commands.ts';
import type { InstanceId } from '../../domain/ids.ts';
import { literal } from '../../domain/markdown.ts';
import { parse } from '../../domain/schemas/parse.ts';
import {
  ALL,
  bullets,
  type Command,
  instanceFinder,
  type Invocation,
  mistake,
  theOne,
} from '../../matrix/commands/command.ts';
import { cancelTask, createTask } from './actions.ts';
import * as schemas from './schemas.ts';
import type { TaskView } from './schemas.ts';
import { listTasks } from './views.ts';

export async function unfinishedTasks({ as }: Invocation): Promise<TaskView[]> {
  const of = async (status: TaskView['status']) =>
    (await listTasks(as('listTasks'), { ...ALL, status })).tasks;
  return [...(await of('running')), ...(await of('failed'))];
}

export const describeTask = ({ title, status, steps }: TaskView): string =>
  `${bold(title)}: ${status}, ${steps.filter((step) => step.status === 'completed').length} of ${steps.length} steps done`;

/** Names may hold spaces, so a list is parted at commas first, and at spaces only where that finds nobody. */
async function agentsIn({ as }: Invocation, list: string): Promise<InstanceId[]> {
  const find = await instanceFinder(as('listInstances'));
  return list
    .split(/,|\sand\s/i)
    .map((part) => part.trim())
    .filter(Boolean)
    .flatMap((part) => (find(part).length > 0 ? [part] : part.split(/\s+/)))
    .map((name) => theOne(find(name), name).instance_id);
}

export const task: Command = {
  takes: '[AGENT, …: BRIEF | cancel]',
  does: "give agents a task, to work on in the order named; in a task's room, see or cancel it",
  async run(invocation) {
    const { as, rest, channelId } = invocation;
    if (rest === '' || rest.toLowerCase() === 'cancel') {
      const current = (await unfinishedTasks(invocation)).find((one) => one.channel_id === channelId);
      if (!current) throw mistake('This is not the room of an unfinished task.');
      if (rest === '')
        return `${describeTask(current)}\n\n${bullets(current.steps.map((step) => `${literal(step.title)}: ${step.status}`))}`;
      await cancelTask(as('cancelTask'), current.task_id, null);
      return '';
    }
    const [list, description] = headAndTail(rest);
    if (list === '' || description === '') throw mistake('A task needs agents and a brief.');
    const agents = await agentsIn(invocation, list);
    await createTask(as('createTask'), parse(schemas.createTask, { description, agents, sequential: true }));
    return 'The task has started. You have an invitation to its room, where its result will be.';
  },
};

/** The lines for `!commons pending`. */
export const pendingLines = async (invocation: Invocation): Promise<string[]> =>
  (await unfinishedTasks(invocation)).filter((one) => invocation.mayShow(one.channel_id)).map(describeTask);
