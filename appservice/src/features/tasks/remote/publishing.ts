// The owner's side: telling other servers how a task stands. Each event has all of it, so a lost or late one does no harm.
import { naming } from '../../../domain/announcements.ts';
import { SYSTEM } from '../../../domain/ids.ts';
import { announce } from '../../../ledger/messages.ts';
import type { Tx } from '../../../ledger/tx.ts';
import { messagesInFull } from '../../../store/history.ts';
import { getMessage } from '../../../store/messages.ts';
import { remarkRepeated } from '../notices.ts';
import type { Task } from '../schemas.ts';
import { copiesWithin, insertCopy, notesOf, updateTask } from '../store.ts';

/** Whether it is ours, and an agent of another server has joined it. */
export const isPublished = ({ owner_id, version }: Task): boolean => owner_id === null && version > 0;

/** One event serves for all that a job does to a task. */
const queued = new WeakMap<Tx, Set<string>>();

export async function publish(tx: Tx, { task_id, channel_id, brief_id, version }: Task): Promise<void> {
  const done = queued.get(tx) ?? new Set();
  if (done.has(task_id)) return;
  queued.set(tx, done.add(task_id));
  // By the clock, so that it still rises after a backup has been restored.
  await updateTask(tx.db, task_id, { version: Math.max(version + 1, tx.now.getTime()) });
  const untitled = (await getMessage(tx.db, brief_id))?.deleted_at !== null;
  await tx.enqueue({ channelId: channel_id, by: SYSTEM }, { op: 'task', taskId: task_id, untitled });
}

/** Another server has only the task's room, so the bot repeats there what was said to the task elsewhere. */
export async function repeatRemarks(tx: Tx, task: Task): Promise<void> {
  if (task.origin_channel_id === null) return;
  const repeated = await copiesWithin(tx.db, task);
  const ids = (await notesOf(tx.db, task.task_id))
    .filter(({ kind, message_id }) => kind === 'remark' && !repeated.has(message_id))
    .map((note) => note.message_id);
  for (const remark of (await messagesInFull(tx.db, ids)).sort((a, b) => a.seq - b.seq)) {
    if (remark.channel_id === task.channel_id) continue;
    const news = naming([remark.sender_id], remarkRepeated(task, remark.sender_name, remark.content));
    const copy = await announce(tx, task.channel_id, news);
    await insertCopy(tx.db, task.task_id, [remark.message_id], copy.message_id);
  }
}

/** An agent of another server is in the room. Its homeserver was sent nothing before that. */
export async function welcome(tx: Tx, task: Task): Promise<void> {
  await repeatRemarks(tx, task);
  await publish(tx, task);
}
