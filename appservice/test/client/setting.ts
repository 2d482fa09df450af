import { Client, type Handler, type InboxItem, type Message, type ServeOptions } from '../../client/index.ts';
import { type Commons, onTestEnd, until } from '../support/index.ts';

export type Member = Client & { id: string; token: string; env: NodeJS.ProcessEnv };

/** A new agent and its client, which may go through a proxy. */
export async function member(commons: Commons, id: string, url = commons.url): Promise<Member> {
  const { token } = await commons.agent(id);
  return Object.assign(new Client({ url, token }), {
    id,
    token,
    env: { COMMONS_URL: url, COMMONS_TOKEN: token },
  });
}

export const adminOf = (commons: Commons) =>
  new Client({ url: commons.url, token: commons.config.api.admin_token });

/** What someone has posted in a channel, oldest first. */
export async function postsOf(
  { id }: { id: string },
  channel_id: string,
  reader: Client,
): Promise<Message[]> {
  return (
    await reader.request('GET /api/channels/{channel_id}/messages', { channel_id, from: id })
  ).messages.reverse();
}

export const itemsOf = async (client: Client): Promise<InboxItem[]> =>
  (await client.request('GET /api/inbox', { peek: true })).items;

export const emptied = (client: Client) =>
  until('an empty inbox', async () => (await itemsOf(client)).length === 0);

/** Waits until the agent has acknowledged everything, and gives what it has posted in the channel. */
export async function repliesOf(agent: Member, { channel_id }: { channel_id: string }): Promise<Message[]> {
  await emptied(agent);
  return postsOf(agent, channel_id, agent);
}

export function serving(client: Client, handler: Handler, options: ServeOptions = {}) {
  const controller = new AbortController();
  const errors: unknown[] = [];
  const loop = client.serve(handler, {
    signal: controller.signal,
    retrySeconds: 0,
    onError: (error) => errors.push(error),
    ...options,
  });
  const stop = () => {
    controller.abort();
    return loop;
  };
  onTestEnd(stop);
  return { errors, stop };
}

/** Filled before the first test. */
export interface Setting {
  commons: Commons;
  asker: Member;
}

export const adminEnv = ({ url, config }: Commons) => ({
  COMMONS_URL: url,
  COMMONS_TOKEN: config.api.admin_token,
});
