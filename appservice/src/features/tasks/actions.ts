// What a task's creator does.
import { randomUUID } from 'node:crypto';
import { accessTo, reachable } from '../../actions/access.ts';
import { type Call, perform, performed } from '../../actions/call.ts';
import { CommonsError, notFound } from '../../domain/errors.ts';
import { type InstanceId, isVirtual, SYSTEM } from '../../domain/ids.ts';
import { assertFitsInEvent } from '../../domain/limits.ts';
import { assertRole } from '../../domain/permissions.ts';
import { mayReach } from '../../domain/senders.ts';
import { clip } from '../../domain/storable.ts';
import { createChannel, newChannelId } from '../../ledger/channels.ts';
import { ensureInstance } from '../../ledger/lookups.ts';
import { admit } from '../../ledger/members.ts';
import { announce, newMessage, postMessage } from '../../ledger/messages.ts';
import { operatorToInvite } from '../../ledger/operator.ts';
import type { Tx } from '../../ledger/tx.ts';
import { getMember } from '../../store/members.ts';
import { advance, cancel, missingBrief, openStep, tellOfTask } from './ledger.ts';
import * as notices from './notices.ts';
import type { CreateTask, Step, Task } from './schemas.ts';
import * as store from './store.ts';
import { deleteOutcomes } from './store.ts';
import { findTask } from './views.ts';

/** An agent here that takes work from the caller. */
async function worker({ by, names, config }: Call, tx: Tx, given: string): Promise<InstanceId> {
  const id = await reachable(tx, given);
  if (!isVirtual(id))
    throw new CommonsError(
      'invalid_request',
      `${id} is no agent of this Commons. Name people in \`watchers\`.`,
    );
  if (id !== by && !mayReach(await ensureInstance(tx, id), by, names, config.federation)) {
    throw new CommonsError(
      'forbidden',
      `${id} takes no work from you: you are not among its inbox's senders.`,
    );
  }
  return id;
}

function planOf({ names }: Call, { agents, steps, sequential }: CreateTask, title: string) {
  const each = [...new Set(agents.map((id) => names.canonical(id)))].map((assignee) => ({
    title,
    assignee,
    after: [],
  }));
  return (steps ?? each).map(({ title, assignee, after }, index) => {
    if (after.some((earlier) => earlier > index)) {
      throw new CommonsError(
        'invalid_request',
        `steps.${index}.after: a step can wait only for earlier ones, counted from 1.`,
      );
    }
    const waits = new Set([...after, ...(sequential && index > 0 ? [index] : [])]);
    return {
      step: index + 1,
      title,
      assignee: assignee ? names.canonical(assignee) : null,
      after: [...waits],
    };
  });
}

export function createTask(call: Call, request: CreateTask) {
  const { by } = call;
  const title = request.title ?? clip(request.description.replace(/[\s\p{Cc}]+/gu, ' ').trim(), 50);
  const plan = planOf(call, request, title);
  assertFitsInEvent(request.description, {}, []);
  return perform(call, async (tx) => {
    const agents = new Set<InstanceId>();
    for (const id of [...request.agents, ...plan.flatMap((step) => step.assignee ?? [])])
      agents.add(await worker(call, tx, id));
    if (agents.size === 0)
      throw new CommonsError(
        'invalid_request',
        'agents: name at least one, here or as the assignee of a step.',
      );

    const [channelId, task_id] = [newChannelId(), `task_${randomUUID()}`];
    const settings = {
      channel_type: 'team',
      name: `Task: ${title}`,
      is_persistent: false,
      metadata: { task_id },
    } as const;
    await createChannel(tx, { kind: 'channel_created', channelId, by, settings });
    // The Commons cannot speak as a person, so the bot sets up and briefs in their place.
    const host = { channelId, by: isVirtual(by) ? by : SYSTEM };
    const operator = await operatorToInvite(tx, by);
    if (operator !== null) await admit(tx, host, operator, 'moderator');
    for (const id of [...agents, ...request.watchers]) await admit(tx, host, await reachable(tx, id));

    const brief = await postMessage(
      tx,
      newMessage({ ...host, content: request.description, messageType: 'text', metadata: { task_id } }),
      null,
    );
    const task = await store.insertTask(
      tx.db,
      {
        task_id,
        channel_id: channelId,
        brief_id: brief.message_id,
        title,
        agents: [...agents],
        status: 'running',
        created_by: by,
        created_at: tx.now,
      },
      plan,
    );
    await announce(tx, channelId, notices.plan(task, await store.stepsOf(tx.db, task_id)));
    await advance(tx, task);
    return { task_id, channel_id: channelId };
  });
}

export function assertUnfinished({ status }: Task): void {
  if (status === 'completed' || status === 'cancelled')
    throw new CommonsError('conflict', `The task is ${status}.`);
}

export function stepAmong(steps: Step[], number: string | number): Step {
  const step = steps.find((one) => String(one.step) === String(number));
  if (!step) throw notFound('step', String(number));
  return step;
}

async function managed({ by }: Call, tx: Tx, id: string, action: string): Promise<Task> {
  const task = by === SYSTEM ? await store.taskById(tx.db, id) : await findTask(tx.db, by, id);
  if (!task) throw notFound('task', id);
  if (task.created_by !== by) assertRole(await accessTo(tx.db, by, task.channel_id), 'moderator', action);
  return task;
}

export const cancelTask = (call: Call, id: string, reason: string | null) =>
  performed(call, async (tx) => {
    const task = await managed(call, tx, id, "cancel someone else's task");
    if (task.status === 'cancelled') return;
    assertUnfinished(task);
    await cancel(tx, task, call.by, reason);
  });

/** Also sets a failed step going again, for the same agent or another. */
export const reassignStep = (call: Call, id: string, number: string, given: string) =>
  performed(call, async (tx) => {
    const before = await managed(call, tx, id, "reassign someone else's step");
    assertUnfinished(before);
    const steps = await store.stepsOf(tx.db, id);
    const old = stepAmong(steps, number);
    if (old.status === 'completed') throw new CommonsError('conflict', `Step ${number} is completed.`);
    const noBrief = await missingBrief(tx, before);
    if (noBrief !== null)
      throw new CommonsError(
        'conflict',
        `The task cannot go on, because ${noBrief}. Cancel it, and start a new one.`,
      );
    const assignee = await worker(call, tx, given);
    if ((await getMember(tx.db, before.channel_id, assignee))?.membership === 'ban') {
      throw new CommonsError('conflict', `${assignee} is banned from the task's channel.`);
    }
    await admit(tx, { channelId: before.channel_id, by: SYSTEM }, assignee);

    const recovered = !steps.some((other) => other !== old && other.status === 'failed');
    const agents = [...new Set([...before.agents, assignee])];
    const task = await store.updateTask(tx.db, id, {
      agents,
      ...(recovered && { status: 'running', ended_at: null }),
    });
    if (recovered) await deleteOutcomes(tx.db, id);
    const step = await store.updateStep(tx.db, old, { assignee, attempts: 0 });
    await announce(
      tx,
      task.channel_id,
      notices.stepReassigned(task, step, (await ensureInstance(tx, assignee)).instance_name),
    );
    if (step.status === 'waiting') tellOfTask(tx, task, step);
    else await openStep(tx, task, step);
  });
