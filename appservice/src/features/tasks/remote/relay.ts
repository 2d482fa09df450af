// From a task's rows to its events.
import type { InstanceId, MessageId } from '../../../domain/ids.ts';
import { eventLimit, jsonBytes } from '../../../domain/limits.ts';
import type { OutboxEntry, Receipt } from '../../../domain/outbox.ts';
import type { OperationHandlers } from '../../../feature.ts';
import { recordOurEvent } from '../../../ledger/delivery.ts';
import type { Ledger } from '../../../ledger/ledger.ts';
import type { Tx } from '../../../ledger/tx.ts';
import type { RoomJob } from '../../../matrix/relay/job.ts';
import { inRoom } from '../../../matrix/relay/operations.ts';
import { send } from '../../../matrix/relay/timeline.ts';
import { getMessage } from '../../../store/messages.ts';
import { isRepeatedLater } from '../../../store/outbox.ts';
import type { Task } from '../schemas.ts';
import { copiesWithin, messagesAmong, notesOf, stepsOf, taskById } from '../store.ts';
import { EVENT, MOST_NOTES, type PublishedStep, type PublishedTask } from './events.ts';

const NO_TITLE = 'Deleted';
/** For the keys that sending adds. */
const MARGIN_BYTES = 1_000;

/** The steps are read after the task, so they are never older than its version. It names no message that is gone. */
async function encode({ db, names }: Ledger, task: Task, untitled: boolean): Promise<PublishedTask> {
  const [steps, allNotes] = await Promise.all([stepsOf(db, task.task_id), notesOf(db, task.task_id)]);
  const copies = allNotes.length > 0 ? await copiesWithin(db, task) : null;
  const notes = allNotes
    .slice(-MOST_NOTES)
    .map((note) => ({ ...note, message_id: copies?.get(note.message_id) ?? note.message_id }));
  const found = await messagesAmong(db, task, [
    ...steps.flatMap((step) => [step.result_id, step.file_id, step.question_id]),
    ...notes.map((note) => note.message_id),
  ]);
  const senders = new Map(
    found
      .filter(({ deleted_at, delivery }) => !deleted_at && delivery !== 'failed')
      .map(({ message_id, sender_id }) => [message_id, names.matrixId(sender_id)]),
  );
  const message = (id: MessageId | null) => (id !== null && senders.has(id) ? id : undefined);
  const user = (id: InstanceId | null) => (id === null ? undefined : names.matrixId(id));
  return {
    task_id: task.task_id,
    version: task.version,
    title: untitled ? NO_TITLE : task.title,
    status: task.status,
    brief_id: task.brief_id,
    created_by: names.matrixId(task.created_by),
    requested_by: names.matrixId(task.requested_by),
    created_at: task.created_at.getTime(),
    agents: task.agents.map((id) => names.matrixId(id)),
    notes: notes.flatMap(({ message_id, kind, step, created_at }) => {
      const sender = senders.get(message_id);
      return sender === undefined
        ? []
        : [{ message_id, sender, kind, step, created_at: created_at.getTime() }];
    }),
    step_count: steps.length,
    steps: steps.map((step) => ({
      step: step.step,
      title: untitled ? NO_TITLE : step.title,
      kind: step.kind,
      after: step.after,
      status: step.status,
      assignee: user(step.assignee),
      given_by: user(step.given_by),
      offer_id: step.offer_id ?? undefined,
      claimed_by: user(step.claimed_by),
      claim_id: step.claim_id ?? undefined,
      started_at: step.started_at?.getTime(),
      attempts: step.attempts || undefined,
      returns: step.returns || undefined,
      result_id: message(step.result_id),
      file_id: message(step.file_id),
      question_id: message(step.question_id),
    })),
  };
}

/** Spreads the steps over as few events as will hold them. */
function inParts(whole: PublishedTask, encrypted: boolean): PublishedTask[] {
  const room = eventLimit(encrypted) - MARGIN_BYTES - jsonBytes({ ...whole, steps: [] });
  const parts: PublishedStep[][] = [];
  let used = Infinity;
  for (const step of whole.steps) {
    const size = jsonBytes(step) + 1;
    if (used + size > room) {
      parts.push([]);
      used = 0;
    }
    parts.at(-1)?.push(step);
    used += size;
  }
  return parts.map((steps) => ({ ...whole, steps }));
}

/** Titles are their creator's words, so an event that has them is redacted with the brief. */
async function record(tx: Tx, entry: OutboxEntry<'task'>, receipt: Receipt | null): Promise<void> {
  const task = receipt && !entry.operation.untitled && (await taskById(tx.db, entry.operation.taskId));
  if (!task) return;
  const hasBrief = (await getMessage(tx.db, task.brief_id))?.deleted_at === null;
  await recordOurEvent(tx, entry, receipt, { kind: 'other', quotes: [task.brief_id] }, hasBrief);
}

async function sendTask(job: RoomJob<'task'>): Promise<Receipt | null> {
  const { ledger, entry } = job;
  const { taskId, untitled } = entry.operation;
  const [task, isOutdated] = await Promise.all([
    taskById(ledger.db, taskId),
    isRepeatedLater(ledger.db, entry),
  ]);
  if (!task || isOutdated) return null;
  const parts = inParts(await encode(ledger, task, untitled), job.channel.encrypted);
  const last = parts.pop();
  // Only the last has the entry's own transaction id, since an echo with that id ends the entry.
  for (const [index, content] of parts.entries()) {
    const txn_id = `${entry.txn_id}.${index}`;
    const receipt = await send({ ...job, entry: { ...entry, txn_id } }, { type: EVENT.task, content });
    await ledger.write((tx) => record(tx, entry, receipt));
  }
  return last ? send(job, { type: EVENT.task, content: last }) : null;
}

export const operations: OperationHandlers<'task' | 'claim'> = {
  task: { send: inRoom(sendTask), confirm: record, fail: null },
  claim: {
    send: inRoom((job) => send(job, { type: EVENT.claim, content: job.entry.operation.claim })),
    confirm: null,
    fail: null,
  },
};
