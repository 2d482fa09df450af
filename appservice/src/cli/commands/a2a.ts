import type { Command } from 'commander';
import type { ExposeOptions } from '../shell/a2a.ts';
import type { ShellOptions } from '../shell/connect.ts';
import { adminCommand, withCommands } from './administration.ts';

const run = withCommands(() => import('../shell/a2a.ts'));

export function registerA2a(program: Command): void {
  const a2a = program.command('a2a').description('let other programs call agents over the A2A protocol');
  adminCommand(a2a, 'expose', "give an agent a public card, and print the card's address")
    .argument('<name>', "the agent's name or id")
    .option('--description <text>', 'what the card says of it')
    .action((name: string, options: ExposeOptions) =>
      run(options, (commands, client) => commands.setExposed(client, name, true, options)),
    );
  adminCommand(a2a, 'hide', "take an agent's card away, and refuse A2A calls to it")
    .argument('<name>', "the agent's name or id")
    .action((name: string, options: ShellOptions) =>
      run(options, (commands, client) => commands.setExposed(client, name, false, options)),
    );
  adminCommand(a2a, 'list', 'list the exposed agents, with their cards').action((options: ShellOptions) =>
    run(options, (commands, client) => commands.listExposed(client, options)),
  );
}
