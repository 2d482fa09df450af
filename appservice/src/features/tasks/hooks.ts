import { type InstanceId, isVirtual } from '../../domain/ids.ts';
import type { Message } from '../../domain/model.ts';
import type { Hooks } from '../../feature.ts';
import type { Tx } from '../../ledger/tx.ts';
import { getMember } from '../../store/members.ts';
import { canWork, reviewTask } from './ledger.ts';
import type { Task } from './schemas.ts';
import { getTask, liveStepsFor, taskIn, unfinishedTasks } from './store.ts';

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

async function reviewIfBrief(tx: Tx, message: Message): Promise<void> {
  const task = await taskBriefedBy(tx, message);
  if (task) await reviewTask(tx, task);
}

export const hooks: Partial<Hooks> = {
  // An earlier release left a task running when its brief or its agent went.
  async started(tx) {
    for (const task of await unfinishedTasks(tx.db)) await reviewTask(tx, task);
  },
  messageDeleted: reviewIfBrief,
  messageFailed: reviewIfBrief,
  async memberChanged(tx, member) {
    const task =
      isVirtual(member.instance_id) && !canWork(member) && (await taskIn(tx.db, member.channel_id));
    if (task) await reviewTask(tx, task);
  },
  postedFor: async (tx, message) => (await taskBriefedBy(tx, message))?.created_by,
  worksInPrivate,
};
