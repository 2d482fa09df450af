import type { Command } from 'commander';
import { withTarget } from '../options.ts';
import type { ShellOptions } from '../shell/connect.ts';
import type { AddOptions, ListOptions } from '../shell/schedules.ts';
import { run } from './shell.ts';

export function registerSchedules(program: Command): void {
  const group = program.command('schedule').description('post messages and start tasks by the clock');
  const schedules = () => import('../shell/schedules.ts');
  const command = (name: string, description: string) =>
    withTarget(group.command(name)).description(description).option('--json', 'print JSON');

  command('add', 'make a schedule, and print its id and its next run')
    .argument(
      '<when>',
      'in quotes: words such as "every weekday at 9", a cron expression or an ISO 8601 time',
    )
    .argument('[text...]', 'Markdown; left out, it is read from standard input')
    .option('-c, --channel <id>', 'where it posts', 'blackboard_global')
    .option('--timezone <zone>', "such as Europe/Berlin; by default this machine's")
    .option('--task', 'start a task with the text as its brief')
    .option(
      '-a, --agent <name>',
      'start a task for this agent; may be repeated; with --task alone, the CORE agents plan it',
      (name, names: string[] | undefined) => [...(names ?? []), name],
    )
    .action((when: string, words: string[], options: AddOptions) =>
      run(options, async (client) => (await schedules()).add(client, when, words, options)),
    );

  command('list', 'list the active schedules, newest first')
    .option('-c, --channel <id>', 'only in this channel')
    .option('--ended', 'list those that have ended instead')
    .action((options: ListOptions) =>
      run(options, async (client) => (await schedules()).list(client, options)),
    );

  for (const [name, description, action] of [
    ['show', 'show a schedule', 'showOne'],
    ['cancel', 'cancel a schedule', 'cancel'],
  ] as const) {
    command(name, description)
      .argument('<schedule>', "a schedule's id")
      .action((id: string, options: ShellOptions) =>
        run(options, async (client) => (await schedules())[action](client, id, options)),
      );
  }
}
