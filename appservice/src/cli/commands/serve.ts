import type { Command } from 'commander';
import { stopSignal, whenAborted } from '../../stack/stop-signal.ts';
import { configOption } from '../options.ts';

/** Everything acknowledged is already committed, so leaving without a clean stop loses nothing. */
const STOP_DEADLINE_MS = 8000;

export function registerServe(program: Command): void {
  program
    .command('serve')
    .description('run the Commons alone, against your own homeserver and database')
    .addOption(configOption())
    .action(async (options: { config?: string }) => {
      const { loadConfig } = await import('../../config/load.ts');
      const config = loadConfig({ file: options.config, env: process.env });

      const [{ openLog }, { startService }] = await Promise.all([
        import('../../log.ts'),
        import('../../main.ts'),
      ]);
      const log = openLog(config.log);
      // Node would print all of the error's fields.
      process.on('uncaughtException', (error) => {
        log.fatal({ err: error }, `crashed with ${error.constructor.name}`);
        process.exit(1);
      });

      const stopRequested = whenAborted(stopSignal()).then(() => {
        log.info('stopping');
        setTimeout(() => {
          log.error('did not stop in time');
          process.exit(1);
        }, STOP_DEADLINE_MS).unref();
      });
      await (await import('../../operations/backup/upgrade.ts')).backUpBeforeMigration(config, log);
      const service = await startService(config, log);
      await stopRequested;
      await service.stop();
      log.info('stopped');
      // Idle keep-alive connections to the homeserver would hold the process open.
      process.exit(0);
    });
}
