import { hasCode } from '../../../client/errors.ts';
import type { Answer, Client } from '../../../client/index.ts';
import { spellingOf } from '../../config/nearest.ts';
import { StartError } from '../../config/start-error.ts';
import { isVirtual } from '../../domain/ids.ts';
import { agentIdOf } from '../../stack/agent-tokens.ts';
import { oneLine } from './terminal.ts';

async function idsOfNamesakes(client: Client, name: string): Promise<string[]> {
  const ids: string[] = [];
  for (let cursor: string | null | undefined; cursor !== null;) {
    const page: Answer<'GET /api/instances'> = await client.request('GET /api/instances', {
      cursor,
      page_size: 200,
    });
    for (const { instance_id, instance_name } of page.instances)
      if (isVirtual(instance_id) && spellingOf(instance_name) === spellingOf(name)) ids.push(instance_id);
    cursor = page.pagination.next_cursor;
  }
  return ids;
}

/**
 * The id of the agent that was named on the command line. An id goes before a name, and a Matrix id is returned as it
 * is. If nobody is called that, the request that uses the id says so.
 */
export async function idOfAgent(client: Client, name: string): Promise<string> {
  if (name.startsWith('@')) return name;
  const instance_id = agentIdOf(name);
  try {
    await client.request('GET /api/instances/{instance_id}', { instance_id });
    return instance_id;
  } catch (error) {
    if (!hasCode(error, 'not_found')) throw error;
  }
  const ids = await idsOfNamesakes(client, name);
  if (ids.length > 1)
    throw new StartError(oneLine(`several agents are called ${name}; give one of the ids ${ids.join(', ')}`));
  return ids[0] ?? instance_id;
}
