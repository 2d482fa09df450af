// Making a task's steps, and checking whom they are given to.
import { assertStaysEncrypted, reachable } from '../../actions/access.ts';
import type { Call } from '../../actions/call.ts';
import { CommonsError } from '../../domain/errors.ts';
import { type InstanceId, isVirtual, SYSTEM } from '../../domain/ids.ts';
import { LIMITS } from '../../domain/limits.ts';
import type { Instance } from '../../domain/model.ts';
import { isJoined } from '../../domain/permissions.ts';
import { mayReach } from '../../domain/senders.ts';
import { clip } from '../../domain/storable.ts';
import { channelOf, ensureInstance } from '../../ledger/lookups.ts';
import { admit } from '../../ledger/members.ts';
import { announce } from '../../ledger/messages.ts';
import type { Tx } from '../../ledger/tx.ts';
import { getMember } from '../../store/members.ts';
import { namesOf } from './availability.ts';
import { tellOfTask } from './ledger.ts';
import { type NameOf, stepsAdded } from './notices.ts';
import { assertTakesTasks } from './remote/agents.ts';
import { welcome } from './remote/publishing.ts';
import type { CreateTask, NewStep, NewSteps, Step, Task } from './schemas.ts';
import { deleteStepsAfter, insertSteps, stepsOf, updateTask } from './store.ts';

/** It is a whole plan, so that it also comes to a result when the program behind Orchestration replaces nothing. */
const CORE_STEPS: NewSteps = [
  { kind: 'clarify', assignee: 'agent_comprehension', title: 'Restate the brief', after: [] },
  { kind: 'plan', assignee: 'agent_orchestration', title: 'Plan the work', after: [1] },
  { kind: 'work', assignee: 'agent_reasoning', title: 'Do the work', after: [2] },
  { kind: 'review', assignee: 'agent_evaluation', title: 'Check the result', after: [3] },
];

/** Who gives work: a caller, or an agent of another server. */
export type Giver = Pick<Call, 'by' | 'names' | 'config'>;

/** An agent's `senders` must admit both the caller and the member for whom the work is done. */
export const takesWorkFrom = (
  { names, config }: Omit<Giver, 'by'>,
  agent: Instance,
  senders: InstanceId[],
): boolean =>
  senders.every((id) => id === agent.instance_id || mayReach(agent, id, names, config.federation));

/** An agent that takes work from the caller, as far as can be known here. */
export async function worker(
  call: Giver,
  tx: Tx,
  given: string,
  {
    requested_by: requester,
    ...privacy
  }: Pick<Task, 'requested_by' | 'from_direct_chat'> & { encrypted: boolean },
): Promise<InstanceId> {
  const id = await reachable(tx, given);
  if (tx.names.isForeign(id)) {
    await assertTakesTasks(tx, id, privacy);
    return id;
  }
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
export async function enlist(call: Giver, tx: Tx, task: Task, given: string): Promise<Task> {
  const { encrypted } = await channelOf(tx, { channelId: task.channel_id });
  const id = await worker(call, tx, given, { ...task, encrypted });
  const member = await getMember(tx.db, task.channel_id, id);
  if (member?.membership === 'ban')
    throw new CommonsError('conflict', `${id} is banned from the task's channel.`).inChat(
      "That agent is banned from the task's room.",
    );
  await admit(tx, { channelId: task.channel_id, by: SYSTEM }, id);
  if (task.agents.includes(id)) return task;
  if (!isVirtual(id) && isJoined(member)) await welcome(tx, task);
  return updateTask(tx.db, task.task_id, { agents: [...task.agents, id] });
}

/** Numbers steps that follow `earlier` others. Each also waits for the steps that `alsoAfter` gives. */
export function numbered(
  { names }: Giver,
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
  call: Giver,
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

/** Stores further steps and brings their agents in. It opens none of them. They replace any after `replacing`. */
export async function extendPlan(
  call: Giver,
  tx: Tx,
  before: Task,
  plan: NewStep[],
  replacing: Step | null,
): Promise<Task> {
  await assertStaysEncrypted(tx.db, await channelOf(tx, { channelId: before.channel_id }));
  const assignees = [...new Set(plan.flatMap((step) => step.assignee ?? []))];
  let task = before;
  for (const id of assignees) task = await enlist(call, tx, task, id);
  if (replacing) await deleteStepsAfter(tx.db, replacing);
  const steps = await insertSteps(
    tx.db,
    task.task_id,
    plan.map((step) => ({ ...step, given_by: call.by })),
  );
  for (const step of steps) await tellOfTask(tx, task, step);
  const nameOf = await namesOf(tx.db, assignees);
  await announce(tx, task.channel_id, stepsAdded(task, steps, nameOf, replacing !== null));
  return task;
}

/** The steps that a `plan` step puts in the place of those after it. */
export async function laterSteps(call: Giver, tx: Tx, step: Step, next: NewSteps): Promise<NewStep[]> {
  if (step.kind !== 'plan')
    throw new CommonsError(
      'invalid_request',
      'next_steps: only a `plan` step can replace the steps after it.',
    ).inChat('Only a plan can replace the steps after it.');
  const begun = (await stepsOf(tx.db, step.task_id)).find(
    (one) => one.step > step.step && one.status !== 'waiting',
  );
  if (begun) throw new CommonsError('conflict', `Step ${begun.step} has begun, so it cannot be replaced.`);
  // A step that waits for another of the new ones waits for the plan through that one.
  return numbered(call, next, step.step, (number) =>
    next[number - step.step - 1]?.after.some((earlier) => earlier > step.step) ? [] : [step.step],
  );
}
