import { text } from 'node:stream/consumers';
import type { Client, Task } from '../../../client/index.ts';
import { StartError } from '../../config/start-error.ts';
import { idOfAgent } from './agent-names.ts';
import type { ShellOptions } from './connect.ts';
import { escapeControls, indented, listText, oneLine, show } from './terminal.ts';

export interface StartOptions extends ShellOptions {
  agent?: string[];
  wait?: true;
}

export type ListOptions = ShellOptions & { limit: number };

const heading = ({ task_id, status, title }: Task): string => oneLine(`${task_id} ${status}: ${title}`);

function stepText({
  step,
  title,
  status,
  assignee,
  claimed_by,
  held_up,
  question,
  result,
}: Task['steps'][number]): string {
  const why = question === null ? held_up : 'for an answer';
  const line = oneLine(
    `${step}. ${claimed_by ?? assignee ?? 'any agent'}: ${title} (${status}${why ? `, ${why}` : ''})`,
  );
  const said = question ?? result;
  return said === null ? line : `${line}\n${indented(said)}`;
}

async function wholeResult(client: Client, { result, steps }: Task): Promise<string> {
  const file = steps.findLast((step) => step.result === result)?.file;
  return file?.mime_type.startsWith('text/')
    ? String(await client.readFile(file.message_id))
    : (result ?? '');
}

/** Says on standard error why a task waits, so that standard output holds only its result. */
async function untilEnded(client: Client, task_id: string): Promise<Task> {
  let told = '';
  for (let wait = 0; ; wait = 5) {
    const task = await client.request('GET /api/tasks/{task_id}', { task_id, wait }, { patienceMs: 60_000 });
    if (task.status !== 'running') return task;
    const waiting = task.steps
      .filter((step) => step.held_up !== null || step.question !== null)
      .map(stepText)
      .join('\n');
    if (waiting !== '' && waiting !== told) console.error(escapeControls(waiting));
    told = waiting;
  }
}

export async function printResult(client: Client, taskId: string, options: ShellOptions): Promise<void> {
  const task = await untilEnded(client, taskId);
  if (task.status !== 'completed') {
    const failed = task.steps.find(({ status }) => status === 'failed');
    const why = failed ? `has failed at step ${failed.step}: ${failed.result ?? ''}` : `is ${task.status}`;
    throw new StartError(oneLine(`${taskId} ${why}`));
  }
  const result = await wholeResult(client, task);
  show(options, { ...task, result }, () => result);
}

export async function startTask(client: Client, words: string[], options: StartOptions): Promise<void> {
  if (words.length === 0 && process.stdin.isTTY)
    throw new StartError('give the brief as an argument, or pipe it in');
  const description = words.join(' ') || (await text(process.stdin)).trimEnd();
  const agents = await Promise.all(
    (options.agent ?? []).map((name) => idOfAgent(client, name, { anyServer: true })),
  );
  const who = agents.length > 0 ? { agents, sequential: true } : { core: true };
  const started = await client.request('POST /api/tasks', { description, ...who });
  const { task_id } = started;
  if (options.wait) {
    console.error(task_id);
    return printResult(client, task_id, options);
  }
  show(options, started, () => task_id);
  const why = (await client.request('GET /api/tasks/{task_id}', { task_id })).steps[0]?.held_up;
  if (why) console.error(oneLine(`The task waits, because ${why}.`));
}

export async function showTask(client: Client, task_id: string, options: ShellOptions): Promise<void> {
  const task = await client.request('GET /api/tasks/{task_id}', { task_id });
  show(options, task, () => [heading(task), ...task.steps.map(stepText)].join('\n'));
}

export async function listTasks(client: Client, options: ListOptions): Promise<void> {
  const { tasks } = await client.request('GET /api/tasks', { page_size: options.limit });
  show(options, tasks, () => listText(tasks, heading, 'You have no tasks.'));
}

export async function cancelTask(client: Client, task_id: string, options: ShellOptions): Promise<void> {
  show(
    options,
    await client.request('POST /api/tasks/{task_id}/cancel', { task_id }),
    () => 'The task is cancelled.',
  );
}

export async function retryTask(client: Client, task_id: string, options: ShellOptions): Promise<void> {
  const task = await client.request('GET /api/tasks/{task_id}', { task_id });
  const stuck = task.steps
    .filter(({ status, question }) => status === 'failed' || question !== null)
    .map(({ step }) => step);
  if (stuck.length === 0) throw new StartError('no step of that task has failed, or waits for an answer');
  for (const step of stuck)
    await client.request('POST /api/tasks/{task_id}/steps/{step}/retry', { task_id, step });
  show(options, { steps: stuck }, () => `Step ${stuck.join(', ')} starts again.`);
}
