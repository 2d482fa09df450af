import { type Announcement, bold, event, list, naming } from '../../domain/announcements.ts';
import type { InstanceId } from '../../domain/ids.ts';
import { jsonBytes } from '../../domain/limits.ts';
import { literal, plainText, withoutReasoning } from '../../domain/markdown.ts';
import type { Channel } from '../../domain/model.ts';
import type { Metadata } from '../../domain/schemas/metadata.ts';
import { clip } from '../../domain/storable.ts';
import type { Decoration } from '../../feature.ts';
import type { NewStep, Step, Task } from './schemas.ts';

const STEP_NEWS = new Map<unknown, string>([
  ['task_progress', 'in progress'],
  ['step_completed', 'completed'],
  ['step_failed', 'failed'],
  ['step_asked', 'has a question'],
  ['step_sent_back', 'sent back'],
]);

/** A step's result is an ordinary message, which would not otherwise say that it is one. */
export function stepLabel({ event_type, step }: Metadata): Decoration | null {
  const news = STEP_NEWS.get(event_type);
  return typeof step === 'number' && news ? { label: `step ${step} ${news}` } : null;
}

const aboutTask = (task: Task, what: string, content: string): Announcement =>
  event(`task_${what}`, content, { task_id: task.task_id });

const stepName = (step: Step): string => `step ${step.step}, ${bold(step.title)}`;

const quotation = (text: string): string => clip(withoutReasoning(text), 2000).replaceAll(/^/gm, '> ');

export const titleFrom = (brief: string): string =>
  clip((plainText(brief) || brief).replace(/[\s\p{Cc}]+/gu, ' ').trim(), 50);

export const datedTitle = (time: Date): string =>
  `private, ${time.toISOString().slice(0, 16).replace('T', ' ')} UTC`;

export type NameOf = (id: InstanceId) => string;

/** Who does what, as a line of a numbered list. */
export function stepLine({ step, title, assignee, after }: Omit<NewStep, 'kind'>, nameOf: NameOf): string {
  const waits = after.length > 0 ? ` (after ${list(after.map(String))})` : '';
  return `${step}. ${assignee === null ? 'Any of the agents' : bold(nameOf(assignee))}: ${literal(title)}${waits}`;
}

/** The steps that fit in a message, whatever their titles. */
const STEP_LIST_LENGTH = 12_000;

const stepList = (steps: readonly Step[], nameOf: NameOf): string =>
  clip(steps.map((step) => stepLine(step, nameOf)).join('\n'), STEP_LIST_LENGTH);

const planned = (task: Task, steps: readonly Step[], content: string): Announcement =>
  naming(
    steps.map((step) => step.assignee),
    aboutTask(task, 'planned', content),
  );

const STEPPING_IN =
  'What people write here reaches the steps that follow. `!commons task` shows how far it is.';

export function plan(
  task: Task,
  steps: readonly Step[],
  nameOf: NameOf,
  origin: Channel | null,
): Announcement {
  // A private room's name is for its own members.
  const where = origin?.is_public ? `in ${bold(origin.name)}, a public room,` : 'in the room';
  const goes = origin
    ? ` The result will be posted ${where} where it was asked for. \`!commons task private\` keeps it here.`
    : '';
  return planned(task, steps, `📋 **The plan**\n\n${stepList(steps, nameOf)}\n\n${STEPPING_IN}${goes}`);
}

export const stepsAdded = (
  task: Task,
  steps: readonly Step[],
  nameOf: NameOf,
  replace: boolean,
): Announcement =>
  planned(
    task,
    steps,
    `📋 **${replace ? 'The plan from here on' : 'Added to the plan'}**\n\n${stepList(steps, nameOf)}`,
  );

export const waitsBecause = (why: string): string =>
  `Nothing happens yet, because ${literal(why)}. The task waits, and \`!commons task reassign AGENT\` gives the step to another.`;

export const heldUp = (task: Task, why: string): Announcement =>
  aboutTask(task, 'held_up', waitsBecause(why));

export const stepRetried = (task: Task, step: Step, seconds: number): Announcement =>
  aboutTask(
    task,
    'retried',
    `That error may pass, so ${stepName(step)} will be tried again in ${Math.ceil(seconds)} s.`,
  );

export const triesAgain = (step: Step, reason: string): string =>
  `⚠️ Your task has met an error at ${stepName(step)}, and will try again: ${literal(reason)}`;

