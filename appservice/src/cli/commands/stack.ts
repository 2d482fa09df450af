import { on } from 'node:events';
import { type Command, InvalidArgumentError } from 'commander';
import { StartError } from '../../config/start-error.ts';
import { type Address, DEFAULT_BASE_PORT } from '../../stack/addresses.ts';
import type { ContainerOptions } from '../../stack/containers.ts';
import type { StackOptions } from '../../stack/run.ts';
import { RELOAD_SIGNAL, stopSignal, whenAborted } from '../../stack/stop-signal.ts';
import type { UnitOptions } from '../../stack/units.ts';
import { configOption, homeOption, serverNameOption, wholeNumber } from '../options.ts';

const withModel = (command: Command): Command =>
  command
    .option(
      '--model <provider:name>',
      'put a model behind the CORE agents: `local`, or a name after anthropic:, openai:, google:, ollama:, ' +
        'openai-compatible: or local:; later starts remember it, and `none` gives it up',
    )
    .option('--model-url <url>', "the model's address, which openai-compatible needs")
    .option('--model-key-env <variable>', "the variable that holds its key, if not the provider's usual one");

export function registerUp(program: Command): void {
  program.hook('preSubcommand', () => {
    if (process.env.npm_lifecycle_event === 'start' && process.env.npm_config_model)
      throw new StartError(
        'npm took --model for itself; put -- before it, as in `npm start -- --model local`',
      );
  });
  withModel(program.command('up'))
    .description('run PostgreSQL, Synapse, the Commons, its agents and Element on this machine, until Ctrl-C')
    .option('--no-model', 'the same as --model none')
    .addOption(homeOption())
    .option(
      '--base-port <n>',
      `use ports N to N+9: Element is N, the API N+1, PostgreSQL N+2, a local model N+3, Synapse N+8 and federation on this machine N+9 (default: that of the last start, or ${DEFAULT_BASE_PORT})`,
      wholeNumber(1024, 65526),
    )
    .addOption(serverNameOption())
    .option(
      '--public-url <url>',
      "serve at this https:// address behind a proxy, and write the proxy's configuration; later starts remember it",
    )
    .option('--no-public-url', 'give that address up')
    .option('--no-element', 'do not serve Element, nor download it')
    .action(async (options: Omit<StackOptions, 'beforeMigration'>) => {
      const signal = stopSignal();
      const { runStack } = await import('../../stack/run.ts');
      const { prepareUpgrade } = await import('../../operations/backup/upgrade.ts');
      await runStack({ ...options, beforeMigration: prepareUpgrade }, signal);
    });
}

export function registerUnattended(program: Command): void {
  program
    .command('unattended')
    .description('write a systemd unit and a launchd file that run `commons up` from boot on')
    .addOption(homeOption())
    .option('--base-port <n>', 'as for `up` (default: that of the last start)', wholeNumber(1024, 65526))
    .option('--no-element', 'as for `up`')
    .action(async (options: UnitOptions) => {
      const { writeUnits } = await import('../../stack/units.ts');
      writeUnits(options);
    });
}

/** Everything acknowledged is already committed, so leaving without a clean stop loses nothing. */
const STOP_DEADLINE_MS = 8000;

export function registerServe(program: Command): void {
  program
    .command('serve')
    .description('run the Commons alone, against your own homeserver and database')
    .addOption(configOption())
    .action(async (options: { config?: string }) => {
      // Without a listener, the signal would end the process.
      const reloads = on(process, RELOAD_SIGNAL);
      const { loadConfig } = await import('../../config/load.ts');
      const readConfig = () => loadConfig({ file: options.config, env: process.env });
      const config = readConfig();

      const [{ openLog }, { startService }] = await Promise.all([
        import('../../log.ts'),
        import('../../main.ts'),
      ]);
      const log = openLog(config.log);
      // Node's own handler would print all of the error's fields, which can hold secrets.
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
        return undefined;
      });
      const { backUpBeforeMigration, pruneBackups } = await import('../../operations/backup/upgrade.ts');
      await backUpBeforeMigration(config, log);
      const service = await startService(config, log);
      await pruneBackups(config, log).catch((error: unknown) => {
        log.warn({ err: error }, 'could not delete old backups');
      });
      while (await Promise.race([stopRequested, reloads.next()])) {
        try {
          await service.changeServerLists(readConfig().federation);
          log.info('read the lists of servers again');
        } catch (error) {
          log.error({ err: error }, 'the lists of servers stay as they were');
        }
      }
      await service.stop();
      log.info('stopped');
      // Idle keep-alive connections to the homeserver would hold the process open.
      process.exit(0);
    });
}

export function registerRegistration(program: Command): void {
  program
    .command('registration')
    .description('write the file that registers the Commons with your own homeserver')
    .addOption(configOption())
    .option('-o, --output <file>', 'where to write it', 'registration.yaml')
    .option('--generate-secrets', 'first add any missing secret to the config, making the file if need be')
    .action(async (options: { config?: string; output: string; generateSecrets?: true }) => {
      if (options.generateSecrets) {
        if (options.config === undefined) throw new StartError('--generate-secrets needs --config FILE');
        const { fillSecrets } = await import('../../stack/templates.ts');
        const filled = fillSecrets(options.config, process.env);
        if (filled.length > 0) console.log(`Added ${filled.join(', ')} to ${options.config}.`);
      }
      const { loadConfig } = await import('../../config/load.ts');
      const config = loadConfig({ file: options.config, env: process.env });

      const { renderRegistration } = await import('../../stack/templates.ts');
      const { writePrivateFile } = await import('../../stack/private-file.ts');
      writePrivateFile(options.output, renderRegistration(config));
      console.log(
        `Wrote ${options.output} for ${config.homeserver.server_name}. Only its owner can read it.`,
      );
      console.log(
        "List it under app_service_config_files in Synapse's homeserver.yaml, and restart Synapse.",
      );
    });
}

function address(text: string): Address {
  const [, host, port] = /^([^:]+):(\d{1,5})$/.exec(text) ?? [];
  if (host === undefined) throw new InvalidArgumentError('It must be HOST:PORT.');
  return { host, port: Number(port) };
}

export function registerCompose(program: Command): void {
  const compose = program.command('compose').description('the set-up steps that docker-compose.yml runs');

  withModel(compose.command('configure'))
    .description("generate the secrets, once, and write every container's configuration")
    .addOption(homeOption())
    .addOption(serverNameOption())
    .requiredOption('--database <host:port>', 'where PostgreSQL is reached', address)
    .requiredOption('--homeserver <host:port>', 'where Synapse is reached', address)
    .requiredOption('--api <host:port>', 'where the Commons is reached', address)
    .requiredOption('--bind <address>', 'what Synapse and the Commons listen on')
    .requiredOption('--public-homeserver-url <url>', "where people's clients reach Synapse")
    .requiredOption('--public-api-url <url>', "where people's browsers reach the Commons")
    .option('--element <host:port>', 'where Element is reached', address)
    .option('--public-url <url>', "the proxy's https:// address; later starts remember it")
    .action(async (options: ContainerOptions) => {
      const { configureContainers } = await import('../../stack/containers.ts');
      await configureContainers(options);
    });

  compose
    .command('provision')
    .description("make the Commons' database and its Synapse admin account, once both servers run")
    .addOption(homeOption())
    .action(async ({ home }: { home: string }) => {
      const { provisionContainers } = await import('../../stack/containers.ts');
      await provisionContainers(home);
    });
}
