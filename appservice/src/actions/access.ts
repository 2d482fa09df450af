// Finding what a request names. What the caller may not see is not found.
import { ONLY_POSTS } from '../domain/addressing-notices.ts';
import { CommonsError, notFound, removed } from '../domain/errors.ts';
import type { ActionName } from '../domain/feature-types.ts';
import type { Features } from '../feature.ts';
import {
  type ChannelId,
  type InstanceId,
  isVirtual,
  isWebhook,
  type MessageId,
  SYSTEM,
} from '../domain/ids.ts';
import type { Channel, Instance } from '../domain/model.ts';
import { assertNotArchived, assertRole, mayAddress, mayRead, type Access } from '../domain/permissions.ts';
import type { MessageInFull } from '../domain/present.ts';
import type { Role } from '../domain/vocabulary.ts';
import type { Tx } from '../ledger/tx.ts';
import { getChannel, isWithinAudience } from '../store/channels.ts';
import type { Db } from '../store/database.ts';
import { messageShownTo } from '../store/history.ts';
import { getInstance, isRemoved } from '../store/instances.ts';
import { getMember } from '../store/members.ts';
import type { Call } from './call.ts';

async function findAccess(db: Db, instanceId: InstanceId, channelId: ChannelId): Promise<Access | null> {
  const channel = await getChannel(db, channelId);
  if (!channel || !(await isWithinAudience(db, instanceId, channelId))) return null;
  return { instanceId, channel, member: await getMember(db, channelId, instanceId) };
}

/** These reach across an agent's channels, or speak for the agent as a whole. */
const NEEDS_OWN_TOKEN: ActionName[] = [
  'readInbox',
  'watchItem',
  'acknowledge',
  'renewLease',
  'releaseItems',
  'readEvents',
  'createAudienceToken',
  'registerInstance',
  'heartbeat',
  'setStatus',
  'getSenders',
  'setSenders',
  'signOut',
];

export const needsOwnToken = (features: Features, action: ActionName): boolean =>
  NEEDS_OWN_TOKEN.includes(action) || features.some((feature) => feature.needsOwnToken?.includes(action));

export const notForAudienceTokens = (): CommonsError =>
  new CommonsError('forbidden', "An audience token cannot do this. Use the agent's own token.");

/** For a write to a direct conversation. It reads nothing there, so the audience rule has no reason to stop it. */
export const withoutAudience = (call: Call): Call => ({ ...call, db: call.db.withAudience(null) });

/** Whether the handle's agent is answering in an encrypted channel. */
export const answersEncrypted = async (db: Db): Promise<boolean> =>
  db.audience !== null && (await getChannel(db, db.audience.channelId))?.encrypted === true;

/** What an agent writes while it answers in an encrypted channel may repeat that channel's text. */
export async function assertStaysEncrypted(db: Db, channel: Channel | null): Promise<void> {
  if (channel?.encrypted || !(await answersEncrypted(db))) return;
  throw new CommonsError(
    'forbidden',
    `You are answering in an encrypted channel, and that ${channel?.dm_pair ? 'direct chat' : 'channel'} is not encrypted. ` +
      'Write where you were asked, or in another encrypted channel.',
  );
}

export async function accessTo(
  db: Db,
  by: InstanceId,
  channelId: ChannelId,
  sees = mayAddress,
): Promise<Access> {
  const access = await findAccess(db, by, channelId);
  if (!access || !sees(access)) throw notFound('channel', channelId);
  return access;
}

export const readerOf = (call: Call, channelId: ChannelId): Promise<Access> =>
  accessTo(call.db, call.by, channelId, mayRead);

/** The access of a caller who may do `action` in a channel that is still open. */
export async function entitled(
  db: Db,
  by: InstanceId,
  channelId: ChannelId,
  needed: Role,
  action: string,
): Promise<Access> {
  const access = await accessTo(db, by, channelId);
  assertRole(access, needed, action);
  assertNotArchived(access.channel);
  return access;
}

/** An author can still read a failed message after losing its channel, which is often why it failed. */
export async function findMessage(
  db: Db,
  by: InstanceId,
  id: MessageId,
  sees = mayRead,
): Promise<{ message: MessageInFull; access: Access }> {
  const message = await messageShownTo(db, by, id);
  const access = message && (await findAccess(db, by, message.channel_id));
  if (!message || !access || !(sees(access) || message.delivery === 'failed')) throw notFound('message', id);
  return { message, access };
}

export function assertNotFailed({
  message_id,
  delivery,
}: Pick<MessageInFull, 'message_id' | 'delivery'>): void {
  if (delivery !== 'failed') return;
  throw new CommonsError(
    'conflict',
    `That message was not delivered. Try POST /api/messages/${message_id}/retry.`,
  ).inChat('That message was not delivered.');
}

export async function findInstance(call: Call, id: string): Promise<Instance> {
  const instance = await getInstance(call.db, call.names.canonical(id));
  if (!instance) throw notFound('instance', id);
  return instance;
}

export function assertNoWebhook(id: InstanceId): void {
  if (isWebhook(id))
    throw new CommonsError('invalid_request', `${id} is no agent. ${ONLY_POSTS}`).inChat(ONLY_POSTS);
}

/** A registered instance, or anyone with a Matrix account, heard from or not. */
export async function existing(tx: Tx, given: string): Promise<InstanceId> {
  const id = tx.names.canonical(given);
  const exists = isVirtual(id) ? id !== SYSTEM && (await getInstance(tx.db, id)) : tx.names.isAccount(id);
  if (!exists) throw notFound('instance', given);
  if (await isRemoved(tx.db, id)) throw removed(id);
  return id;
}

/** The same, for one who is to be written to or given something to do. */
export async function reachable(tx: Tx, given: string): Promise<InstanceId> {
  const id = await existing(tx, given);
  assertNoWebhook(id);
  return id;
}

/** An instance speaks only for itself. The admin token may speak for any that is registered here. */
export async function actingFor(call: Call, id: string): Promise<Instance> {
  if (call.by !== SYSTEM && call.by !== call.names.canonical(id)) {
    throw new CommonsError(
      'forbidden',
      `Your token is that of ${call.by}, and cannot speak for another instance.`,
    );
  }
  const instance = await findInstance(call, id);
  if (call.by === SYSTEM && (instance.instance_id === SYSTEM || !isVirtual(instance.instance_id))) {
    throw new CommonsError(
      'forbidden',
      `${instance.instance_id} is not an instance that was registered here.`,
    );
  }
  if (instance.removed_at) throw removed(instance.instance_id);
  assertNoWebhook(instance.instance_id);
  return instance;
}
