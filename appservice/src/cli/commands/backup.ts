import type { Command } from 'commander';
import type { BackupOptions } from '../../operations/backup/commands.ts';
import { configOption, homeOption } from '../options.ts';

const commands = () => import('../../operations/backup/commands.ts');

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
    .action(async (folder: string, _options, command: Command) =>
      (await commands()).restore(folder, optionsOf(command)),
    );
}
