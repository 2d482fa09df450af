import type { Command } from 'commander';
import type { Client } from '../../../client/index.ts';
import { withAddress } from '../options.ts';
import type { FailureOptions } from '../shell/administration.ts';
import type { ShellOptions } from '../shell/connect.ts';

type Administration = typeof import('../shell/administration.ts');

export const adminCommand = (parent: Command, name: string, description: string): Command =>
  withAddress(parent.command(name))
    .description(description)
    .option('--json', 'print JSON')
    // A folder that is named outranks the variables, which are often an agent's.
    .hook('preAction', (self) => {
      if (self.getOptionValueSource('home') !== 'cli') return;
      for (const name of ['url', 'token'])
        if (self.getOptionValueSource(name) === 'env') self.setOptionValue(name, undefined);
    });

export async function administer(
  options: ShellOptions,
  command: (administration: Administration, client: Client) => Promise<void>,
): Promise<void> {
  const [{ withClient }, administration] = await Promise.all([
    import('../shell/connect.ts'),
    import('../shell/administration.ts'),
  ]);
  await withClient(options, (client) => command(administration, client));
}

export function registerAdministration(program: Command): void {
  const adminToken = program.command('admin-token').description('manage the admin token');
  adminCommand(
    adminToken,
    'rotate',
    'replace it, and keep the new one in the data folder or print it',
  ).action((options: ShellOptions) =>
    administer(options, (admin, client) => admin.rotateAdminToken(client, options)),
  );

  const deliveries = program
    .command('deliveries')
    .description('see and retry the messages that Matrix refused');
  const filtered = (name: string, description: string) =>
    adminCommand(deliveries, name, description)
      .option('-c, --channel <id>', 'only in this channel')
      .option('--from <id>', 'only from this instance');
  filtered('list', 'list the failed messages, oldest first').action((options: FailureOptions) =>
    administer(options, (admin, client) => admin.listFailures(client, options)),
  );
  filtered('retry', 'send failed messages again')
    .argument('[messages...]', 'their ids')
    .option('--all', 'every one that `list` shows')
    .action((ids: string[], options: FailureOptions) =>
      administer(options, (admin, client) => admin.retryFailures(client, ids, options)),
    );
}
