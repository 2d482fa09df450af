import type { Command } from 'commander';
import { homeOption } from '../options.ts';
import type { ShellOptions } from '../shell/connect.ts';
import type { EraseOptions, ExportOptions } from '../shell/privacy.ts';
import { adminCommand, withCommands } from './administration.ts';

const shell = () => import('../shell/privacy.ts');

const run = withCommands(shell);

const WHO = "a Matrix id such as @ada:example.org, or an agent's id";

export function registerPrivacy(program: Command): void {
  const data = program.command('data').description("export or erase one person's data");
  adminCommand(data, 'export', 'write all that they have written and done, as JSON')
    .argument('<id>', WHO)
    .option('-o, --output <file>', 'a new file, instead of standard output')
    .action((id: string, options: ExportOptions) =>
      run(options, (privacy) => privacy.exportData(id, options)),
    );
  adminCommand(data, 'erase', 'erase what they have written, here and in Matrix, and wait for that')
    .argument('<id>', WHO)
    .option('--yes', 'go ahead; it cannot be undone')
    .action((id: string, options: EraseOptions) =>
      run(options, (privacy, client) => privacy.erase(client, id, options)),
    );

  const key = program.command('key').description('manage the key that encrypts direct messages');
  adminCommand(key, 'status', 'show which keys the records are encrypted with').action(
    (options: ShellOptions) => run(options, (privacy, client) => privacy.showKeys(client, options)),
  );
  key
    .command('rotate')
    .description('give the data folder a new key, with which its next start encrypts everything')
    .addOption(homeOption())
    .option('--json', 'print JSON')
    .action(async (options: ShellOptions) => {
      (await shell()).rotateKey(options);
    });
  key
    .command('prune')
    .description("remove the running data folder's old keys, once nothing needs them")
    .addOption(homeOption())
    .option('--json', 'print JSON')
    .action((options: ShellOptions) => run(options, (privacy, client) => privacy.pruneKeys(client, options)));
}
