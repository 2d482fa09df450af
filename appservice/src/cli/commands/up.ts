import type { Command } from 'commander';
import { homeOption, serverNameOption, wholeNumber } from '../options.ts';
import { stopSignal } from '../stop-signal.ts';

export function registerUp(program: Command): void {
  program
    .command('up')
    .description('run PostgreSQL, Synapse and the Commons on this machine, until Ctrl-C')
    .addOption(homeOption())
    .option(
      '--base-port <n>',
      'use ports N to N+9: the API is N+1, PostgreSQL N+2 and Synapse N+8',
      wholeNumber(1024, 65526),
      8000,
    )
    .addOption(serverNameOption())
    .option('--no-element', 'do not serve Element on port N (it is not served yet)')
    .action(async (options: { home: string; basePort: number; serverName?: string }) => {
      const signal = stopSignal();
      const { runStack } = await import('../stack/run.ts');
      await runStack(options, signal);
    });
}
