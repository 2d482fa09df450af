import { barToDigests } from '../domain/digests.ts';
import { CommonsError, notFound } from '../domain/errors.ts';
import type { ChannelChanged } from '../domain/facts.ts';
import { type ChannelId, DEFAULT_CHANNELS, SYSTEM } from '../domain/ids.ts';
import type { Channel } from '../domain/model.ts';
import { type Access, assertNotMirror, assertRole } from '../domain/permissions.ts';
import { iso, presentChannel } from '../domain/present.ts';
import type { CreateChannel, ListChannels, Page, UpdateChannel } from '../domain/schemas/requests.ts';
import type { ChannelView } from '../domain/schemas/views.ts';
import { apply } from '../ledger/apply.ts';
import { encryptChannel } from '../ledger/channel-changes.ts';
import * as ledger from '../ledger/channels.ts';
import { refuseDigests, whyNoDigests } from '../ledger/digests.ts';
import { admit } from '../ledger/members.ts';
import { operatorToInvite } from '../ledger/operator.ts';
import type { Tx } from '../ledger/tx.ts';
import * as store from '../store/channels.ts';
import { currentMembers } from '../store/members.ts';
import { entitled, reachable, accessTo } from './access.ts';
import { type Call, perform, performed } from './call.ts';
import { conversationWith } from './direct.ts';
import { presentMember } from './members.ts';

export function createChannel(call: Call, request: CreateChannel) {
  if (['global', 'broadcast'].includes(request.channel_type) && call.by !== SYSTEM) {
    throw new CommonsError(
      'forbidden',
      `channel_type: only the admin token can make a ${request.channel_type} channel.`,
    );
  }
  if (request.matrix_mode === 'digest') refuseDigests(barToDigests({ ...request, peer_owned: false }));
  return perform(call, async (tx) => {
    const { channel_id, created_at } = await (request.channel_type === 'dm' ? openPair : openGroup)(
      call,
      tx,
      request,
    );
    return { channel_id, created_at: created_at.toISOString() };
  });
}

async function openPair(call: Call, tx: Tx, request: CreateChannel): Promise<Channel> {
  const { initial_members, is_public, thread_replies, retention_hours = null, loop_limit = null } = request;
  const [other, ...more] = new Set(
    initial_members?.map((id) => call.names.canonical(id)).filter((id) => id !== call.by),
  );
  if (other === undefined || more.length > 0 || is_public) {
    throw new CommonsError(
      'invalid_request',
      'initial_members: a dm channel is private, and has exactly one other member.',
    );
  }
  const channel = await conversationWith(call, tx, other);
  // The conversation may exist already, with a lesser role for the caller. It keeps what is not given.
  if (retention_hours !== null || loop_limit !== null || thread_replies !== undefined)
    await entitled(tx.db, call.by, channel.channel_id, 'moderator', 'change a channel');
  const changed = { kind: 'channel_changed', channelId: channel.channel_id, by: call.by } as const;
  if (retention_hours !== null)
    await apply(tx, { ...changed, aspect: 'retention', change: { retention_hours } });
  if (loop_limit !== null) await apply(tx, { ...changed, aspect: 'settings', change: { loop_limit } });
  if (thread_replies !== undefined)
    await apply(tx, { ...changed, aspect: 'settings', change: { thread_replies } });
  // A conversation that is encrypted already stays so, whatever is asked.
  if (request.encrypted) await setEncryption(tx, await accessTo(tx.db, call.by, channel.channel_id), true);
  return channel;
}

function assertMayEncrypt({ db }: Tx, { is_public }: Pick<Channel, 'is_public'>): void {
  if (is_public) {
    throw new CommonsError(
      'invalid_request',
      'encrypted: a channel cannot be both public and encrypted, because anyone could join it and read along.',
    );
  }
  if (db.keyring.currentId === null) {
    throw new CommonsError(
      'conflict',
      'encrypted: this Commons has no data key, so it would store the channel as plain text. Its operator must set encryption.key first.',
    );
  }
}

async function setEncryption(tx: Tx, access: Access, encrypted: boolean): Promise<void> {
  const { channel, instanceId: by } = access;
  if (encrypted === channel.encrypted) return;
  if (!encrypted) throw new CommonsError('conflict', 'encrypted: encryption cannot be turned off again.');
  assertRole(access, 'owner', 'encrypt a channel');
  assertMayEncrypt(tx, channel);
  if (!channel.room_is_ours) {
    throw new CommonsError(
      'forbidden',
      "encrypted: the room is a person's, so only a person can encrypt it, in its settings in Matrix.",
    );
  }
  await encryptChannel(tx, channel.channel_id, by);
}

