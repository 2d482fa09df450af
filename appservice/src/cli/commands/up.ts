import type { Command } from 'commander';
import { DEFAULT_BASE_PORT } from '../../stack/addresses.ts';
import type { StackOptions } from '../../stack/run.ts';
import { stopSignal } from '../../stack/stop-signal.ts';
import { homeOption, serverNameOption, wholeNumber } from '../options.ts';

export function registerUp(program: Command): void {
  program
    .command('up')
    .description('run PostgreSQL, Synapse, the Commons and Element on this machine, until Ctrl-C')
    .addOption(homeOption())
    .option(
      '--base-port <n>',
      'use ports N to N+9: Element is N, the API N+1, PostgreSQL N+2, Synapse N+8 and federation on this machine N+9',
      wholeNumber(1024, 65526),
      DEFAULT_BASE_PORT,
    )
    .addOption(serverNameOption())
    .option(
      '--public-url <url>',
      "serve at this https:// address behind a proxy, and write the proxy's configuration; later starts remember it",
    )
    .option('--no-public-url', 'give that address up')
    .option('--no-element', 'do not serve Element, nor download it')
    .action(async (options: StackOptions) => {
      const signal = stopSignal();
      const { runStack } = await import('../../stack/run.ts');
      await runStack(options, signal);
    });
}
