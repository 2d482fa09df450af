import type { Command } from 'commander';
import type { TargetOptions } from '../../operations/target.ts';
import { withAddress } from '../options.ts';
import type { ShellOptions } from '../shell/connect.ts';
import { adminCommand, administer } from './administration.ts';
import { registerRun } from './agent-run.ts';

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
    .description('register an agent, and print its token and its MCP configuration; safe to repeat')
    .argument('<name>', 'such as scout or "Code Reviewer"')
    .option('--json', 'print {"instance_id", "instance_name", "matrix_id", "url", "token", "mcp"}')
    .action(async (name: string, options: TargetOptions & { json?: true }) => {
      const { addAgent, introduce } = await import('../../operations/add-agent.ts');
      const added = await addAgent(name, options);
      console.log(options.json ? JSON.stringify(added) : introduce(added));
    });
}
