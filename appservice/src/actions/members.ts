import { CommonsError, notFound } from '../domain/errors.ts';
import { type ChannelId, type InstanceId, isVirtual, SYSTEM } from '../domain/ids.ts';
import {
  assertNotArchived,
  assertOutranks,
  assertRole,
  invitingRole,
  type Access,
} from '../domain/permissions.ts';
import type { Page } from '../domain/schemas/requests.ts';
import type { MemberView } from '../domain/schemas/views.ts';
import type { Preference, Role } from '../domain/vocabulary.ts';
import { apply } from '../ledger/apply.ts';
import { admit, isCurrent } from '../ledger/members.ts';
import type { Tx } from '../ledger/tx.ts';
import * as store from '../store/members.ts';
import { entitled, existing, reachable, readerOf, accessTo } from './access.ts';
import { type Call, performed } from './call.ts';

export const presentMember = (member: store.NamedMember): MemberView => ({
  instance_id: member.instance_id,
  instance_name: member.instance_name,
  instance_type: member.instance_type,
  role: member.role,
  membership: member.membership,
  joined_at: member.joined_at.toISOString(),
  online: member.status !== 'offline',
});

export async function listMembers(call: Call, channelId: ChannelId, page: Page) {
  await readerOf(call, channelId);
  const { items, pagination } = await store.listMembers(call.db, channelId, page);
  return { members: items.map(presentMember), pagination };
}

async function giveRole(tx: Tx, access: Access, instanceId: InstanceId, role: Role): Promise<void> {
  const { channel_id: channelId } = access.channel;
  const member = await store.getMember(tx.db, channelId, instanceId);
  if (role === (member?.role ?? 'member')) return;
  assertRole(access, role === 'owner' ? 'owner' : 'moderator', `give the role ${role}`);
  assertOutranks(access, member, "change someone's role");
  await apply(tx, { kind: 'role_changed', channelId, by: access.instanceId, instanceId, role });
}

/** Joins the caller, adds an agent or invites a person. For a member, it changes the role. */
export const addMember = (call: Call, channelId: ChannelId, given: string, role?: Role) =>
  performed(call, async (tx) => {
    const { by } = call;
    const access = await accessTo(tx.db, by, channelId);
    assertNotArchived(access.channel);
    const id = await reachable(tx, given);
    if (id !== by) assertRole(access, invitingRole(access.channel), 'add a member');
    if ((await store.getMember(tx.db, channelId, id))?.membership === 'ban') {
      throw new CommonsError(
        'conflict',
        `${id} is banned. Lift that with DELETE /api/channels/${channelId}/bans/${id}.`,
      ).inChat('They are banned from this room. A moderator has to lift that first.');
    }
    // Whoever joins as an observer gives power up, which needs none. Matrix has the bot do it for them.
    const stepsDown =
      id === by && role === 'observer' && !isCurrent(access.member) && access.channel.room_is_ours;
    if (stepsDown) await apply(tx, { kind: 'role_changed', channelId, by: SYSTEM, instanceId: id, role });
    else if (role) await giveRole(tx, access, id, role);
    await admit(tx, { channelId, by }, id);
  });

export const setRole = (call: Call, channelId: ChannelId, given: string, role: Role) =>
  performed(call, async (tx) => {
    const access = await entitled(tx.db, call.by, channelId, 'moderator', "change someone's role");
    const id = await reachable(tx, given);
    if (!isCurrent(await store.getMember(tx.db, channelId, id))) throw notFound('member', given);
    await giveRole(tx, access, id, role);
  });

function assertNotDirect({ channel }: Access): void {
  if (!channel.dm_pair) return;
  throw new CommonsError(
    'conflict',
    'A direct conversation keeps its two sides. DELETE /api/dm/{instance_id} clears yours.',
  );
}

async function expel(call: Call, tx: Tx, channelId: ChannelId, given: string, action: string) {
  const access = await accessTo(tx.db, call.by, channelId);
  assertRole(access, 'moderator', action);
  assertNotDirect(access);
  const instanceId = await existing(tx, given);
  const member = await store.getMember(tx.db, channelId, instanceId);
  assertOutranks(access, member, action);
  return { member, fact: { kind: 'member_changed', channelId, by: call.by, instanceId } as const };
}

/** Removing oneself is leaving, which no pause holds back. */
const asLeaving = (call: Call, given: string): Call =>
  call.by === call.names.canonical(given) ? { ...call, action: 'leaveChannel' } : call;

export const removeMember = (call: Call, channelId: ChannelId, given: string) =>
  performed(asLeaving(call, given), async (tx) => {
    const { by } = call;
    if (by !== SYSTEM && by === call.names.canonical(given)) {
      assertNotDirect(await accessTo(tx.db, by, channelId));
      if (!isVirtual(by)) throw new CommonsError('forbidden', 'Leave the room in your Matrix client.');
      await apply(tx, { kind: 'member_changed', channelId, by, instanceId: by, membership: 'leave' });
      return;
    }
    const { member, fact } = await expel(call, tx, channelId, given, 'remove a member');
    if (isCurrent(member)) await apply(tx, { ...fact, membership: 'leave' });
  });

export const ban = (call: Call, channelId: ChannelId, given: string, reason?: string) =>
  performed(call, async (tx) => {
    const { fact } = await expel(call, tx, channelId, given, 'ban someone');
    if (fact.instanceId === call.by)
      throw new CommonsError('invalid_request', 'instance_id: you cannot ban yourself.');
    await apply(tx, { ...fact, membership: 'ban', reason });
  });

export const liftBan = (call: Call, channelId: ChannelId, given: string) =>
  performed(call, async (tx) => {
    const { member, fact } = await expel(call, tx, channelId, given, 'lift a ban');
    if (member?.membership === 'ban') await apply(tx, { ...fact, membership: 'leave' });
  });

export const setPreference = (call: Call, channel_id: ChannelId, notification_preference: Preference) =>
  performed(call, async (tx) => {
    assertRole(await accessTo(tx.db, call.by, channel_id), 'observer', 'set a preference');
    await store.saveMember(tx.db, channel_id, call.by, { notification_preference });
    tx.tellInstance(channel_id, call.by, { type: 'preference', channel_id, notification_preference });
  });
