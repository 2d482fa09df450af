// The commands that add, list and revoke webhooks.
import type { Answer, Client } from '../../../client/index.ts';
import { StartError } from '../../config/start-error.ts';
import { idOfAgent } from './agent-names.ts';
import type { ShellOptions } from './connect.ts';
import { listText, oneLine, show } from './terminal.ts';

type Webhook = Answer<'GET /api/webhooks'>['webhooks'][number];

async function everyWebhook(client: Client): Promise<Webhook[]> {
  const all: Webhook[] = [];
  for (let cursor: string | null | undefined; cursor !== null;) {
    const page: Answer<'GET /api/webhooks'> = await client.request('GET /api/webhooks', { cursor });
    all.push(...page.webhooks);
    cursor = page.pagination.next_cursor;
  }
  return all;
}

const wakes = ({ agents, unreached }: Webhook): string =>
  agents.map((id) => (unreached.includes(id) ? `${id} (which does not hear it now)` : id)).join(', ') ||
  'no agent';

export async function add(
  client: Client,
  channel_id: string,
  name: string,
  options: ShellOptions & { wake?: string[] },
) {
  const named = (options.wake ?? []).flatMap((given) => given.split(',')).map((one) => one.trim());
  const agents = await Promise.all(named.filter(Boolean).map((agent) => idOfAgent(client, agent)));
  const made = await client.request('POST /api/channels/{channel_id}/webhooks', { channel_id, name, agents });
  show(options, made, () =>
    [
      `Webhook  ${made.webhook_id}`,
      `Wakes    ${wakes(made)}`,
      `Address  ${made.url}`,
      '',
      'Give it to a tool as its Slack webhook. Whoever has the address can post, and it is shown only this once.',
    ].join('\n'),
  );
}

export async function list(client: Client, options: ShellOptions): Promise<void> {
  const incoming = await everyWebhook(client);
  const { webhooks: outgoing } = await client.request('GET /api/outgoing-webhooks');
  const lines = [
    ...incoming.map(
      (one) =>
        `in   ${one.webhook_id}: ${one.name}, posts in ${one.channel_id}, wakes ${wakes(one)}, ` +
        (one.last_used_at === null ? 'never used' : `last used ${one.last_used_at}`),
    ),
    // The rest of an address may hold a secret.
    ...outgoing.map(
      ({ instance_id, url, failing_since }) =>
        `out  ${instance_id}${url === null ? '' : `: ${new URL(url).origin}`}` +
        (failing_since === null ? '' : `, failing since ${failing_since}`),
    ),
  ];
  show(options, { incoming, outgoing }, () => listText(lines, oneLine, 'There are no webhooks.'));
}

export async function revoke(client: Client, which: string, options: ShellOptions): Promise<void> {
  const fitting = (await everyWebhook(client)).filter(
    ({ webhook_id, name }) => webhook_id === which || name.toLowerCase() === which.toLowerCase(),
  );
  const [found, ...others] = fitting;
  if (!found)
    throw new StartError(
      oneLine(
        `no channel's webhook is called ${which}; \`commons webhook list\` shows them, and \`commons webhook unset\` ends an agent's`,
      ),
    );
  if (others.length > 0) {
    const ids = fitting.map(({ webhook_id, channel_id }) => `${webhook_id} (in ${channel_id})`);
    throw new StartError(
      oneLine(`several webhooks are called ${which}; give one of the ids ${ids.join(', ')}`),
    );
  }
  const { channel_id, webhook_id, name } = found;
  const answer = await client.request('DELETE /api/channels/{channel_id}/webhooks/{webhook_id}', {
    channel_id,
    webhook_id,
  });
  show(options, answer, () => oneLine(`Revoked ${name}.`));
}

export async function set(
  client: Client,
  agent: string,
  url: string,
  options: ShellOptions & { timeout: number },
) {
  const request = { instance_id: await idOfAgent(client, agent), url, timeout_seconds: options.timeout };
  const answer = await client.request('PUT /api/instances/{instance_id}/webhook', request);
  show(
    options,
    answer,
    ({ secret }) =>
      `Secret  ${secret}\n\nThe endpoint checks each request with it. It is shown only this once.`,
  );
}

export async function unset(client: Client, agent: string, options: ShellOptions): Promise<void> {
  const instance_id = await idOfAgent(client, agent);
  const answer = await client.request('DELETE /api/instances/{instance_id}/webhook', { instance_id });
  show(options, answer, () => `The items of ${instance_id} now wait in its inbox.`);
}
