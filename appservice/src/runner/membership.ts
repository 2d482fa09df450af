// A hosted agent's profile, senders and tokens in the Commons.
import { isDeepStrictEqual } from 'node:util';
import { LRUCache } from 'lru-cache';
import { hasCode } from '../../client/errors.ts';
import { Client, type InboxItem, type Instance, type RequestOptions } from '../../client/index.ts';
import type { Access, Context, Plan } from './context.ts';

/** A runner asks for its token by name, so a restart gets the same one and leaves none behind. */
const TOKEN_NAME = 'runner';
/** It is handed out for half this time, so that it outlasts the turn or the session that gets it. */
const AUDIENCE_SECONDS = 86_400;

export class Removed extends Error {}

export interface Profile {
  me: Instance;
  senders: string[] | null;
}

const reachesOutside = ({ settings }: Plan): boolean =>
  settings.model === null || Object.keys(settings.mcp_servers).length > 0;

/** Registers the agent or updates it. It writes only what differs, since each change is an event in Matrix. */
export async function register(admin: Client, plan: Plan, options: RequestOptions): Promise<Profile> {
  const { id: instance_id, settings } = plan;
  const read = () => admin.request('GET /api/instances/{instance_id}', { instance_id }, options);
  const known = await read().catch((error: unknown) => {
    if (!hasCode(error, 'not_found')) throw error;
  });
  if (known?.removed_at)
    throw new Removed(`it was removed, and stays so until \`commons agent add ${instance_id} --reopen\``);

  const setsSenders = settings.senders !== null || reachesOutside(plan);
  const { hosted_senders: hasSetSenders, ...kept } = known?.metadata ?? {};
  const profile = {
    instance_name: settings.name ?? known?.instance_name ?? instance_id,
    instance_type: known?.instance_type ?? 'agent',
    metadata: {
      ...kept,
      ...(settings.capabilities && { capabilities: settings.capabilities }),
      ...(setsSenders && { hosted_senders: true }),
      hosted: true,
    },
  };
  const isCurrent = known && isDeepStrictEqual({ ...known, ...profile }, known);
  if (!isCurrent) {
    const { token } = await admin.request('POST /api/instances', { instance_id, ...profile }, options);
    // A new agent comes with a token that has no name.
    if (token) await admin.request('DELETE /api/instances/{instance_id}/tokens', { instance_id }, options);
  }
  const me = isCurrent ? known : await read();

  // A list that the operator made through the API stays, unless the config has one.
  if (setsSenders || hasSetSenders) {
    const senders = settings.senders ?? (setsSenders ? [`*:${me.server}`] : null);
    await admin.request('PUT /api/instances/{instance_id}/senders', { instance_id, senders }, options);
  }
  return {
    me,
    ...(await admin.request('GET /api/instances/{instance_id}/senders', { instance_id }, options)),
  };
}

export async function unregister(admin: Client, instance_id: string, options: RequestOptions): Promise<void> {
  const me = await admin.request('GET /api/instances/{instance_id}', { instance_id }, options);
  const { hosted, ...metadata } = me.metadata;
  if (hosted && !me.removed_at) await admin.request('POST /api/instances', { ...me, metadata }, options);
}

export const tokenFor = (admin: Client, instance_id: string, options: RequestOptions) =>
  admin.request('POST /api/instances/{instance_id}/tokens', { instance_id, name: TOKEN_NAME }, options);

/**
 * The inbox's rule of senders, for a conversation's earlier messages. With no list it goes by the trusted servers,
 * which the API does not name. Whoever is quoted in the item is on one.
 */
export function hearing({ me, senders }: Profile, item: InboxItem): Context['hears'] {
  const serverOf = (id: string) => (id.startsWith('@') ? id.slice(id.indexOf(':') + 1) : me.server);
  const quoted = [item.message, ...item.thread].map(({ sender_id }) => sender_id);
  const entries = senders ?? [me.instance_id, ...quoted].map((id) => `*:${serverOf(id)}`);
  return (id) =>
    [me.instance_id, 'system'].includes(id) ||
    [id, `*:${serverOf(id)}`, '*'].some((entry) => entries.includes(entry));
}

/** Keeps an audience token for each channel, so that a turn need not wait for one. */
export function audiencesOf(client: Client): (channelId: string) => Promise<Access & { client: Client }> {
  const tokens = new LRUCache<string, Access & { client: Client }>({
    max: 1_000,
    ttl: (AUDIENCE_SECONDS / 2) * 1000,
    ignoreFetchAbort: true,
    async fetchMethod(channel_id) {
      const request = { channel_id, expires_in: AUDIENCE_SECONDS };
      const access = {
        url: client.url,
        token: (await client.request('POST /api/audience-tokens', request)).token,
      };
      return { ...access, client: new Client(access) };
    },
  });
  return (channelId) => tokens.forceFetch(channelId);
}
