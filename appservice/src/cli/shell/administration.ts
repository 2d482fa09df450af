// The commands that manage agents, people, tokens and failed deliveries through the admin's routes.
import { Client, CommonsError } from '../../../client/index.ts';
import { StartError } from '../../config/start-error.ts';
import { counted } from '../../domain/counted.ts';
import { agentIdOf, deleteToken, saveToken } from '../../stack/agent-tokens.ts';
import { saveAdminToken, saveFirstPassword } from '../../stack/connection.ts';
import { homeAt } from '../../stack/home.ts';
import { newSecret } from '../../stack/private-file.ts';
import { idOfAgent } from './agent-names.ts';
import type { ShellOptions } from './connect.ts';
import { listText, oneLine, show } from './terminal.ts';

export interface FailureOptions extends ShellOptions {
  channel?: string;
  from?: string;
  all?: true;
}

/** Returns null if the command was given an address, which may belong to another Commons than the folder's. */
const folderOf = ({ url, home }: ShellOptions): string | null => (url ? null : home);

async function everyPage<Page extends { pagination: { next_cursor: string | null } }>(
  read: (paging: { cursor?: string; page_size: number }) => Promise<Page>,
): Promise<Page[]> {
  const pages: Page[] = [];
  let cursor: string | undefined;
  do {
    const page = await read({ cursor, page_size: 200 });
    pages.push(page);
    cursor = page.pagination.next_cursor ?? undefined;
  } while (cursor !== undefined);
  return pages;
}

export async function listAgents(client: Client, options: ShellOptions & { removed?: true }): Promise<void> {
  const { removed } = options;
  const pages = await everyPage((paging) => client.request('GET /api/agents', { ...paging, removed }));
  const agents = pages.flatMap((page) => page.agents);
  const width = Math.max(0, ...agents.map((agent) => agent.instance_id.length));
  show(options, { agents }, () =>
    listText(
      agents,
      ({ instance_id, instance_name, status, tokens, removed_at }) =>
        [
          instance_id.padEnd(width),
          removed_at ? `removed ${removed_at.slice(0, 10)}` : status.padEnd(7),
          counted(tokens, 'token').padEnd(8),
          oneLine(instance_name),
        ].join('  '),
      'No agents.',
    ),
  );
}

export async function removeAgent(client: Client, name: string, options: ShellOptions): Promise<void> {
  const instance_id = await idOfAgent(client, name);
  const answer = await client.request('DELETE /api/agents/{instance_id}', { instance_id });
  const folder = folderOf(options);
  if (folder !== null) deleteToken(folder, agentIdOf(instance_id));
  show(options, answer, () => `Removed ${instance_id}. What it said stays.`);
}

export async function listTokens(client: Client, name: string, options: ShellOptions): Promise<void> {
  const answer = await client.request('GET /api/instances/{instance_id}/tokens', {
    instance_id: await idOfAgent(client, name),
  });
  show(options, answer, ({ tokens }) =>
    listText(tokens, ({ token_id, created_at }) => `${token_id}  issued ${created_at}`, 'No tokens.'),
  );
}

export async function revokeTokens(
  client: Client,
  name: string,
  token_id: string | undefined,
  options: ShellOptions & { all?: true },
): Promise<void> {
  if ((token_id === undefined) === !options.all)
    throw new StartError('give either the id of a token, which `agent tokens` shows, or --all');
  const instance_id = await idOfAgent(client, name);
  const answer = await (token_id === undefined
    ? client.request('DELETE /api/instances/{instance_id}/tokens', { instance_id })
    : client.request('DELETE /api/instances/{instance_id}/tokens/{token_id}', { instance_id, token_id }));
  show(options, answer, ({ revoked }) => `Revoked ${counted(revoked, 'token')}.`);
}

export async function rotateTokens(client: Client, name: string, options: ShellOptions): Promise<void> {
  const answer = await client.request('POST /api/instances/{instance_id}/tokens/rotate', {
    instance_id: await idOfAgent(client, name),
  });
  show(
    options,
    answer,
    ({ token, revoked }) => `Revoked ${counted(revoked, 'token')}. The new one is\n${token}`,
  );
  const folder = folderOf(options);
  if (folder !== null) saveToken(folder, answer.instance_id, answer.token);
}

const loginText = ({ user_id, password }: { user_id: string; password: string }): string =>
  `User      ${user_id}\nPassword  ${password}`;

export async function addPerson(
  client: Client,
  name: string,
  options: ShellOptions & { reopen?: boolean },
): Promise<void> {
  show(options, await client.request('POST /api/people', { name, reopen: options.reopen }), loginText);
}

