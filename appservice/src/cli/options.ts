import { type Command, InvalidArgumentError, Option } from 'commander';
import { expandHome } from '../config/path.ts';
import { StartError } from '../config/start-error.ts';

export const homeOption = () =>
  new Option('--home <dir>', 'the data folder').env('COMMONS_HOME').argParser(expandHome).default('.commons');

export const configOption = () =>
  new Option(
    '-c, --config <file>',
    'the YAML config; COMMONS_<SECTION>_<KEY> variables override it',
  ).argParser(expandHome);

export const serverNameOption = () =>
  new Option(
    '--server-name <name>',
    'the Matrix server name, fixed for good at the first start (default: the public host, or "localhost")',
  );

export function wholeNumber(min: number, max: number): (text: string) => number {
  return (text) => {
    const value = Number(text);
    if (/^\d+$/.test(text) && value >= min && value <= max) return value;
    throw new InvalidArgumentError(`It must be a whole number from ${min} to ${max}.`);
  };
}

/** Flags beat the environment. A typed `--home` gives the address and the token, whatever their variables hold. */
export function preferTypedHome(command: Command): void {
  const sourceOf = (name: string) => command.getOptionValueSource(name);
  if (sourceOf('home') !== 'cli' || sourceOf('url') === 'cli') return;
  for (const name of ['url', 'token']) if (sourceOf(name) === 'env') command.setOptionValue(name, undefined);
}

/** Adds the flags that find a Commons. Commands that act as an agent use `withTarget`, which adds `--as`. */
export const withAddress = (command: Command): Command =>
  command
    .addOption(
      new Option('--url <url>', "the API's address, instead of the data folder's").env('COMMONS_URL'),
    )
    .addOption(new Option('--token <token>', 'the token to call with').env('COMMONS_TOKEN'))
    .addOption(homeOption())
    .hook('preAction', preferTypedHome);

export const withTarget = (command: Command): Command =>
  withAddress(command)
    .option('--as <name>', 'act as this agent, which `agent add` made in the data folder')
    // `conflicts` would also refuse the variables, which `--as` is there to override.
    .hook('preAction', (self) => {
      const flag = ['url', 'token'].find((name) => self.getOptionValueSource(name) === 'cli');
      if (flag && self.getOptionValue('as') !== undefined)
        throw new StartError(
          `--as takes the address and the token from the data folder, so leave out --${flag}`,
        );
    });
