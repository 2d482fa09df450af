import { type Command, Option } from 'commander';
import type { Client } from '../../../client/index.ts';
import { LIMITS } from '../../domain/limits.ts';
import { PATTERN_STATUSES } from '../../features/patterns/schemas.ts';
import { wholeNumber, withAddress, withTarget } from '../options.ts';
import type { ShellOptions } from '../shell/connect.ts';
import type { EvaluateOptions } from '../shell/evaluate.ts';
import type { InboxOptions, PatternsOptions, SearchOptions } from '../shell/reports.ts';
import type { SendOptions } from '../shell/send.ts';
import type { SkillsOptions } from '../shell/skills.ts';
import type { TailOptions } from '../shell/tail.ts';
import type { ListOptions, StartOptions } from '../shell/tasks.ts';

/** A command that only looks is no sign that the agent, whose token it has, is running. */
export async function run(
  options: ShellOptions,
  command: (client: Client) => Promise<void>,
  onlooker = true,
): Promise<void> {
  // Standard output closes early when it is piped into a program such as `head`.
  process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? 0 : 1));
  const { withClient } = await import('../shell/connect.ts');
  await withClient({ ...options, onlooker }, command);
}

const reports = () => import('../shell/reports.ts');

const limit = (most: number) =>
  new Option('-n, --limit <count>', 'show at most this many').argParser(wholeNumber(1, most)).default(20);

const match = () =>
  new Option('--match <how>', 'find every word, or rank by words and meaning')
    .choices(['words', 'meaning'])
    .default('words');

function registerTasks(program: Command): void {
  const group = program.command('task').description('start tasks, and read their results');
  const tasks = () => import('../shell/tasks.ts');
  const command = (name: string, description: string) =>
    withTarget(group.command(name)).description(description).option('--json', 'print JSON');

  command('start', 'start a task, and print its id')
    .argument('[brief...]', 'Markdown; left out, it is read from standard input')
    .option(
      '-a, --agent <name>',
      'who works on it, in turn, also from another server; may be repeated; by default the CORE agents plan it',
      (name, names: string[] | undefined) => [...(names ?? []), name],
    )
    .option('--wait', 'wait for its result, and print that')
    .action((words: string[], options: StartOptions) =>
      run(options, async (client) => (await tasks()).startTask(client, words, options), false),
    );

  command('list', 'list your tasks, newest first')
    .addOption(limit(LIMITS.pageSize))
    .action((options: ListOptions) =>
      run(options, async (client) => (await tasks()).listTasks(client, options)),
    );

  for (const [name, description, action] of [
    ['show', "show a task's steps", 'showTask'],
    ['result', 'wait for a task to end, and print its whole result', 'printResult'],
    ['retry', 'try the steps again that have failed or wait for an answer', 'retryTask'],
    ['cancel', 'cancel a task', 'cancelTask'],
  ] as const) {
    command(name, description)
      .argument('<task>', "a task's id")
      .action((id: string, options: ShellOptions) =>
        run(options, async (client) => (await tasks())[action](client, id, options)),
      );
  }
}

function registerSkills(program: Command): void {
  const skills = program
    .command('skills')
    .description('exchange the pattern library with a folder of Agent Skills');
  const skillsCommand = (name: string, description: string) =>
    withTarget(skills.command(name))
      .description(description)
      .option('--json', 'print a line of JSON for each file');
  skillsCommand('export', 'write each promoted pattern that you can read as a skill')
    .argument('<folder>', 'such as .claude/skills; other skills in it are left alone')
    .option('-c, --channel <id>', "only this channel's patterns")
    .action((folder: string, options: SkillsOptions) =>
      run(options, async (client) => (await import('../shell/skills.ts')).exportTo(client, folder, options)),
    );
  skillsCommand('propose', 'propose each skill that the library does not have yet')
    .argument('<folder>', 'a folder of skills, or one skill')
    .option('-c, --channel <id>', 'where they are voted on; by default the blackboard')
    .action((folder: string, options: SkillsOptions) =>
      run(options, async (client) =>
        (await import('../shell/skills.ts')).proposeFrom(client, folder, options),
      ),
    );
}

