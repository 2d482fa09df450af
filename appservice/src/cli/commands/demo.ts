import type { Command } from 'commander';
import { homeOption } from '../options.ts';

export function registerDemo(program: Command): void {
  program
    .command('demo')
    .description('play a short scene on the running stack: instances talk, and a pattern is promoted')
    .addOption(homeOption())
    .action(async (options: { home: string }) => {
      const { playDemo } = await import('../demo.ts');
      const { readConnection } = await import('../stack/connection.ts');
      await playDemo(readConnection(options.home));
    });
}
