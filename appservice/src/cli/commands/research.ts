import { Argument, type Command, Option } from 'commander';
import { type Dataset, DATASETS, FORMATS } from '../../features/research/schemas.ts';
import { configOption, homeOption, withTarget } from '../options.ts';
import type { DatasetOptions } from '../shell/research.ts';
import type { LoginOptions } from '../sql-logins.ts';

export function registerResearch(program: Command): void {
  const research = program.command('research').description('get data for analysis, as a file or through SQL');
  withTarget(research.command('export'))
    .description('write what you can read as flat rows; the admin token reads only public channels')
    .addArgument(new Argument('<dataset>', 'what to export').choices(DATASETS))
    .addOption(
      new Option('--format <format>', 'by default CSV, unless the file ends in .jsonl').choices(FORMATS),
    )
    .option('-o, --output <file>', 'a new file, instead of standard output')
    .option('-c, --channel <id>', 'only in this channel')
    .option('--from <id>', 'only from this instance')
    .option('--since <date>', 'such as 2025-10-04, "2025-10-04 14:30", yesterday or "7 days ago"; in UTC')
    .option('--until <date>', 'as for --since; a day or a month counts to its end')
    .option('--tag <tag>', 'only states or messages with this tag')
    .option('--marker <marker>', 'only states or messages with this marker')
    .option(
      '--fields <keys>',
      'keys of the metadata that get a column, such as trial,consciousness_state.valence',
    )
    .action(async (dataset: Dataset, options: DatasetOptions) =>
      (await import('../shell/research.ts')).exportDataset(dataset, options),
    );

  const login = research.command('login').description('manage read-only SQL logins');
  const logins = () => import('../sql-logins.ts');
  const command = (name: string, description: string) =>
    login
      .command(name)
      .description(description)
      .addOption(homeOption())
      .addOption(configOption())
      .option('--json', 'print JSON');
  command('add', 'make a read-only SQL login, and print its address with its password')
    .argument('<name>', 'such as ada')
    .option('--private-channels', 'let it read private channels too; it never reads direct messages')
    .action(async (name: string, options: LoginOptions) => (await logins()).add(name, options));
  command('list', 'list the SQL logins').action(async (options: LoginOptions) =>
    (await logins()).list(options),
  );
  command('remove', 'remove a SQL login, and end its sessions')
    .argument('<name>', 'as it was added')
    .action(async (name: string, options: LoginOptions) => (await logins()).remove(name, options));
}
