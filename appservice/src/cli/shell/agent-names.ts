import { hasCode } from '../../../client/errors.ts';
import type { Answer, Client } from '../../../client/index.ts';
import { spellingOf } from '../../config/nearest.ts';
import { StartError } from '../../config/start-error.ts';
import { isVirtual } from '../../domain/ids.ts';
import { agentIdOf } from '../../stack/agent-tokens.ts';
import { oneLine } from './terminal.ts';

type Listed = Answer<'GET /api/instances'>['instances'][number];

async function everyInstance(client: Client): Promise<Listed[]> {
  const all: Listed[] = [];
  for (let cursor: string | null | undefined; cursor !== null;) {
    const page: Answer<'GET /api/instances'> = await client.request('GET /api/instances', {
      cursor,
      page_size: 200,
    });
    all.push(...page.instances);
    cursor = page.pagination.next_cursor;
  }
  return all;
}

/** Another server's agent goes by its name or its id there, with or without that server. */
function isRemoteCalled(
  { instance_id, instance_type, instance_name, server }: Listed,
  name: string,
): boolean {
  if (isVirtual(instance_id) || instance_type === 'human') return false;
  const typed = spellingOf(name.endsWith(`:${server}`) ? name.slice(0, -server.length - 1) : name);
  const idThere = /_([^:]+):/.exec(instance_id)?.[1] ?? instance_name;
  return [instance_name, idThere].map(spellingOf).includes(typed);
}

/**
 * The id of the agent that was named on the command line. An id goes before a name, and a Matrix id is returned as it
 * is. If nobody is called that, the request that uses the id says so. With `anyServer`, a name that fits none of our
 * agents may be that of another server's.
 */
export async function idOfAgent(client: Client, name: string, { anyServer = false } = {}): Promise<string> {
  if (name.startsWith('@')) return name;
  const instance_id = agentIdOf(name);
  try {
    await client.request('GET /api/instances/{instance_id}', { instance_id });
    return instance_id;
  } catch (error) {
    if (!hasCode(error, 'not_found')) throw error;
  }
  const all = await everyInstance(client);
  const ours = all.filter(
    (one) => isVirtual(one.instance_id) && spellingOf(one.instance_name) === spellingOf(name),
  );
  const found = ours.length > 0 || !anyServer ? ours : all.filter((one) => isRemoteCalled(one, name));
  const ids = found.map((one) => one.instance_id);
  if (ids.length > 1)
    throw new StartError(oneLine(`several agents are called ${name}; give one of the ids ${ids.join(', ')}`));
  return ids[0] ?? instance_id;
}
