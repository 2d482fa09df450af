import type { Command } from 'commander';
import { LIMITS } from '../../domain/limits.ts';
import { wholeNumber, withAddress } from '../options.ts';
import type { RunOptions } from '../run/agent.ts';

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
      const { runAgent } = await import('../run/agent.ts');
      await runAgent(name, command, options);
    });
}
