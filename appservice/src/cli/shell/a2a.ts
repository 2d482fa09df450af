import type { Client } from '../../../client/index.ts';
import { idOfAgent } from './agent-names.ts';
import type { ShellOptions } from './connect.ts';
import { listText, show } from './terminal.ts';

export type ExposeOptions = ShellOptions & { description?: string };

export async function setExposed(client: Client, name: string, exposed: boolean, options: ExposeOptions) {
  const instance_id = await idOfAgent(client, name);
  const change = { instance_id, exposed, description: options.description };
  show(options, await client.request('PUT /api/instances/{instance_id}/a2a', change), ({ card_url }) =>
    card_url === null
      ? `${instance_id} takes no A2A calls.`
      : `The card of ${instance_id} is at ${card_url}\nEach caller needs a token, which \`commons agent add NAME\` makes.`,
  );
}

export async function listExposed(client: Client, options: ShellOptions): Promise<void> {
  show(options, await client.request('GET /api/a2a'), ({ agents }) =>
    listText(agents, (one) => `${one.instance_id}  ${String(one.card_url)}`, 'No agent is exposed over A2A.'),
  );
}
