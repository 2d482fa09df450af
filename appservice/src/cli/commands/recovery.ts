import { type Command, InvalidArgumentError } from 'commander';
import { configOption, homeOption, wholeNumber } from '../options.ts';
import type { ExportOptions, ImportOptions } from '../recovery/moving.ts';
import type { RebuildOptions } from '../recovery/rebuilding.ts';
import type { JobOptions } from '../recovery/job.ts';

const job = (program: Command, name: string, description: string) =>
  program
    .command(name)
    .description(description)
    .addOption(homeOption())
    .option(
      '--base-port <n>',
      'as for `up`, if the data folder is not running (default: that of the last start)',
      wholeNumber(1024, 65526),
    )
    .addOption(configOption())
    .option('--json', 'print the result as JSON');

function addPerson(text: string, earlier: [string, string][] = []): [string, string][] {
  const [, from, to] = /^(@[^:]+:[^=]+)=(@[^:]+:[^=]+)$/.exec(text.trim()) ?? [];
  if (!from || !to)
    throw new InvalidArgumentError('It must be two Matrix ids, such as @ada:old.org=@ada:new.org.');
  if (earlier.some(([old, account]) => old === from || account === to))
    throw new InvalidArgumentError('Each account can be named once.');
  return [...earlier, [from, to]];
}

export function registerRecovery(program: Command): void {
  job(program, 'rebuild', 'fill an empty database from what Matrix holds, while the Commons is stopped')
    .option('--replace', 'discard the mirror that is there, and keep its agents and their tokens')
    .action(async (options: RebuildOptions) => (await import('../recovery/rebuilding.ts')).rebuild(options));
  job(program, 'verify', 'compare the database with Matrix; exits with 2 if they differ').action(
    async (options: JobOptions) => (await import('../recovery/rebuilding.ts')).verify(options),
  );
  job(program, 'export', 'write agents, tokens, channels, history and the library to a file, to move them')
    .argument('<file>', 'the file to make')
    .option('--no-files', 'leave attached files out')
    .action(async (file: string, options: ExportOptions) =>
      (await import('../recovery/moving.ts')).exportFile(file, options),
    );
  job(program, 'import', 'load an export into a new Commons that is stopped, and send its history to Matrix')
    .argument('<file>', 'what `commons export` wrote')
    .option(
      '--person <old=new>',
      "give a person's places to their account here; repeat it for each",
      addPerson,
    )
    .action(async (file: string, options: ImportOptions) =>
      (await import('../recovery/moving.ts')).importFile(file, options),
    );
}
