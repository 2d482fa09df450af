import { type InstanceId, isVirtual, type MessageId } from '../../domain/ids.ts';
import type { Message } from '../../domain/model.ts';
import { isJoined } from '../../domain/permissions.ts';
import type { Hooks } from '../../feature.ts';
import { channelOf } from '../../ledger/lookups.ts';
import type { Tx } from '../../ledger/tx.ts';
import { getMember } from '../../store/members.ts';
import { canWork, reviewTask } from './ledger.ts';
import type { Task } from './schemas.ts';
import { stopRequested, takesMessage } from './conversation.ts';
import { deleteCopies } from './origin.ts';
import { personRemoved } from './removal.ts';
import { reportLost } from './remote/claims.ts';
import { offerSteps } from './remote/mirror.ts';
import { isPublished, publish, welcome } from './remote/publishing.ts';
import { takeReport } from './remote/reports.ts';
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

/** A message in a task's room was deleted, or Matrix has refused it. */
async function messageLost(tx: Tx, task: Task, id: MessageId): Promise<void> {
  if (task.owner_id !== null) return reportLost(tx, task, id);
  if (task.brief_id === id) await reviewTask(tx, task);
  // Another server must neither go on waiting for it, nor keep the titles of a brief that is gone.
  const hasEnded = task.status === 'completed' || task.status === 'cancelled';
  if (isPublished(task) && (task.brief_id === id || !hasEnded)) await publish(tx, task);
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
  async messagePosted(tx, message, origin) {
    if (!origin || !tx.names.isForeign(message.sender_id)) return undefined;
    const { foreign_maker, linked_at } = await channelOf(tx, { channelId: message.channel_id });
    if (foreign_maker === null) await takeReport(tx, message);
    else if (linked_at === null) {
      // An offer may have been waiting for this message.
      const task = await taskIn(tx.db, message.channel_id);
      if (task) await offerSteps(tx, task);
    }
    return undefined;
  },
  async messageDeleted(tx, message) {
    const { channel_id, message_id } = message;
    await deleteCopies(tx, { source_id: message_id });
    const task = await taskIn(tx.db, channel_id);
    if (task) await messageLost(tx, task, message_id);
  },
  async messageFailed(tx, { channel_id, message_id }) {
    const task = await taskIn(tx.db, channel_id);
    if (task) await messageLost(tx, task, message_id);
  },
  async memberChanged(tx, member) {
    const { instance_id: id } = member;
    const task = (isVirtual(id) || tx.names.isForeign(id)) && (await taskIn(tx.db, member.channel_id));
    if (!task) return;
    if (task.owner_id !== null) await offerSteps(tx, task);
    else if (!canWork(member)) await reviewTask(tx, task);
    else if (!isVirtual(id) && isJoined(member) && task.agents.includes(id)) await welcome(tx, task);
  },
  personRemoved,
  postedFor,
  worksInPrivate,
};
