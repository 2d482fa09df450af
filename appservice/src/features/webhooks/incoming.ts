// Making, listing and revoking the webhooks that post into a channel.
import { hash, randomBytes } from 'node:crypto';
import { accessTo, entitled, reachable } from '../../actions/access.ts';
import { type Call, perform, performed } from '../../actions/call.ts';
import { newSalt, tokenFrom } from '../../actions/tokens.ts';
import { CommonsError, notFound, quoted } from '../../domain/errors.ts';
import { type ChannelId, type InstanceId, isVirtual, SYSTEM } from '../../domain/ids.ts';
import { type Access, assertRole, isJoined, postingRole } from '../../domain/permissions.ts';
import { iso } from '../../domain/present.ts';
import type { Page } from '../../domain/schemas/requests.ts';
import { mayReach } from '../../domain/senders.ts';
import { removeAgent } from '../../ledger/departure.ts';
import { ensureInstance } from '../../ledger/lookups.ts';
import { admit } from '../../ledger/members.ts';
import type { Tx } from '../../ledger/tx.ts';
import { getInstances, insertInstance } from '../../store/instances.ts';
import { getMember } from '../../store/members.ts';
import { type CreatedWebhook, type CreateWebhook, WEBHOOK_LIMITS, type WebhookView } from './schemas.ts';
import * as store from './store.ts';

export const hashOf = (secret: string): string => hash('sha256', secret);

async function present({ db, names, config }: Call, webhooks: store.NamedWebhook[]): Promise<WebhookView[]> {
  const chosen = [...new Set(webhooks.flatMap(({ agents }) => agents))];
  const instances = new Map((await getInstances(db, chosen)).map((one) => [one.instance_id, one]));
  const channels = webhooks.map(({ channel_id }) => channel_id);
  const listeners = Map.groupBy(await store.listenersIn(db, channels, chosen), (one) => one.channel_id);
  return webhooks.map(({ webhook_id, channel_id, name, agents, created_by, created_at, last_used_at }) => {
    const isReached = (id: InstanceId) => {
      const agent = listeners.get(channel_id)?.some((one) => one.instance_id === id) && instances.get(id);
      return agent && mayReach(agent, webhook_id, names, config.federation);
    };
    return {
      webhook_id,
      channel_id,
      name,
      agents,
      unreached: agents.filter((id) => !isReached(id)),
      created_by,
      created_at: created_at.toISOString(),
      last_used_at: iso(last_used_at),
    };
  });
}

/** A webhook must not be a way around an agent's list of senders, so its maker has to be able to reach the agent. */
async function agentToWake(tx: Tx, { instanceId: by, channel }: Access, given: string): Promise<InstanceId> {
  const id = await reachable(tx, given);
  const agent = await ensureInstance(tx, id);
  const refusal = (why: string) =>
    new CommonsError('invalid_request', `agents: ${quoted(agent.instance_name)} ${why}.`);
  if (!isVirtual(id)) throw refusal('is no agent of this Commons');
  if (!isJoined(await getMember(tx.db, channel.channel_id, id)))
    throw refusal('is not in that channel. Add it first');
  if (id !== by && !mayReach(agent, by, tx.names, tx.config.federation))
    throw refusal('takes no messages from you');
  return id;
}

async function assertRoomFor(tx: Tx, { channel }: Access): Promise<void> {
  if (channel.channel_type === 'dm')
    throw new CommonsError(
      'invalid_request',
      'A direct conversation cannot have a webhook. Make a team channel.',
    );
  if (
    (await store.findWebhooks(tx.db, { channel_id: channel.channel_id })).length >= WEBHOOK_LIMITS.perChannel
  )
    throw new CommonsError(
      'conflict',
      `That channel has ${WEBHOOK_LIMITS.perChannel} webhooks, which is the limit. Revoke one first.`,
    );
}

/** `origin` is the address at which the tool will find the Commons. */
export async function createWebhook(
  call: Call,
  channel_id: ChannelId,
  request: CreateWebhook,
  origin: string,
): Promise<CreatedWebhook> {
  const { by } = call;
  const { salt } = await perform(call, async (tx) => {
    const access = await entitled(tx.db, by, channel_id, 'moderator', 'add a webhook');
    await assertRoomFor(tx, access);
    const agents = new Set<InstanceId>();
    for (const given of request.agents) agents.add(await agentToWake(tx, access, given));

    const [webhook_id, salt] = [`webhook.${randomBytes(6).toString('hex')}`, newSalt()];
    await insertInstance(tx.db, {
      instance_id: webhook_id,
      instance_name: request.name.trim(),
      instance_type: 'agent',
    });
    await admit(tx, { channelId: channel_id, by }, webhook_id, postingRole(access.channel));
    await store.insertWebhook(tx.db, {
      webhook_id,
      channel_id,
      secret_hash: hashOf(tokenFrom(call, salt)),
      agents: [...agents],
      created_by: by,
      created_at: tx.now,
      last_used_at: null,
    });
    return { webhook_id, salt };
  });
  // The secret is derived from the caller's token, so a repeat with that token gives it again.
  const secret = tokenFrom(call, salt);
  const [made] = await present(call, await store.findWebhooks(call.db, { secret_hash: hashOf(secret) }));
  if (made) return { ...made, url: `${origin}/hooks/${secret}` };
  throw new CommonsError(
    'conflict',
    'That webhook was added earlier, and its address cannot be shown again.',
  );
}

export async function listChannelWebhooks(call: Call, channelId: ChannelId) {
  await accessTo(call.db, call.by, channelId);
  return { webhooks: await present(call, await store.findWebhooks(call.db, { channel_id: channelId })) };
}

export async function listWebhooks(call: Call, page: Page) {
  const { items, pagination } = await store.webhooksFor(call.db, call.by === SYSTEM ? null : call.by, page);
  return { webhooks: await present(call, items), pagination };
}

export const revokeWebhook = (call: Call, channel_id: ChannelId, webhook_id: string) =>
  performed(call, async (tx) => {
    const access = await accessTo(tx.db, call.by, channel_id);
    const [webhook] = await store.findWebhooks(tx.db, { channel_id, webhook_id });
    if (![SYSTEM, webhook?.created_by].includes(call.by)) assertRole(access, 'moderator', 'revoke a webhook');
    if (!webhook) throw notFound('webhook', webhook_id);
    // The webhook may be what has filled the outbox, so a full one does not refuse this.
    tx.requester = null;
    await removeAgent(tx, webhook_id);
  });