export async function listPeople(client: Client, options: ShellOptions & { removed?: true }): Promise<void> {
  const { removed } = options;
  const pages = await everyPage((paging) => client.request('GET /api/people', { ...paging, removed }));
  const people = pages.flatMap((page) => page.people);
  const width = Math.max(0, ...people.map((person) => person.instance_id.length));
  show(options, { people }, () =>
    listText(
      people,
      ({ instance_id, instance_name, instance_type, status, is_operator, removed_at }) =>
        [
          instance_id.padEnd(width),
          removed_at ? `removed ${removed_at.slice(0, 10)}` : status.padEnd(7),
          (is_operator ? 'operator' : instance_type === 'human' ? 'person' : 'bot').padEnd(8),
          oneLine(instance_name),
        ].join('  '),
      'Nobody.',
    ),
  );
}

const OUTCOMES = {
  withdrawn: 'is withdrawn, since nobody else can decide it',
  cancelled: 'is cancelled, since no other person is in its room',
  left_to_others: 'is left to the other people in its room',
};

export async function removePerson(client: Client, user_id: string, options: ShellOptions): Promise<void> {
  const answer = await client.request('DELETE /api/people/{user_id}', { user_id });
  show(options, answer, ({ waiting }) =>
    [
      `Removed ${oneLine(user_id)}. What they said stays.`,
      ...waiting.map(
        ({ kind, id, agents, outcome }) => `The ${kind} ${id} (${agents.join(', ')}) ${OUTCOMES[outcome]}.`,
      ),
    ].join('\n'),
  );
}

export async function resetPassword(client: Client, user_id: string, options: ShellOptions): Promise<void> {
  const login = await client.request('POST /api/people/{user_id}/password', { user_id });
  show(options, login, loginText);
  const folder = folderOf(options);
  if (folder !== null) saveFirstPassword(homeAt(folder), login);
}

export async function rotateAdminToken(client: Client, options: ShellOptions): Promise<void> {
  const token = newSecret();
  const folder = folderOf(options);
  const rotate = async () => {
    try {
      await client.request('POST /api/admin-token/rotate', { token });
    } catch (error) {
      // If only the answer was lost, the retry was refused because the rotation had worked.
      await new Client({ url: client.url, token, patienceMs: 0 }).request('GET /api/relay').catch(() => {
        throw error;
      });
    }
  };
  if (folder === null) await rotate();
  else await saveAdminToken(homeAt(folder), token, rotate);
  show(options, { token }, () =>
    folder === null
      ? `The admin token is now\n${token}`
      : 'The admin token is rotated, and the data folder has the new one.',
  );
}

async function failuresOf(client: Client, { channel: channel_id, from: sender_id }: FailureOptions) {
  const pages = await everyPage((paging) =>
    client.request('GET /api/deliveries/failed', { ...paging, channel_id, sender_id }),
  );
  return pages.flatMap((page) => page.failures);
}

export async function listFailures(client: Client, options: FailureOptions): Promise<void> {
  show(options, { failures: await failuresOf(client, options) }, ({ failures }) =>
    listText(
      failures,
      ({ created_at, message_id, sender_id, channel_id, failure }) =>
        oneLine(
          `${created_at.slice(0, 19)}Z ${message_id} from ${sender_id} in ${channel_id}: ${failure ?? ''}`,
        ),
      'No failed messages.',
    ),
  );
}

/** A message that is refused does not stop the others from being retried. */
export async function retryFailures(client: Client, ids: string[], options: FailureOptions): Promise<void> {
  if ((ids.length === 0) === !options.all) throw new StartError('give either the ids of messages or --all');
  const wanted = options.all ? (await failuresOf(client, options)).map((one) => one.message_id) : ids;
  const retried: string[] = [];
  const refused: { message_id: string; reason: string }[] = [];
  for (const message_id of wanted) {
    try {
      await client.request('POST /api/deliveries/failed/{message_id}/retry', { message_id });
      retried.push(message_id);
    } catch (error) {
      if (!(error instanceof CommonsError && ['conflict', 'not_found'].includes(error.code))) throw error;
      refused.push({ message_id, reason: error.message });
    }
  }
  show(options, { retried, refused }, () =>
    [
      `Queued ${counted(retried.length, 'message')} again.`,
      ...refused.map(({ message_id, reason }) => oneLine(`${message_id}: ${reason}`)),
    ].join('\n'),
  );
  if (refused.length > 0) process.exitCode = 1;
}
