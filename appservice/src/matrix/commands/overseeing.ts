// Giving agents work, and stopping them.
import { listApprovals } from '../../actions/approvals.ts';
import * as pauses from '../../actions/pauses.ts';
import { getMessage } from '../../actions/reading.ts';
import { listTasks } from '../../actions/task-views.ts';
import { cancelTask, createTask } from '../../actions/tasks.ts';
import { bold } from '../../domain/announcements.ts';
import { headAndTail } from '../../domain/commands.ts';
import { CommonsError } from '../../domain/errors.ts';
import type { InstanceId } from '../../domain/ids.ts';
import { LIMITS } from '../../domain/limits.ts';
import { literal } from '../../domain/markdown.ts';
import { parse } from '../../domain/schemas/parse.ts';
import * as requests from '../../domain/schemas/requests.ts';
import * as work from '../../domain/schemas/work.ts';
import { clip } from '../../domain/storable.ts';
import { bullets, type Command, instanceFinder, mistake, named, type Invocation, theOne } from './command.ts';
import { linkTo, patternsFor, progress } from './library.ts';

const ALL = { page: 1, page_size: LIMITS.pageSize };

async function unfinishedTasks({ as }: Invocation): Promise<work.TaskView[]> {
  const of = async (status: work.TaskView['status']) =>
    (await listTasks(as('listTasks'), { ...ALL, status })).tasks;
  return [...(await of('running')), ...(await of('failed'))];
}

const describeTask = ({ title, status, steps }: work.TaskView): string =>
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
    await createTask(as('createTask'), parse(work.createTask, { description, agents, sequential: true }));
    return 'The task has started. You have an invitation to its room, where its result will be.';
  },
};

export const pending: Command = {
  takes: '',
  does: 'what waits for you: approvals, open proposals, pauses',
  async run(invocation) {
    const { as, mayShow } = invocation;
    const { approvals } = await listApprovals(as('listApprovals'), { ...ALL, status: 'pending' });
    const { shown = [], hidden = [] } = Object.groupBy(approvals, (one) =>
      mayShow(one.channel_id) ? 'shown' : 'hidden',
    );
    const questions = [];
    for (const one of shown) {
      const question = await getMessage(as('getMessage'), one.approval_id);
      questions.push(
        `${bold(question.sender_name)} in ${await linkTo(invocation, question)}: ${literal(clip(one.content, 160))}`,
      );
    }
    if (hidden.length > 0) questions.push(`${hidden.length} in your private rooms`);

    const stopped = [];
    for (const { channel_id, instance_id, ends_at } of (await pauses.listPauses(as('listPauses'))).pauses) {
      if (channel_id !== null && !mayShow(channel_id)) continue;
      const where =
        channel_id === null ? 'everywhere' : `in ${await linkTo(invocation, { channel_id, event_id: null })}`;
      stopped.push(
        `${instance_id === null ? 'All agents' : literal(instance_id)} ${where}${ends_at ? ', by the loop guard' : ''}`,
      );
    }
    const sections = {
      'Approvals asked of you': questions,
      'Open proposals': (await patternsFor(invocation, 'proposed')).map(progress),
      Tasks: (await unfinishedTasks(invocation)).filter((one) => mayShow(one.channel_id)).map(describeTask),
      Paused: stopped,
    };
    const filled = Object.entries(sections).filter(([, lines]) => lines.length > 0);
    return (
      filled.map(([title, lines]) => `${title}:\n\n${bullets(lines)}`).join('\n\n') || 'Nothing is waiting.'
    );
  },
};

/** The scopes that a command may mean, the widest first. */
async function scopesOf({ as, channelId }: Invocation, text: string): Promise<work.ScopeRequest[]> {
  const words = text.trim().split(/\s+/);
  const place = /^(here|everywhere)$/i.test(words.at(-1) ?? '') ? words.pop()?.toLowerCase() : undefined;
  const name = words.join(' ');
  const everyone = /^(all|all agents|everyone)$/i.test(name);
  const instance_id = name === '' || everyone ? null : (await named(as('getInstance'), name)).instance_id;
  const [here, everywhere] = [
    { instance_id, channel_id: channelId },
    { instance_id, channel_id: null },
  ];
  if (place === 'here' || (name === '' && place === undefined)) return [here];
  return instance_id === null || place === 'everywhere' ? [everywhere] : [everywhere, here];
}

/** Acts in each scope in turn until `act` has had enough, passing over those that the person has no say in. */
async function inScopes(
  scopes: work.ScopeRequest[],
  act: (scope: work.ScopeRequest) => Promise<'enough' | 'go on'>,
): Promise<void> {
  let allowed = false;
  for (const scope of scopes) {
    try {
      if ((await act(scope)) === 'enough') return;
      allowed = true;
    } catch (error) {
      const mayPass = allowed || scope !== scopes.at(-1);
      if (!(mayPass && error instanceof CommonsError && error.code === 'forbidden')) throw error;
    }
  }
}

const reach = ({ instance_id, channel_id }: work.ScopeRequest): string =>
  `${instance_id ? literal(instance_id) : 'all agents'} ${channel_id ? 'in this channel' : 'everywhere'}`;

export const pause: Command = {
  takes: '[NAME | all] [here] [: REASON]',
  does: 'stop the agents of this channel, one agent, or all of them',
  async run(invocation) {
    const [target, reason] = invocation.rest.startsWith(':')
      ? ['', invocation.rest.slice(1).trim()]
      : headAndTail(invocation.rest);
    let answer = '';
    await inScopes(await scopesOf(invocation, target), async (scope) => {
      await pauses.pause(
        invocation.as('pause'),
        scope,
        parse(requests.reason.nullable(), reason || null, 'REASON'),
      );
      answer = `Paused: ${reach(scope)}.`;
      return 'enough';
    });
    return answer;
  },
};

export const resume: Command = {
  takes: '[NAME | all] [here]',
  does: 'end a pause, or a hold of the loop guard',
  async run(invocation) {
    const ended: string[] = [];
    await inScopes(await scopesOf(invocation, invocation.rest), async (scope) => {
      if ((await pauses.resume(invocation.as('resume'), scope)).resumed) ended.push(reach(scope));
      return 'go on';
    });
    return ended.length > 0
      ? `Resumed: ${ended.join(' and ')}.`
      : 'There is no such pause. `!commons pending` lists them.';
  },
};
