import { text } from 'node:stream/consumers';
import type { Answer, Client } from '../../../client/index.ts';
import { StartError } from '../../config/start-error.ts';
import { shownIn } from '../../features/schedules/zones.ts';
import { idOfAgent } from './agent-names.ts';
import type { ShellOptions } from './connect.ts';
import { indented, listText, oneLine, show } from './terminal.ts';

export interface AddOptions extends ShellOptions {
  channel: string;
  timezone?: string;
  task?: true;
  agent?: string[];
}

export type ListOptions = ShellOptions & { channel?: string; ended?: true };

type Schedule = Answer<'GET /api/schedules/{schedule_id}'>;

/** Intl gives none, or `Etc/Unknown`, if `TZ` names a zone that it does not know. */
function localZone(): string | undefined {
  const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
  return timeZone === 'Etc/Unknown' ? undefined : timeZone;
}

function scheduleText(schedule: Schedule): string {
  const { schedule_id, channel_id, created_by, repeats, timezone, next_run_at, problem, task } = schedule;
  const facts = [
    `${schedule_id} in ${channel_id} by ${created_by}`,
    task && `a task for ${task.agents.join(', ') || 'the CORE agents'}`,
    repeats === null ? 'once' : `${repeats} (${timezone})`,
    next_run_at === null
      ? schedule.status
      : `next on ${shownIn(localZone() ?? timezone, new Date(next_run_at))}`,
    problem !== null && `did not run, because ${problem}`,
  ];
  return `${oneLine(facts.filter(Boolean).join('; '))}\n${indented(schedule.content)}`;
}

export async function add(client: Client, when: string, words: string[], options: AddOptions): Promise<void> {
  if (words.length === 0 && process.stdin.isTTY)
    throw new StartError('give the text as an argument, or pipe it in');
  const { channel: channel_id, timezone = localZone(), agent = [] } = options;
  const content = words.join(' ') || (await text(process.stdin)).trimEnd();
  const agents = await Promise.all(agent.map((name) => idOfAgent(client, name, { anyServer: true })));
  const task = options.task || agents.length > 0 ? { agents } : null;
  show(
    options,
    await client.request('POST /api/schedules', { channel_id, content, when, timezone, task }),
    scheduleText,
  );
}

export async function list(client: Client, options: ListOptions): Promise<void> {
  const { channel: channel_id, ended } = options;
  const all: Schedule[] = [];
  for (let cursor: string | null | undefined; cursor !== null;) {
    const page: Answer<'GET /api/schedules'> = await client.request('GET /api/schedules', {
      channel_id,
      ended,
      cursor,
    });
    all.push(...page.schedules);
    cursor = page.pagination.next_cursor;
  }
  show(options, all, () => listText(all, scheduleText, 'There are no such schedules.'));
}

export async function showOne(client: Client, schedule_id: string, options: ShellOptions): Promise<void> {
  show(options, await client.request('GET /api/schedules/{schedule_id}', { schedule_id }), scheduleText);
}

export async function cancel(client: Client, schedule_id: string, options: ShellOptions): Promise<void> {
  const answer = await client.request('DELETE /api/schedules/{schedule_id}', { schedule_id });
  show(options, answer, () => 'The schedule is cancelled.');
}
