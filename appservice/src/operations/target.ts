// Finds the address that a client command calls, and the token that it calls with.
import { z } from 'zod';
import { StartError } from '../config/start-error.ts';

export interface TargetOptions {
  url?: string;
  token?: string;
  home: string;
  as?: string;
}

export interface Target {
  /** The address has no trailing slash. */
  url: string;
  token: string;
}

/**
 * `--as` takes both the address and the token from the data folder. Otherwise the folder supplies what
 * is not given, and its token is the admin's. A token from the folder never goes to another address.
 */
export async function resolveTarget({ url, token, home, as }: TargetOptions): Promise<Target> {
  if (url && as === undefined) {
    if (!token) throw new StartError('--url (or COMMONS_URL) needs --token (or COMMONS_TOKEN) too');
    return { url: checkedUrl(url), token: checkedToken(token) };
  }
  const { accessTo } = await import('../stack/connection.ts');
  const { api_url, admin_token } = await accessTo(home);
  if (as === undefined) return { url: api_url, token: token ? checkedToken(token) : admin_token };

  const { agentIdOf, readToken } = await import('../stack/agent-tokens.ts');
  const id = agentIdOf(as);
  const kept = readToken(home, id);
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

const refusal = z.object({ error: z.object({ code: z.string(), message: z.string() }) });

/** The API's error in the body of an answer, or undefined if something else has answered. */
export const refusalIn = (body: unknown) => refusal.safeParse(body).data?.error;
