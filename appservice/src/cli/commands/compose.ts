import { type Command, InvalidArgumentError } from 'commander';
import type { Address } from '../../stack/addresses.ts';
import type { ContainerOptions } from '../../stack/containers.ts';
import { homeOption, serverNameOption } from '../options.ts';

function address(text: string): Address {
  const [, host, port] = /^([^:]+):(\d{1,5})$/.exec(text) ?? [];
  if (host === undefined) throw new InvalidArgumentError('It must be HOST:PORT.');
  return { host, port: Number(port) };
}

export function registerCompose(program: Command): void {
  const compose = program.command('compose').description('the set-up steps that docker-compose.yml runs');

  compose
    .command('configure')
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
      configureContainers(options);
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
