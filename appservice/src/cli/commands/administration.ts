import type { Command } from 'commander';
import type { Client } from '../../../client/index.ts';
import { withAddress } from '../options.ts';
import type { FailureOptions } from '../shell/administration.ts';
import type { ShellOptions } from '../shell/connect.ts';

export const adminCommand = (parent: Command, name: string, description: string): Command =>
  withAddress(parent.command(name)).description(description).option('--json', 'print JSON');

/** Returns a function that loads a module of commands, and runs one of them with a client of the API. */
export const withCommands =
  <Commands>(load: () => Promise<Commands>) =>
  async (
    options: ShellOptions,
    run: (commands: Commands, client: Client) => Promise<void>,
  ): Promise<void> => {
    const [{ withClient }, commands] = await Promise.all([import('../shell/connect.ts'), load()]);
    await withClient(options, (client) => run(commands, client));
  };

export const administer = withCommands(() => import('../shell/administration.ts'));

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

const NAME = 'the part of the Matrix id before the colon, such as ada';

export function registerUser(program: Command): void {
  const user = program.command('user').description("manage people's accounts");
  adminCommand(user, 'add', 'make an account that is already in the default rooms, and print its password')
    .argument('<name>', NAME)
    .option('--reopen', 'give a removed account back to the same person, with its messages and direct chats')
    .action((name: string, options: ShellOptions & { reopen?: boolean }) =>
      administer(options, (admin, client) => admin.addPerson(client, name, options)),
    );
  adminCommand(user, 'list', 'list the people of this server whom the Commons has seen')
    .option('--removed', 'list the removed ones instead')
    .action((options: ShellOptions & { removed?: true }) =>
      administer(options, (admin, client) => admin.listPeople(client, options)),
    );
  adminCommand(
    user,
    'remove',
    'deactivate an account, revoke its tokens and end its roles; what they said stays',
  )
    .argument('<name>', `${NAME}, or the whole id`)
    .action((name: string, options: ShellOptions) =>
      administer(options, (admin, client) => admin.removePerson(client, name, options)),
    );
  adminCommand(user, 'reset-password', 'print a new password, and sign them out everywhere')
    .argument('<name>', `${NAME}, or the whole id`)
    .action((name: string, options: ShellOptions) =>
      administer(options, (admin, client) => admin.resetPassword(client, name, options)),
    );
}
