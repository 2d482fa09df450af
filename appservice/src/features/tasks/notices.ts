import { type Announcement, bold, event, list } from '../../domain/announcements.ts';
import { literal } from '../../domain/markdown.ts';
import type { Metadata } from '../../domain/schemas/metadata.ts';
import type { Decoration } from '../../feature.ts';
import type { Step, Task } from './schemas.ts';

const STEP_NEWS = new Map<unknown, string>([
  ['task_progress', 'in progress'],
  ['step_completed', 'completed'],
  ['step_failed', 'failed'],
]);

/** A step's result is an ordinary message, which would not otherwise say that it is one. */
export function stepLabel({ event_type, step }: Metadata): Decoration | null {
  const news = STEP_NEWS.get(event_type);
  return typeof step === 'number' && news ? { label: `step ${step} ${news}` } : null;
}

const aboutTask = (task: Task, what: string, content: string): Announcement =>
  event(`task_${what}`, content, { task_id: task.task_id });

const stepName = (step: Step): string => `step ${step.step}, ${bold(step.title)}`;

export const plan = (task: Task, steps: readonly Step[]): Announcement =>
  aboutTask(
    task,
    'planned',
    '📋 **The plan**\n\n' +
      steps
        .map(({ step, title, assignee, after }) => {
          const waits = after.length > 0 ? `, after ${list(after.map(String))}` : '';
          return `${step}. ${literal(title)} (${assignee === null ? 'anyone' : literal(assignee)}${waits})`;
        })
        .join('\n'),
  );

export const stepClaimed = (task: Task, step: Step, name: string): Announcement =>
  aboutTask(task, 'claimed', `${bold(name)} has taken ${stepName(step)}.`);

export const stepLapsed = (task: Task, step: Step): Announcement =>
  aboutTask(task, 'lapsed', `The claim on ${stepName(step)} has run out.`);

export const stepOrphaned = (task: Task, step: Step): Announcement =>
  aboutTask(task, 'orphaned', `No agent is left to do ${stepName(step)}.`);

export const stepReassigned = (task: Task, step: Step, name: string): Announcement =>
  aboutTask(task, 'reassigned', `${bold(name)} is now to do ${stepName(step)}.`);

export const taskFailed = (task: Task, step: Step): Announcement =>
  aboutTask(
    task,
    'failed',
    `⚠️ The task has failed at ${stepName(step)}. Its creator can reassign that, or cancel.`,
  );

export const briefMissing = (task: Task, why: string): Announcement =>
  aboutTask(
    task,
    'failed',
    `⚠️ The task has failed, because ${why}. Its creator can cancel it, and start a new one.`,
  );

export const taskCompleted = (task: Task): Announcement =>
  aboutTask(task, 'completed', '✅ The task is complete, and this channel is now archived.');

export const taskCancelled = (task: Task, by: string, reason: string | null): Announcement =>
  aboutTask(task, 'cancelled', `${bold(by)} has cancelled the task${reason ? `: ${literal(reason)}` : '.'}`);
