import { join, resolve } from 'node:path';
import { z } from 'zod';
import { packageRoot } from '../../../bin/launcher/paths.js';
import { type AgentSettings, agentsToRun } from '../config/hosted.ts';
import { hostedIn } from '../config/load.ts';
import { spellingOf } from '../config/nearest.ts';
import { StartError } from '../config/start-error.ts';
import { agentIdOf, saveToken, readToken } from '../stack/agent-tokens.ts';
import { connectionOf } from '../stack/connection.ts';
import { homeAt } from '../stack/home.ts';
import { refusalIn, resolveTarget, type Target, type TargetOptions } from './target.ts';

const TIMEOUT_MS = 30_000;

const profile = z.object({ instance_id: z.string(), instance_name: z.string(), matrix_id: z.string() });
const agentsPage = z.object({
  agents: z.array(profile),
  pagination: z.object({ next_cursor: z.string().nullable() }),
});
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

interface Named {
  id: string;
  name: string;
  isHosted: boolean;
}

/** The agents that are registered, and those of the folder's config that the runner has yet to register. */
async function existingAgents(admin: Target, home: string | null): Promise<Named[]> {
  const all = new Map<string, Named>();
  let cursor: string | null = null;
  do {
    const query = new URLSearchParams({ page_size: '200', ...(cursor && { cursor }) }).toString();
    const answer = await request(admin, `/api/agents?${query}`, { expected: 'forbidden' });
    // The request that registers the agent explains this refusal better.
    if (answer === undefined) return [];
    const page: z.output<typeof agentsPage> = agentsPage.parse(answer);
    for (const { instance_id: id, instance_name: name } of page.agents)
      all.set(id, { id, name, isHosted: false });
    cursor = page.pagination.next_cursor;
  } while (cursor !== null);
  for (const [id, { name }] of Object.entries(hostedAgentsOf(home)))
    all.set(id, { id, name: name ?? all.get(id)?.name ?? id, isHosted: true });
  return [...all.values()];
}

/** A config that is missing or has a mistake is no reason to refuse an agent. */
function hostedAgentsOf(home: string | null): Record<string, AgentSettings> {
  const hosted = home === null ? undefined : hostedIn(homeAt(home).config);
  return hosted ? agentsToRun(hosted) : {};
}

/** Two agents with one name could not be told apart in a mention. */
async function refuseNamesake(admin: Target, home: string | null, id: string, name: string): Promise<void> {
  const spellings = [id, name].map(spellingOf);
  if (spellings.includes('commons')) throw new StartError("the name Commons is the bot's; choose another");
  const other = (await existingAgents(admin, home)).find(
    (one) => one.id !== id && [one.id, one.name].some((text) => spellings.includes(spellingOf(text))),
  );
  if (!other) return;
  const use = other.isHosted
    ? `it is a hosted agent, so mention it as @${other.id}`
    : `to use that one, give ${other.id} as the name`;
  throw new StartError(
    `${JSON.stringify(other.name)} exists already, with the id ${other.id}; ${use}, or choose another name for a new agent`,
  );
}

/** Registers an agent unless it exists. An existing one keeps its profile, and its tokens stay valid. */
export async function addAgent(name: string, options: TargetOptions & { reopen?: true }) {
  const id = agentIdOf(name);
  if (id === 'system') throw new StartError('the name system is reserved; choose another');
  const admin = await resolveTarget(options);
  const { url } = admin;
  const home = options.url ? null : resolve(options.home);
  const path = `/api/instances/${id}`;

  const obtainToken = async () => {
    const known = removal.optional().parse(await request(admin, path, { expected: 'not_found' }));
    if (!known) await refuseNamesake(admin, home, id, name);
    if (!known || known.removed_at) {
      const body = {
        instance_id: id,
        instance_name: name.trim(),
        instance_type: 'agent',
        reopen: options.reopen,
      };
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
  if (Object.hasOwn(hostedAgentsOf(home), id)) {
    console.error(
      `${id} is a hosted agent, so the runner takes from the same inbox. ` +
        `To stop that, set hosted_agents.${id}.enabled to false in the config.`,
    );
  }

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
