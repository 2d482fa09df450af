import type { Command } from 'commander';
import { type TargetOptions, withAddress } from '../target.ts';
import { registerRun } from './agent-run.ts';

export function registerAgent(program: Command): void {
  const agent = program.command('agent').description('add agents and run them');
  registerAdd(agent);
  registerRun(agent);
}

function registerAdd(agent: Command): void {
  withAddress(agent.command('add'))
    .description('register an agent, and print its token and its MCP configuration; safe to repeat')
    .argument('<name>', 'such as scout or "Code Reviewer"')
    .option('--json', 'print {"instance_id", "instance_name", "matrix_id", "url", "token", "mcp"}')
    .action(async (name: string, options: TargetOptions & { json?: true }) => {
      const { addAgent, introduce } = await import('../add-agent.ts');
      const added = await addAgent(name, options);
      console.log(options.json ? JSON.stringify(added) : introduce(added));
    });
}
