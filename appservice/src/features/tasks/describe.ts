// Tasks as text for a model.
import { describeMessage } from '../../api/mcp/describe.ts';
import { facts, fitting, handle, lines, quote } from '../../api/mcp/text.ts';
import type { InboxItemView } from '../../domain/schemas/work.ts';
import type { StepView, TaskView } from './schemas.ts';

/** The latest notes that fit, oldest first. */
function describeNotes({ notes }: TaskView, room: number): string[] {
  const described = notes.map(({ kind, step, sender_id, message_id, content, file }) =>
    facts(
      `${kind}${step === null ? '' : ` on step ${step}`}`,
      handle(sender_id),
      `id ${message_id}`,
      file && `file ${quote(file.name)}`,
      quote(content, 1_000),
    ),
  );
  return fitting(described.toReversed(), room).reverse();
}

export function describeTask(task: TaskView, first: number): string {
  const notes = first === 1 ? describeNotes(task, 3_000) : [];
  const steps = fitting(
    task.steps.slice(first - 1).map((step) => describeStep(task, step, 2_000)),
    12_000 - lines(...notes).length,
  );
  const next = first + steps.length;
  return lines(
    taskHeading(task),
    first === 1 && `brief: ${quote(task.description, 2_000, `read_tasks task_id=${task.task_id} step=0`)}`,
    ...notes,
    ...steps,
    next <= task.steps.length && `More: call again with cursor=${next}`,
  );
}

export const taskHeading = (task: TaskView): string =>
  facts(
    `task ${task.task_id} ${quote(task.title, 220)}`,
    task.status,
    `${task.steps.filter((step) => step.status === 'completed').length} of ${task.steps.length} steps done`,
    `by ${handle(task.created_by)}`,
    `in ${handle(task.channel_id)}`,
  );

export function describeStep({ task_id }: TaskView, step: StepView, room: number): string {
  const worker = step.claimed_by ?? step.assignee;
  const heading = facts(
    `step ${step.step} ${quote(step.title, 280)}`,
    step.kind !== 'work' && step.kind,
    step.status,
    step.question !== null && 'for an answer',
    step.held_up !== null && quote(step.held_up, 300),
    worker === null ? 'for any of the agents' : handle(worker),
    step.after.length > 0 && `after ${[...new Set(step.after)].join(', ')}`,
  );
  const rest = `read_tasks task_id=${task_id} step=${step.step}`;
  return lines(
    heading,
    room > 0 && step.result !== null && `  ${quote(step.result, room, rest)}`,
    room > 0 && step.file && `  That is a preview. The whole result: ${rest}`,
  );
}

export function describeItem({ item_id, message, step, task }: InboxItemView): string | null {
  if (!task) return null;
  const mine = task.steps.find((one) => one.step === step);
  const bearsOnIt = task.steps.filter((one) => one.result !== null);
  // The latest first, since a task's result is its last step's.
  const results = fitting(
    bearsOnIt.toReversed().map((one) => describeStep(task, one, 2_000)),
    5_000,
  ).reverse();
  return lines(
    taskHeading(task),
    describeMessage(message, 4_000),
    ...results,
    ...describeNotes(task, 3_000),
    results.length < bearsOnIt.length && 'read_tasks has the earlier steps.',
    mine && `Open to you: ${describeStep(task, mine, 0)}`,
    mine
      ? `Next: update_task task_id=${task.task_id} step=${mine.step} action=claim, and later action=complete`
      : `Next: settle_items item_ids=[${item_id}]`,
  );
}
