// What becomes of the tasks that a person asked for, when their account is removed.
import { event } from '../../domain/announcements.ts';
import { type InstanceId, SYSTEM } from '../../domain/ids.ts';
import { isJoined } from '../../domain/permissions.ts';
import type { LeftWaiting } from '../../domain/schemas/administration.ts';
import { putInInbox } from '../../ledger/inbox.ts';
import { announce } from '../../ledger/messages.ts';
import type { Tx } from '../../ledger/tx.ts';
import { isActive } from '../../store/instances.ts';
import { currentMembers } from '../../store/members.ts';
import { getMessage, latestMessage } from '../../store/messages.ts';
import { cancel } from './ledger.ts';
import type { Task } from './schemas.ts';
import { stepsOf, unfinishedTasks } from './store.ts';

const GOES_ON =
  'The person who asked for this task has been removed. Anyone here can answer its questions, and a moderator can end it with `!commons task cancel`.';

async function hasOtherPeople({ db }: Tx, { channel_id }: Task): Promise<boolean> {
  for (const one of await currentMembers(db, channel_id))
    if (one.instance_type === 'human' && isJoined(one) && (await isActive(db, one.instance_id))) return true;
  return false;
}

/** An agent that has asked a question holds no claim, so it would not otherwise learn that no answer will come. */
async function cancelAndTell(tx: Tx, task: Task): Promise<void> {
  const { task_id, channel_id, created_by } = task;
  const askers = new Set<InstanceId>();
  for (const { question_id } of await stepsOf(tx.db, task_id)) {
    const question = question_id === null ? null : await getMessage(tx.db, question_id);
    if (question && question.sender_id !== created_by) askers.add(question.sender_id);
  }
  await cancel(tx, task, SYSTEM, 'the person who asked for it has been removed.');
  const notice = await latestMessage(tx.db, channel_id);
  if (!notice) return;
  const news = { kind: 'task', channel_id, message_id: notice.message_id, task_id } as const;
  await putInInbox(tx, ...[...askers].map((instance_id) => ({ ...news, instance_id })));
}

/** A task goes on if another person has joined its room. Otherwise nobody would answer it, or read its result. */
export async function personRemoved(tx: Tx, id: InstanceId): Promise<LeftWaiting[]> {
  const left: LeftWaiting[] = [];
  for (const task of (await unfinishedTasks(tx.db)).filter((one) => one.requested_by === id)) {
    const { task_id, channel_id, agents } = task;
    const goesOn = await hasOtherPeople(tx, task);
    if (goesOn) await announce(tx, channel_id, event('task_left_to_others', GOES_ON, { task_id }));
    else await cancelAndTell(tx, task);
    left.push({ kind: 'task', id: task_id, agents, outcome: goesOn ? 'left_to_others' : 'cancelled' });
  }
  return left;
}
