// Making a task's steps, and checking whom they are given to.
import { reachable } from '../../actions/access.ts';
import type { Call } from '../../actions/call.ts';
import { CommonsError } from '../../domain/errors.ts';
import { type InstanceId, isVirtual, SYSTEM } from '../../domain/ids.ts';
import { LIMITS } from '../../domain/limits.ts';
import type { Instance } from '../../domain/model.ts';
import { mayReach } from '../../domain/senders.ts';
import { clip } from '../../domain/storable.ts';
import { ensureInstance } from '../../ledger/lookups.ts';
import { admit } from '../../ledger/members.ts';
import { announce } from '../../ledger/messages.ts';
import type { Tx } from '../../ledger/tx.ts';
import { getMember } from '../../store/members.ts';
import { namesOf } from './availability.ts';
import { tellOfTask } from './ledger.ts';
import { type NameOf, stepsAdded } from './notices.ts';
import type { CreateTask, NewStep, NewSteps, Task } from './schemas.ts';
import { insertSteps, updateTask } from './store.ts';

/** It is a whole plan, so that it also comes to a result when the program behind Orchestration replaces nothing. */
const CORE_STEPS: NewSteps = [
  { kind: 'clarify', assignee: 'agent_comprehension', title: 'Restate the brief', after: [] },
  { kind: 'plan', assignee: 'agent_orchestration', title: 'Plan the work', after: [1] },
  { kind: 'work', assignee: 'agent_reasoning', title: 'Do the work', after: [2] },
  { kind: 'review', assignee: 'agent_evaluation', title: 'Check the result', after: [3] },
];

/** An agent's `senders` must admit both the caller and the member for whom the work is done. */
export const takesWorkFrom = ({ names, config }: Call, agent: Instance, senders: InstanceId[]): boolean =>
  senders.every((id) => id === agent.instance_id || mayReach(agent, id, names, config.federation));

/** An agent here that takes work from the caller. */
export async function worker(call: Call, tx: Tx, given: string, requester: InstanceId): Promise<InstanceId> {
  const id = await reachable(tx, given);
  if (!isVirtual(id))
    throw new CommonsError(
      'invalid_request',
      `${id} is no agent of this Commons. Name people in \`watchers\`.`,
    );
  const agent = await ensureInstance(tx, id);
  if (!takesWorkFrom(call, agent, [call.by]))
    throw new CommonsError(
      'forbidden',
      `${id} takes no work from you: you are not among its inbox's senders.`,
    ).inChat(`${agent.instance_name} takes no work from you.`);
  if (!takesWorkFrom(call, agent, [requester]))
    throw new CommonsError(
      'forbidden',
      `${id} takes no work from ${requester}, who asked for the task.`,
    ).inChat(`${agent.instance_name} takes no work from the member who asked for the task.`);
  return id;
}

/** Makes an agent one of a task's, and returns the task as it then is. */
export async function enlist(call: Call, tx: Tx, task: Task, given: string): Promise<Task> {
  const id = await worker(call, tx, given, task.requested_by);
  if ((await getMember(tx.db, task.channel_id, id))?.membership === 'ban')
    throw new CommonsError('conflict', `${id} is banned from the task's channel.`).inChat(
      "That agent is banned from the task's room.",
    );
  await admit(tx, { channelId: task.channel_id, by: SYSTEM }, id);
  return task.agents.includes(id) ? task : updateTask(tx.db, task.task_id, { agents: [...task.agents, id] });
}

/** Numbers steps that follow `earlier` others. Each also waits for the steps that `alsoAfter` gives. */
export function numbered(
  { names }: Call,
  steps: NewSteps,
  earlier: number,
  alsoAfter: (step: number) => number[] = () => [],
): NewStep[] {
  if (earlier + steps.length > LIMITS.steps)
    throw new CommonsError('invalid_request', `steps: a task can have ${LIMITS.steps} at most.`);
  return steps.map(({ title, assignee, after, kind = 'work' }, index) => {
    const step = earlier + index + 1;
    if (after.some((other) => other >= step)) {
      throw new CommonsError(
        'invalid_request',
        `steps.${index}.after: a step can wait only for earlier ones, counted from 1.`,
      );
    }
    const waits = new Set([...after, ...alsoAfter(step)]);
    return { step, title, kind, assignee: assignee ? names.canonical(assignee) : null, after: [...waits] };
  });
}

function stepForEach(
  agents: InstanceId[],
  sequential: boolean,
  title: string | null,
  nameOf: NameOf,
): NewSteps {
  return agents.map((assignee, index) => {
    const before = sequential ? agents[index - 1] : undefined;
    const part =
      before === undefined ? 'Work on the brief' : `Go on from the result of ${clip(nameOf(before), 200)}`;
    return { assignee, title: agents.length === 1 ? (title ?? part) : part, after: [] };
  });
}

export async function firstPlan(
  call: Call,
  tx: Tx,
  request: CreateTask,
  title: string | null,
): Promise<NewStep[]> {
  const { core, steps, sequential } = request;
  const agents = [...new Set(request.agents.map((id) => call.names.canonical(id)))];
  if (core && (steps || agents.length > 0))
    throw new CommonsError(
      'invalid_request',
      'core: the CORE agents make the plan, so give no agents and no steps.',
    );
  const given = core
    ? CORE_STEPS
    : (steps ?? stepForEach(agents, sequential, title, await namesOf(tx.db, agents)));
  return numbered(call, given, 0, (step) => (sequential && step > 1 ? [step - 1] : []));
}

/** Stores further steps and brings their agents in. It opens none of them. */
export async function extendPlan(
  call: Call,
  tx: Tx,
  before: Task,
  plan: NewStep[],
  replace: boolean,
): Promise<Task> {
  const assignees = [...new Set(plan.flatMap((step) => step.assignee ?? []))];
  let task = before;
  for (const id of assignees) task = await enlist(call, tx, task, id);
  const steps = await insertSteps(tx.db, task.task_id, plan);
  for (const step of steps) tellOfTask(tx, task, step);
  await announce(tx, task.channel_id, stepsAdded(task, steps, await namesOf(tx.db, assignees), replace));
  return task;
}