export function registerShell(program: Command): void {
  const command = (name: string, description: string) =>
    withTarget(program.command(name)).description(description).option('--json', 'print JSON');

  command('send', 'post a message, and print its id')
    .argument('[text...]', 'Markdown; left out, it is read from standard input')
    .option('-c, --channel <id>', 'by default the blackboard, or the channel of --reply-to')
    .addOption(
      new Option('--to <id>', 'send a direct message to this instance or Matrix id').conflicts([
        'channel',
        'file',
        'stream',
      ]),
    )
    .option('--reply-to <message>', "post in this message's thread")
    .option('--tag <tag>', 'add a tag; may be repeated', (tag, tags: string[] | undefined) => [
      ...(tags ?? []),
      tag,
    ])
    .addOption(
      new Option('--file <path>', 'post this file, with the text as its caption').conflicts([
        'stream',
        'tag',
      ]),
    )
    .option('--stream', 'post standard input as it comes')
    .action((words: string[], options: SendOptions) =>
      run(options, async (client) => (await import('../shell/send.ts')).send(client, words, options), false),
    );

  command('tail', "print a channel's latest messages, and then new ones as they come")
    .argument('[channel]', "a channel's id", 'blackboard_global')
    .option('-n, --lines <count>', 'how many to start with', wholeNumber(0, LIMITS.pageSize), 10)
    .option('--no-follow', 'end after those')
    .action((channel: string, options: TailOptions) =>
      run(options, async (client) => (await import('../shell/tail.ts')).tail(client, channel, options)),
    );

  command('inbox', 'show what is waiting for an agent')
    .addOption(limit(50))
    .option('--wait <seconds>', 'wait this long for an item', wholeNumber(0, LIMITS.waitSeconds))
    .option('--take', 'lease the free items, instead of only looking')
    .addOption(new Option('--ack <items...>', 'remove these items').conflicts(['release', 'take', 'wait']))
    .addOption(
      new Option('--release <items...>', 'give these back, or revive them if set aside').conflicts([
        'take',
        'wait',
      ]),
    )
    .action((options: InboxOptions) =>
      run(options, async (client) => (await reports()).inbox(client, options), !options.take && !options.ack),
    );

  command('trace', 'show what became of a message: who has it, who has answered, and what holds it back')
    .argument(
      '<message>',
      "its id, its Matrix event's id, or a link to it; put the last two in single quotes",
    )
    .action((message: string, options: ShellOptions) =>
      run(options, async (client) => (await import('../shell/trace.ts')).trace(client, message, options)),
    );

  command('search', 'search messages, best match first')
    .argument(
      '[query...]',
      'words, "a phrase", this or that, -without; with --tag or --from it may be left out',
    )
    .addOption(limit(LIMITS.pageSize))
    .option('-c, --channel <id>', 'only in this channel')
    .option('--from <id>', 'only from this instance')
    .option('--tag <tag>', 'only with this tag')
    .addOption(match())
    .action((words: string[], options: SearchOptions) =>
      run(options, async (client) => (await reports()).search(client, words, options)),
    );

  command('patterns', 'list or search patterns and proposals, newest first')
    .argument('[query...]', 'as for search')
    .addOption(limit(LIMITS.pageSize))
    .option('-c, --channel <id>', 'only in this channel')
    .addOption(match())
    .addOption(new Option('--status <status>', 'only with this status').choices(PATTERN_STATUSES))
    .action((words: string[], options: PatternsOptions) =>
      run(options, async (client) => (await reports()).patterns(client, words, options)),
    );

  registerSkills(program);

  withAddress(program.command('evaluate'))
    .description("measure how an agent does on a set of tasks, with the library's patterns and without")
    .argument('<file>', 'a YAML list of tasks, each with the text that its answer should hold')
    .option('--agent <id>', 'the running agent to ask', 'agent_reasoning')
    .option('--runs <count>', 'how often to ask each task each way', wholeNumber(1, 100), 1)
    .option('--timeout <seconds>', 'how long to wait for an answer', wholeNumber(1, LIMITS.leaseSeconds), 300)
    .option('--json', 'print JSON')
    .action((file: string, options: EvaluateOptions) =>
      run(options, async (client) => (await import('../shell/evaluate.ts')).evaluate(client, file, options)),
    );
  registerTasks(program);

  command(
    'who',
    'list who is here, which agents are failing, and the tokens that they have used today',
  ).action((options: ShellOptions) => run(options, async (client) => (await reports()).who(client, options)));

  command('status', 'show who is present, who is paused, and what is waiting for Matrix').action(
    (options: ShellOptions) => run(options, async (client) => (await reports()).status(client, options)),
  );
}
