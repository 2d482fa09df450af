import { SYSTEM } from '../../domain/ids.ts';
import type { Table } from '../../feature.ts';
import { writeEach } from '../../ledger/batches.ts';
import { changeChannel } from '../../ledger/channel-changes.ts';
import { channelOf } from '../../ledger/lookups.ts';
import { deleteMessage } from '../../ledger/removals.ts';
import type { Tx } from '../../ledger/tx.ts';
import { exportedTask, type Task } from './schemas.ts';
import { noticesAbout, retitle, stepTitles, taskById, tasksStartedBy } from './store.ts';
import { deleteCopies } from './origin.ts';

const ERASED = 'Erased';

/** A task's titles are its creator's words, and so are a brief that the bot posted for them and the channel's name. */
async function eraseTask(tx: Tx, task: Task): Promise<void> {
  const { task_id, channel_id: channelId } = task;
  if (!(await taskById(tx.db, task_id))) return;
  // In a mirror, the rest is the owner's to erase.
  if (task.owner_id !== null) return retitle(tx.db, task_id, ERASED);
  const quoting = new Set([task.brief_id, ...(await noticesAbout(tx.db, task))]);
  await deleteCopies(tx, { task_id });
  await retitle(tx.db, task_id, ERASED);
  for (const messageId of quoting)
    await deleteMessage(tx, { kind: 'message_deleted', channelId, by: SYSTEM, messageId });
  const change = { name: `Task: ${ERASED}` };
  if ((await channelOf(tx, { channelId })).name === `Task: ${task.title}`)
    await changeChannel(tx, { kind: 'channel_changed', channelId, by: SYSTEM, aspect: 'name', change }, null);
}

export const tables = {
  tasks: {
    export: {
      name: 'tasks',
      record: exportedTask,
      read: { step_titles: stepTitles },
      whose: '? IN (created_by, requested_by)',
    },
    async erase(ledger, id, until) {
      await writeEach(ledger, await tasksStartedBy(ledger.db, id, until), eraseTask);
    },
  },
  task_steps: { noText: "A step's title is exported and erased with its task, and its result is a message." },
  task_notes: { noText: 'A note is a message.' },
  task_copies: { noText: 'A copy is a message, which is deleted with the message that it repeats.' },
} as const satisfies Record<string, Table>;
