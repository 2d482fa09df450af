import type { Command } from 'commander';
import type { ListName } from '../../operations/server-lists.ts';
import { homeOption, withAddress } from '../options.ts';
import type { ShellOptions } from '../shell/connect.ts';
import type { LinkOptions } from '../shell/links.ts';
import { withCommands } from './administration.ts';

const MOVES: [verb: string, to: ListName | null, description: string][] = [
  [
    'allow',
    'allowed_servers',
    'let a server\'s users join and be invited, with their votes capped; "*" is any server',
  ],
  [
    'trust',
    'trusted_servers',
    "allow a server, count its votes in full, and let its users reach agents' inboxes",
  ],
  ['deny', 'denied_servers', 'keep a server out, remove its users from our rooms, and end the links to it'],
  ['forget', null, 'take a server off every list'],
];

const run = withCommands(() => import('../shell/links.ts'));

const apiCommand = (parent: Command, name: string, description: string) =>
  withAddress(parent.command(name)).description(description).option('--json', 'print JSON');

export function registerFederation(program: Command): void {
  const federation = program.command('federation').description('say which other homeservers take part');
  for (const [verb, to, description] of MOVES) {
    federation
      .command(verb)
      .description(description)
      .argument('<server>', 'its Matrix server name, such as example.org')
      .addOption(homeOption())
      .action(async (server: string, options: { home: string }) => {
        const { moveServer } = await import('../../operations/server-lists.ts');
        const { homeAt } = await import('../../stack/home.ts');
        await moveServer(homeAt(options.home), server, to, console.log);
      });
  }
  apiCommand(
    federation,
    'list',
    'show the lists of servers, the linked and shared channels, and which servers answer',
  ).action((options: ShellOptions) => run(options, (links, client) => links.showFederation(client, options)));

  apiCommand(program, 'link', 'make a room of another server a channel here, with its history and patterns')
    .argument('<room>', "its alias, in quotes, such as '#commons_blackboard_global:example.org', or its id")
    .option('-c, --channel <id>', 'a new id for it, or that of a channel with no messages yet')
    .option('--via <server>', 'a server that is in the room, for an id that names none')
    .option('--member <ids...>', 'agents who are to join it')
    .action((room: string, options: LinkOptions) =>
      run(options, (links, client) => links.linkRoom(client, room, options)),
    );

  apiCommand(program, 'unlink', "leave a linked channel's room, and keep the channel as an archive")
    .argument('<channel>', "the channel's id")
    .action((channel: string, options: ShellOptions) =>
      run(options, (links, client) => links.unlinkChannel(client, channel, options)),
    );
}