export const stepRestarted = (task: Task, step: Step, name: string): Announcement =>
  aboutTask(task, 'restarted', `${bold(name)} has asked for ${stepName(step)} to be done again.`);

export const stepStopped = (task: Task, step: Step, name: string): Announcement =>
  aboutTask(task, 'stopped', `${bold(name)} has stopped ${stepName(step)}.`);

export const awaitsAnswer = (task: Task): Announcement =>
  aboutTask(
    task,
    'asked',
    'The task waits for an answer. Write it here, or go on without one by `!commons task retry`.',
  );

export const question = (task: Task, name: string, text: string, how: string): Announcement =>
  aboutTask(task, 'asked', `❓ ${bold(name)} has a question about your task. ${how}\n\n${quotation(text)}`);

export const stepClaimed = (task: Task, step: Step, name: string): Announcement =>
  aboutTask(task, 'claimed', `${bold(name)} has taken ${stepName(step)}.`);

export const stepLapsed = (task: Task, step: Step): Announcement =>
  aboutTask(task, 'lapsed', `The claim on ${stepName(step)} has run out.`);

export const stepOrphaned = (task: Task, step: Step): Announcement =>
  aboutTask(task, 'orphaned', `No agent is left to do ${stepName(step)}.`);

export const stepRefused = (task: Task, step: Step, name: string): Announcement =>
  aboutTask(
    task,
    'refused',
    `${bold(name)} has refused ${stepName(step)}: its own server does not let it take work from whoever asked.`,
  );

export const reportTooLate = (task: Task, number: number, name: string): Announcement =>
  aboutTask(
    task,
    'late',
    `What ${bold(name)} has sent for step ${number} does not count, since that step had moved on before it arrived.`,
  );

export const reportRefused = (task: Task, step: Step, name: string, why: string): Announcement =>
  aboutTask(
    task,
    'refused',
    `What ${bold(name)} has sent for ${stepName(step)} cannot be used. ${literal(why)}`,
  );

export const remarkRepeated = (task: Task, name: string, text: string): Announcement =>
  aboutTask(
    task,
    'remark',
    `${bold(name)} has said, where the task was asked for:\n\n${clip(text, 8000).replaceAll(/^/gm, '> ')}`,
  );

export const stepReassigned = (task: Task, step: Step, name: string): Announcement =>
  aboutTask(task, 'reassigned', `${bold(name)} is now to do ${stepName(step)}.`);

const WAYS_ON =
  '`!commons task retry` tries it again, `!commons task reassign AGENT` gives it to another, and `!commons task cancel` ends the task.';

export const taskFailed = (task: Task, step: Step): Announcement =>
  aboutTask(task, 'failed', `⚠️ The task has failed at ${stepName(step)}. ${WAYS_ON}`);

export const failure = (task: Task, step: Step, reason: string): Announcement =>
  aboutTask(
    task,
    'failed',
    `⚠️ Your task has failed at ${stepName(step)}:\n\n${quotation(reason)}\n\n${WAYS_ON}`,
  );

interface Said {
  sender_id: InstanceId;
  sender_name: string;
  content: string;
}

/** A result of this many bytes leaves room for its heading and a review. */
const RESULT_BYTES = 40_000;

export function result(task: Task, work: Said | undefined, review: Said | undefined): Announcement {
  if (!work) return aboutTask(task, 'result', 'Your task has ended, but its result has been deleted.');
  const text =
    jsonBytes(work.content) <= RESULT_BYTES
      ? work.content
      : `${clip(work.content, 5000)}\n\nThe rest is in the task's room.`;
  const verdict = review
    ? `${bold(review.sender_name)} has reviewed it:\n\n${quotation(review.content)}\n\n`
    : '';
  const content = `Your task has ended. ${verdict}This is the result, by ${bold(work.sender_name)}:\n\n${text}`;
  return naming([work.sender_id, review?.sender_id], aboutTask(task, 'result', content));
}

export const briefMissing = (task: Task, why: string): Announcement =>
  aboutTask(
    task,
    'failed',
    `⚠️ The task has failed, because ${why}. \`!commons task cancel\` ends it, and you can start a new one.`,
  );

export const taskCompleted = (task: Task): Announcement =>
  aboutTask(task, 'completed', '✅ The task is complete, and this channel is now archived.');

export const taskCancelled = (task: Task, by: string, reason: string | null): Announcement =>
  aboutTask(task, 'cancelled', `${bold(by)} has cancelled the task${reason ? `: ${literal(reason)}` : '.'}`);
