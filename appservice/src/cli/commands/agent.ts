import { join } from 'node:path';
import { type Command, Option } from 'commander';
import { packageRoot } from '../../../../bin/launcher/paths.js';
import { LIMITS } from '../../domain/limits.ts';
import type { AddedAgent } from '../../operations/add-agent.ts';
import { MCP_CLIENTS, type McpClient } from '../../operations/mcp-clients.ts';
import { pythonSetUp } from '../../operations/python-set-up.ts';
import type { TargetOptions } from '../../operations/target.ts';
import { homeOption, preferTypedHome, wholeNumber, withAddress, withTarget } from '../options.ts';
import type { RunOptions } from '../run-agent.ts';
import type { RunnerOptions } from '../run-runner.ts';
import type { ShellOptions } from '../shell/connect.ts';
import { adminCommand, administer } from './administration.ts';

export function registerAgent(program: Command): void {
  const agent = program.command('agent').description('add, run and manage agents');
  registerAdd(agent);
  registerRun(agent);
  registerManaging(agent);
}

function registerManaging(agent: Command): void {
  const about = (name: string, description: string) =>
    adminCommand(agent, name, description).argument('<name>', "the agent's name or id");
  adminCommand(agent, 'list', 'list the agents, with how many tokens each has')
    .option('--removed', 'list the removed ones instead')
    .action((options: ShellOptions) =>
      administer(options, (admin, client) => admin.listAgents(client, options)),
    );
  about('remove', 'revoke its tokens, free its work and leave its channels; what it said stays').action(
    (name: string, options: ShellOptions) =>
      administer(options, (admin, client) => admin.removeAgent(client, name, options)),
  );
  about('tokens', "list its tokens by their ids; a person's too, by Matrix id").action(
    (name: string, options: ShellOptions) =>
      administer(options, (admin, client) => admin.listTokens(client, name, options)),
  );
  about('revoke', 'revoke a token, and close what it holds open')
    .argument('[token-id]', 'as `agent tokens` shows it')
    .option('--all', 'revoke all of its tokens')
    .action((name: string, id: string | undefined, options: ShellOptions) =>
      administer(options, (admin, client) => admin.revokeTokens(client, name, id, options)),
    );
  about('rotate', 'replace all of its tokens with a new one').action((name: string, options: ShellOptions) =>
    administer(options, (admin, client) => admin.rotateTokens(client, name, options)),
  );
}

function registerAdd(agent: Command): void {
  withAddress(agent.command('add'))
    .description('register an agent, and print its token and how to connect it; safe to repeat')
    .argument('<name>', 'such as scout or "Code Reviewer"')
    .option('--reopen', 'give a removed id back to the same agent, with what it wrote and was allowed')
    .option('--json', 'print {"instance_id", "instance_name", "matrix_id", "url", "token", "mcp"}')
    .addOption(
      new Option('--client <name>', "print only this MCP client's set-up")
        .choices(Object.keys(MCP_CLIENTS))
        .conflicts('json'),
    )
    .action(
      async (name: string, options: TargetOptions & { json?: true; reopen?: true; client?: McpClient }) => {
        const { addAgent } = await import('../../operations/add-agent.ts');
        const added = await addAgent(name, options);
        if (options.client) {
          const { place, write } = MCP_CLIENTS[options.client];
          const { url, headers } = added.mcp.http.mcpServers.commons;
          // Apart from the set-up, so that the output can go straight into a file.
          console.error(`${place}:\n`);
          console.log(write({ url, headers }));
        } else console.log(options.json ? JSON.stringify(added) : describeAgent(added));
      },
    );
}

function describeAgent(agent: AddedAgent): string {
  return `Agent      ${agent.instance_id}
Matrix id  ${agent.matrix_id}
Address    ${agent.url}${agent.public_url ? `, or from another machine ${agent.public_url}` : ''}
Token      ${agent.token}

Give your MCP client one of these. Over HTTP:

${JSON.stringify(agent.mcp.http, null, 2)}

Over stdio:

${JSON.stringify(agent.mcp.stdio, null, 2)}

Some clients need a form of their own. For one of these, run the command again with --client and its name:
${Object.keys(MCP_CLIENTS).join(', ')}

Or write the agent in Python:

${pythonSetUp(join(packageRoot, 'python'), agent.url, agent.token)}`;
}

export function registerRun(agent: Command): void {
  withAddress(agent.command('run'))
    .description(
      'make a program an agent: it gets each inbox item on standard input, and its output is the reply',
    )
    .usage('[options] <name> -- <command...>')
    .argument('<name>', 'the agent, which is added if it is new')
    .argument('<command...>', 'the program and its arguments, run without a shell')
    .option('--text', 'give it a plain-text prompt instead of JSON')
    .option('--stream', 'post its output as it comes')
    .option('--timeout <seconds>', 'end it after this long', wholeNumber(1, LIMITS.leaseSeconds), 1800)
    .option('--concurrency <count>', 'how many items to work on at once', wholeNumber(1, 50), 1)
    .option(
      '--lease <seconds>',
      'how long an item is held if this process dies',
      wholeNumber(1, LIMITS.leaseSeconds),
      60,
    )
    .action(async (name: string, command: string[], options: RunOptions) => {
      const { runAgent } = await import('../run-agent.ts');
      await runAgent(name, command, options);
    });
}

export function registerRunner(program: Command): void {
  program
    .command('runner')
    .description("run the config's hosted agents, beside `commons serve`; `commons up` starts it for you")
    .option('-c, --config <file>', "the YAML config, instead of the data folder's")
    .addOption(homeOption())
    .option('--url <url>', "the API's address, instead of the config's appservice.url")
    .addOption(
      new Option('--token <token>', "the admin token, instead of the config's").env(
        'COMMONS_API_ADMIN_TOKEN',
      ),
    )
    .hook('preAction', (self) => {
      // With a config, the folder is not where the Commons is looked for.
      if (self.getOptionValue('config') === undefined) preferTypedHome(self);
    })
    .action(async (options: RunnerOptions) => {
      const { runRunner } = await import('../run-runner.ts');
      await runRunner(options);
      // A child that ignores its signal must not keep the runner from ending.
      process.exit();
    });
}

export function registerMcp(program: Command): void {
  withTarget(program.command('mcp'))
    .description(
      "serve an agent's MCP tools on standard input and output; `agent add` prints the configuration",
    )
    .action(async (options: TargetOptions) => {
      const { serveMcp } = await import('../../operations/mcp-proxy.ts');
      await serveMcp(options);
    });
}
