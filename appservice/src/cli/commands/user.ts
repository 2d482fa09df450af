import type { Command } from 'commander';
import type { ShellOptions } from '../shell/connect.ts';
import { adminCommand, administer } from './administration.ts';

const NAME = 'the part of the Matrix id before the colon, such as ada';

export function registerUser(program: Command): void {
  const user = program.command('user').description("manage people's accounts");
  adminCommand(user, 'add', 'make an account that is already in the default rooms, and print its password')
    .argument('<name>', NAME)
    .option('--reopen', 'give a removed account back to the same person, with its messages and direct chats')
    .action((name: string, options: ShellOptions & { reopen?: boolean }) =>
      administer(options, (admin, client) => admin.addPerson(client, name, options)),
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
