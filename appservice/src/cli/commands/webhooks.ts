import type { Command } from 'commander';
import { wholeNumber } from '../options.ts';
import type { ShellOptions } from '../shell/connect.ts';
import { adminCommand, withCommands } from './administration.ts';

const run = withCommands(() => import('../shell/webhooks.ts'));

export function registerWebhooks(program: Command): void {
  const webhook = program
    .command('webhook')
    .description('let tools post into channels, and answer for agents');
  adminCommand(webhook, 'add', "print a secret address that takes what Slack's incoming webhooks take")
    .argument('<channel>', "the channel's id")
    .argument('<name>', 'the author of its messages, such as Alertmanager')
    .option('--wake <agents...>', 'the agents that each message wakes')
    .action((channel: string, name: string, options: ShellOptions & { wake?: string[] }) =>
      run(options, (webhooks, client) => webhooks.add(client, channel, name, options)),
    );
  adminCommand(webhook, 'list', 'list the webhooks of channels and of agents').action(
    (options: ShellOptions) => run(options, (webhooks, client) => webhooks.list(client, options)),
  );
  adminCommand(webhook, 'revoke', "revoke a channel's webhook; its messages stay")
    .argument('<webhook>', 'its name or its id')
    .action((which: string, options: ShellOptions) =>
      run(options, (webhooks, client) => webhooks.revoke(client, which, options)),
    );
  adminCommand(
    webhook,
    'set',
    "post an agent's inbox items to an address, and print the new secret that signs them",
  )
    .argument('<agent>', "the agent's name or id")
    .argument('<address>', 'such as https://bot.example.org/commons')
    .option('--timeout <seconds>', 'how long the endpoint has to answer', wholeNumber(1, 300), 30)
    .action((agent: string, address: string, options: ShellOptions & { timeout: number }) =>
      run(options, (webhooks, client) => webhooks.set(client, agent, address, options)),
    );
  adminCommand(webhook, 'unset', "stop posting an agent's items, which then wait in its inbox")
    .argument('<agent>', "the agent's name or id")
    .action((agent: string, options: ShellOptions) =>
      run(options, (webhooks, client) => webhooks.unset(client, agent, options)),
    );
}
