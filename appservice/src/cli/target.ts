// Which Commons a client command talks to, and as whom.
import { type Command, Option } from 'commander';
import { StartError } from '../config/start-error.ts';
import { homeOption } from './options.ts';

export interface TargetOptions {
  url?: string;
  token?: string;
  home: string;
  as?: string;
}

export interface Target {
  /** With no slash at its end. */
  url: string;
  token: string;
}

/** For a command that does not act as an agent, or that names one in an argument. */
export const withAddress = (command: Command): Command =>
  command
    .addOption(
      new Option('--url <url>', "the API's address, instead of the data folder's").env('COMMONS_URL'),
    )
    .addOption(new Option('--token <token>', 'the token to call with').env('COMMONS_TOKEN'))
    .addOption(homeOption());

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

/**
 * `--as` takes both the address and the token from the data folder. Otherwise the folder supplies what
 * is not given, and its token is the admin's. A token from the folder never goes to another address.
 */
export async function resolveTarget({ url, token, home, as }: TargetOptions): Promise<Target> {
  if (url && as === undefined) {
    if (!token) throw new StartError('--url (or COMMONS_URL) needs --token (or COMMONS_TOKEN) too');
    return { url: checkedUrl(url), token: checkedToken(token) };
  }
  const { accessTo } = await import('./stack/credentials.ts');
  const { api_url, admin_token } = await accessTo(home);
  if (as === undefined) return { url: api_url, token: token ? checkedToken(token) : admin_token };

  const { agentIdOf, keptToken } = await import('./agent-tokens.ts');
  const id = agentIdOf(as);
  const kept = keptToken(home, id);
  if (!kept) throw new StartError(`${home} has no token for ${id}; \`commons agent add ${id}\` makes one`);
  return { url: api_url, token: kept };
}

function checkedUrl(text: string): string {
  const url = URL.parse(text);
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    throw new StartError('--url (or COMMONS_URL) must be an address such as http://127.0.0.1:8001');
  }
  return url.origin + url.pathname.replace(/\/+$/, '');
}

function checkedToken(text: string): string {
  if (/^[!-~]+$/.test(text.trim())) return text.trim();
  throw new StartError('--token (or COMMONS_TOKEN) must be one word of ASCII');
}
