import { join, resolve } from 'node:path';
import { z } from 'zod';
import { packageRoot } from '../../../bin/launcher/paths.js';
import { StartError } from '../config/start-error.ts';
import { agentIdOf, saveToken, readToken } from '../stack/agent-tokens.ts';
import { connectionOf } from '../stack/connection.ts';
import { homeAt } from '../stack/home.ts';
import { refusalIn, resolveTarget, type Target, type TargetOptions } from './target.ts';

const TIMEOUT_MS = 30_000;

const profile = z.object({ instance_id: z.string(), instance_name: z.string(), matrix_id: z.string() });
const removal = z.object({ removed_at: z.string().optional() });

/** Returns the response's body, or undefined if the request is refused with the code `expected`. */
async function request({ url, token }: Target, path: string, how: { body?: object; expected?: string }) {
  const response = await fetch(url + path, {
    method: how.body ? 'POST' : 'GET',
    headers: { authorization: `Bearer ${token}` },
    body: JSON.stringify(how.body),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => {
    throw new StartError(`the Commons does not answer at ${url}; start it with \`commons up\``);
  });
  const answer: unknown = await response.json().catch(() => undefined);
  if (response.ok && answer !== undefined) return answer;
  const problem = refusalIn(answer);
  if (!problem) throw new StartError(`what answers at ${url} is not a Commons (HTTP ${response.status})`);
  if (problem.code === how.expected) return undefined;
  throw new StartError(
    problem.code === 'forbidden'
      ? `${problem.message} Give it as --token, or unset COMMONS_URL and COMMONS_TOKEN to use the data folder's.`
      : problem.message,
  );
}

/** Registers an agent unless it exists. An existing one keeps its profile, and its tokens stay valid. */
export async function addAgent(name: string, options: TargetOptions) {
  const id = agentIdOf(name);
  if (id === 'system') throw new StartError('the name system is reserved; choose another');
  const admin = await resolveTarget(options);
  const { url } = admin;
  const home = options.url ? null : resolve(options.home);
  const path = `/api/instances/${id}`;

  const obtainToken = async () => {
    const known = removal.optional().parse(await request(admin, path, { expected: 'not_found' }));
    if (!known || known.removed_at) {
      const body = { instance_id: id, instance_name: name.trim(), instance_type: 'agent' };
      const made = z
        .object({ token: z.string().optional() })
        .parse(await request(admin, '/api/instances', { body }));
      if (made.token) return made.token;
    }
    // A kept token may be from a database that has since been replaced.
    const kept = home && readToken(home, id);
    if (kept && (await request({ url, token: kept }, '/api/me', { expected: 'unauthorized' }))) return kept;
    return z.object({ token: z.string() }).parse(await request(admin, `${path}/tokens`, { body: {} })).token;
  };
  const token = await obtainToken();
  if (home) saveToken(home, id, token);

  // The command has full paths, because a client starts it in any folder, with a PATH that may hold an older
  // Node or none.
  const launch = [join(packageRoot, 'bin/commons.js'), 'mcp'];
  const stdio = home
    ? { command: process.execPath, args: [...launch, '--home', home, '--as', id] }
    : { command: process.execPath, args: launch, env: { COMMONS_URL: url, COMMONS_TOKEN: token } };
  const http = { type: 'http', url: `${url}/mcp`, headers: { Authorization: `Bearer ${token}` } };
  const mcp = { http: { mcpServers: { commons: http } }, stdio: { mcpServers: { commons: stdio } } };
  const public_url = home ? connectionOf(homeAt(home))?.public_url : undefined;
  return { ...profile.parse(await request(admin, path, {})), url, public_url, token, mcp };
}

export type AddedAgent = Awaited<ReturnType<typeof addAgent>>;
