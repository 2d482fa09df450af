// What the Commons says about agents' work.
import { type Announcement, bold, event } from './announcements.ts';
import { literal } from './markdown.ts';
import {
  type Approval,
  type InboxItem,
  type Pause,
  type Scope,
  type Step,
  type Task,
  VERDICTS,
} from './work.ts';

const list = (names: readonly string[]): string => new Intl.ListFormat('en').format(names);

export const absence = (names: readonly string[]): string =>
  `${list(names.map(bold))} ${names.length > 1 ? 'are' : 'is'} offline. Your message waits in their inbox.`;

export const setAside = (item: InboxItem, name: string): Announcement =>
  event(
    'inbox_set_aside',
    `${bold(name)} took the same inbox item ${item.attempts} times without finishing it, so it has been set aside. ` +
      `It is item ${item.id}, a ${item.kind === 'direct' ? 'direct message' : item.kind}. Check that agent's log. ` +
      `\`commons inbox --as ${item.instance_id} --release ${item.id}\` revives it.`,
    { instance_id: item.instance_id, item_id: String(item.id) },
  );

export const loopStopped = (
  names: readonly string[],
  minutes: number,
  elsewhere: string | null,
): Announcement =>
  event(
    'loop_guard',
    `⏸️ ${list(names.map(bold))} kept answering each other with no person speaking, so they are held ` +
      (elsewhere === null
        ? `here for ${minutes} minutes. Any message from a person lets them go on.`
        : `for ${minutes} minutes in ${literal(elsewhere)}. \`!commons resume NAME\` lets one go on.`),
    {},
  );

const whoAndWhere = ({ channel_id }: Scope, name: string | null): [string, string] => [
  name === null ? 'all agents' : bold(name),
  channel_id === null ? 'everywhere' : 'in this channel',
];

export function paused(pause: Omit<Pause, 'id'>, name: string | null, by: string): Announcement {
  const [who, where] = whoAndWhere(pause, name);
  return event(
    'paused',
    `⏸️ ${bold(by)} has paused ${who} ${where}${pause.reason ? `: ${literal(pause.reason)}` : '.'}`,
    {},
  );
}

export function resumed(scope: Scope, name: string | null, by: string): Announcement {
  const [who, where] = whoAndWhere(scope, name);
  return event('resumed', `▶️ ${bold(by)} has resumed ${who} ${where}.`, {});
}

export const howToDecide = (expires: Date): string =>
  `**Approval requested.** React with ${VERDICTS.approved} or ${VERDICTS.refused} ` +
  `before ${expires.toISOString().slice(0, 16).replace('T', ' ')} UTC.`;

export function verdict({ status }: Approval, by: string | null): string {
  if (by === null) return '⌛ Nobody decided in time, so this request has expired.';
  return `${status === 'approved' ? '✅ Approved' : '❌ Refused'} by ${bold(by)}.`;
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

export const taskCompleted = (task: Task): Announcement =>
  aboutTask(task, 'completed', '✅ The task is complete, and this channel is now archived.');

export const taskCancelled = (task: Task, by: string, reason: string | null): Announcement =>
  aboutTask(task, 'cancelled', `${bold(by)} has cancelled the task${reason ? `: ${literal(reason)}` : '.'}`);
