import { type Command, InvalidArgumentError, Option } from 'commander';
import type { DoctorOptions } from '../../operations/doctor/examine.ts';
import type { Finding } from '../../operations/doctor/finding.ts';
import { stopSignal } from '../../stack/stop-signal.ts';
import type { BackupOptions } from '../backup.ts';
import { configOption, homeOption, wholeNumber } from '../options.ts';
import type { ExportOptions, ImportOptions, JobOptions, RebuildOptions } from '../recovery.ts';

const commands = () => import('../backup.ts');

const optionsOf = (command: Command): BackupOptions => ({
  ...command.opts<BackupOptions>(),
  namesHome: command.getOptionValueSource('home') === 'cli',
});

export function registerBackup(program: Command): void {
  program
    .command('backup')
    .description('copy a data folder, running or not, or the database and config of `commons serve`')
    .argument('[folder]', "a new folder; by default one in the data folder's backups/")
    .addOption(homeOption())
    .addOption(configOption())
    .option('--json', 'print the result as JSON')
    .action(async (folder: string | undefined, _options, command: Command) =>
      (await commands()).backUp(folder, optionsOf(command)),
    );

  program
    .command('restore')
    .description("fill a new data folder, or a config's empty database, from a backup")
    .argument('<folder>', 'what `commons backup` made')
    .addOption(homeOption())
    .addOption(configOption().conflicts('replace'))
    .option('--replace', 'if the data folder holds a Commons, set that aside in its backups/')
    .option('--json', 'print the result as JSON')
    .action(async (folder: string, _options, command: Command) =>
      (await commands()).restore(folder, optionsOf(command)),
    );
}

export function registerDoctor(program: Command): void {
  program
    .command('doctor')
    .description('name what is wrong or unavailable, and how to fix it; exits with 1 if anything is wrong')
    .addOption(homeOption())
    .addOption(configOption())
    .addOption(new Option('--registration <file>', "also compare the homeserver's copy with the config"))
    .option('--json', 'print the findings as JSON')
    .action(async (options: DoctorOptions & { json?: true }) => {
      const { examine } = await import('../../operations/doctor/examine.ts');
      const findings = await examine(options);
      console.log(options.json ? JSON.stringify({ findings }) : describeFindings(findings));
      if (findings.some(({ status }) => status === 'wrong')) process.exitCode = 1;
    });
}

function describeFindings(findings: Finding[]): string {
  const width = Math.max(13, ...findings.map(({ check }) => check.length));
  const lines = findings.flatMap(({ status, check, detail, fix }) => [
    // The detail may quote a server, so control characters are taken out.
    `${status.padEnd(13)}${check.padEnd(width)} ${detail.replace(/\p{Cc}+/gu, ' ')}`,
    ...(fix === undefined ? [] : [`${' '.repeat(width + 14)}Fix: ${fix}`]),
  ]);
  const faults = findings.filter(({ status }) => status === 'wrong').map(({ check }) => check);
  return [...lines, '', faults.length === 0 ? 'Nothing is wrong.' : `Wrong: ${faults.join(', ')}.`].join(
    '\n',
  );
}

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
    .option(
      '--discard-unrelayed',
      'with --replace, also discard digested messages and those of tasks without a room, which Matrix does not hold',
    )
    .action(async (options: RebuildOptions) => (await import('../recovery.ts')).rebuild(options));
  job(program, 'verify', 'compare the database with Matrix; exits with 2 if they differ').action(
    async (options: JobOptions) => (await import('../recovery.ts')).verify(options),
  );
  job(program, 'export', 'write agents, tokens, channels, history and the library to a file, to move them')
    .argument('<file>', 'the file to make')
    .option('--no-files', 'leave attached files out')
    .action(async (file: string, options: ExportOptions) =>
      (await import('../recovery.ts')).exportFile(file, options),
    );
  job(program, 'import', 'load an export into a new Commons that is stopped, and send its history to Matrix')
    .argument('<file>', 'what `commons export` wrote')
    .option(
      '--person <old=new>',
      "give a person's places to their account here; repeat it for each",
      addPerson,
    )
    .action(async (file: string, options: ImportOptions) =>
      (await import('../recovery.ts')).importFile(file, options),
    );
}

export function registerDemo(program: Command): void {
  program
    .command('demo')
    .description('play a short scene on the running stack: instances talk, and a pattern is promoted')
    .addOption(homeOption())
    .option('--federated', 'instead, start two servers of its own that share a task and its lesson, and stop')
    .option('--base-port <n>', 'with --federated, use ports N to N+19', wholeNumber(1024, 65516), 8100)
    .action(async (options: { home: string; federated?: true; basePort: number }) => {
      if (options.federated) {
        const signal = stopSignal();
        const { playFederatedDemo } = await import('../../operations/demo/federated.ts');
        return playFederatedDemo(options.basePort, signal);
      }
      const { playDemo } = await import('../../operations/demo/local.ts');
      const { readConnection } = await import('../../stack/connection.ts');
      await playDemo(readConnection(options.home));
    });
}
