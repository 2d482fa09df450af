import type { Command } from 'commander';
import type { TargetOptions } from '../../operations/target.ts';
import { withTarget } from '../options.ts';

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