async function openGroup({ by }: Call, tx: Tx, request: CreateChannel): Promise<Channel> {
  const { initial_members, description, ...settings } = request;
  if (request.encrypted) assertMayEncrypt(tx, request);
  const channelId = ledger.newChannelId();
  const channel = await ledger.createChannel(tx, {
    kind: 'channel_created',
    channelId,
    by,
    settings: { ...settings, description: description || null },
  });
  const watched = request.channel_type === 'team' && by !== SYSTEM;
  const operator = watched ? await operatorToInvite(tx, by) : null;
  if (operator !== null) await admit(tx, { channelId, by }, operator, 'moderator');
  for (const id of initial_members ?? []) await admit(tx, { channelId, by }, await reachable(tx, id));
  return channel;
}

const present = (call: Call, channel: store.ChannelAsSeen): ChannelView => ({
  ...presentChannel(channel, call.names, call.config.patterns),
  role: channel.me?.role ?? null,
  notification_preference: channel.me?.notification_preference ?? null,
  unread_count: channel.unread_count,
  last_message_at: iso(channel.last_message_at),
});

export async function listChannels(call: Call, request: ListChannels) {
  const { items, pagination } = await store.listChannels(call.db, call.by, request);
  return { channels: items.map((channel) => present(call, channel)), pagination };
}

/** This gives no more than the invitation in Matrix does. */
export async function listInvitations(call: Call, page: Page) {
  const { items, pagination } = await store.channelsInviting(call.db, call.by, page);
  const invitations = items.map(({ channel_id, channel_type, name, room_id }) => ({
    channel_id,
    channel_type,
    name,
    room_id,
  }));
  return { invitations, pagination };
}

export async function getChannel(call: Call, id: ChannelId) {
  const channel = await store.channelAsSeen(call.db, call.by, id);
  if (!channel) throw notFound('channel', id);
  return { ...present(call, channel), members: (await currentMembers(call.db, id)).map(presentMember) };
}

export const updateChannel = (call: Call, channelId: ChannelId, request: UpdateChannel) =>
  performed(call, async (tx) => {
    const { name, description, is_public, encrypted, retention_hours, ...settings } = request;
    const access = await entitled(tx.db, call.by, channelId, 'moderator', 'change a channel');
    const change = (aspect: ChannelChanged['aspect'], values: ChannelChanged['change']) =>
      apply(tx, { kind: 'channel_changed', channelId, by: call.by, aspect, change: values });

    if (Object.keys(request).some((key) => key !== 'loop_limit'))
      assertNotMirror(access.channel, 'change its settings');
    if (settings.matrix_mode === 'digest') refuseDigests(await whyNoDigests(tx, access.channel));
    if (name !== undefined) await change('name', { name });
    if (description !== undefined) await change('description', { description: description || null });
    if (retention_hours !== undefined) await change('retention', { retention_hours });
    await change('settings', settings);
    if (is_public !== undefined && is_public !== access.channel.is_public) {
      assertRole(access, 'owner', 'change who can join');
      assertOrdinary(access.channel, 'made public or private');
      if (!access.channel.room_is_ours) {
        throw new CommonsError(
          'forbidden',
          "is_public: the room is a person's, or began as a direct conversation, so only a person can change that, in Matrix.",
        );
      }
      if (is_public && access.channel.encrypted) assertMayEncrypt(tx, { is_public });
      await change('visibility', { is_public });
    }
    if (encrypted !== undefined)
      await setEncryption(tx, await accessTo(tx.db, call.by, channelId), encrypted);
  });

function assertOrdinary({ channel_id, channel_type }: Channel, done: string): void {
  if (channel_type !== 'dm' && !DEFAULT_CHANNELS.includes(channel_id)) return;
  const what = channel_type === 'dm' ? 'A direct conversation' : 'A default channel';
  throw new CommonsError('forbidden', `${what} cannot be ${done}.`);
}

export const archiveChannel = (call: Call, channelId: ChannelId) =>
  perform(call, async (tx) => {
    const access = await accessTo(tx.db, call.by, channelId);
    assertRole(access, 'owner', 'archive a channel');
    assertOrdinary(access.channel, 'archived');
    assertNotMirror(access.channel, 'archive it');
    await apply(tx, { kind: 'channel_archived', channelId, by: call.by });
    return { archived: true as const };
  });
