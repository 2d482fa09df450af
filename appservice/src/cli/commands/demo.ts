import type { Command } from 'commander';
import { stopSignal } from '../../stack/stop-signal.ts';
import { wholeNumber, homeOption } from '../options.ts';

export function registerDemo(program: Command): void {
  program
    .command('demo')
    .description('play a short scene on the running stack: instances talk, and a pattern is promoted')
    .addOption(homeOption())
    .option('--federated', 'instead, start two servers of its own, promote a pattern across them, and stop')
    .option('--base-port <n>', 'with --federated, use ports N to N+19', wholeNumber(1024, 65516), 8100)
    .action(async (options: { home: string; federated?: true; basePort: number }) => {
      if (options.federated) {
        const signal = stopSignal();
        const { playFederatedDemo } = await import('../../operations/demo/federated.ts');
        return playFederatedDemo(options.basePort, signal);
      }
      const { playDemo } = await import('../../operations/demo/local.ts');
      const { readConnection } = await import('../../stack/connection.ts');
      await playDemo(readConnection(options.home));
    });
}
