import { type InstanceId, isVirtual } from '../../domain/ids.ts';
import type { Message } from '../../domain/model.ts';
import type { Hooks } from '../../feature.ts';
import type { Tx } from '../../ledger/tx.ts';
import { getMember } from '../../store/members.ts';
import { canWork, reviewTask } from './ledger.ts';
import type { Task } from './schemas.ts';
import { stopRequested, takesMessage } from './conversation.ts';
import { deleteCopies } from './origin.ts';
import { personRemoved } from './removal.ts';
import { copiesOf, getTask, liveStepsFor, taskById, taskIn, unfinishedTasks } from './store.ts';

/** Whether an agent has claimed a step of a task to which the operator was never invited. */
async function worksInPrivate(tx: Tx, agent: InstanceId, operator: InstanceId): Promise<boolean> {
  for (const step of await liveStepsFor(tx.db, agent)) {
    if (step.claimed_by !== agent) continue;
    const { channel_id } = await getTask(tx.db, step.task_id);
    if (!(await getMember(tx.db, channel_id, operator))) return true;
  }
  return false;
}

async function taskBriefedBy(tx: Tx, { channel_id, message_id }: Message): Promise<Task | null> {
  const task = await taskIn(tx.db, channel_id);
  return task?.brief_id === message_id ? task : null;
}

/** The bot posts a person's brief for them, and the answers to their request. */
async function postedFor(tx: Tx, { message_id, metadata }: Message): Promise<InstanceId | undefined> {
  const task = typeof metadata.task_id === 'string' ? await taskById(tx.db, metadata.task_id) : null;
  if (!task) return undefined;
  const theirs = [task.brief_id, ...(await copiesOf(tx.db, { task_id: task.task_id }))];
  return theirs.includes(message_id) ? task.requested_by : undefined;
}

export const hooks: Partial<Hooks> = {
  // An earlier release left a task running when its brief or its agent went.
  async started(tx) {
    for (const task of await unfinishedTasks(tx.db)) await reviewTask(tx, task);
  },
  takesMessage,
  stopRequested,
  async messageDeleted(tx, { channel_id, message_id }) {
    const task = await taskIn(tx.db, channel_id);
    if (!task) return;
    await deleteCopies(tx, task, message_id);
    if (task.brief_id === message_id) await reviewTask(tx, task);
  },
  async messageFailed(tx, message) {
    const task = await taskBriefedBy(tx, message);
    if (task) await reviewTask(tx, task);
  },
  async memberChanged(tx, member) {
    const task =
      isVirtual(member.instance_id) && !canWork(member) && (await taskIn(tx.db, member.channel_id));
    if (task) await reviewTask(tx, task);
  },
  personRemoved,
  postedFor,
  worksInPrivate,
};
