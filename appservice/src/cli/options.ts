import { InvalidArgumentError, Option } from 'commander';

export const DEFAULT_BASE_PORT = 8000;

export const homeOption = () =>
  new Option('--home <dir>', 'the data folder').env('COMMONS_HOME').default('.commons');

export const configOption = () =>
  new Option('-c, --config <file>', 'the YAML config; COMMONS_<SECTION>_<KEY> variables override it');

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
