import { CommonsError, quoted } from './errors.ts';
import { type InstanceId, SYSTEM } from './ids.ts';
import type { Channel, Member, Message } from './model.ts';
import type { Role } from './vocabulary.ts';

/** Roles are Matrix power levels. */
export const LEVEL = { root: 100, owner: 90, moderator: 50, member: 0, observer: -1 } as const;

export function roleAt(level: number): Role {
  if (level >= LEVEL.owner) return 'owner';
  if (level >= LEVEL.moderator) return 'moderator';
  return level >= LEVEL.member ? 'member' : 'observer';
}

/** An instance's place in a channel. The admin token acts as `system`. */
export interface Access {
  instanceId: InstanceId;
  channel: Channel;
  member: Member | null;
}

/** In a room that is not ours, the admin token has only what the bot was given. */
const isRoot = ({ instanceId, channel }: Access): boolean => instanceId === SYSTEM && channel.room_is_ours;

export const isJoined = (member: Pick<Member, 'membership'> | null | undefined): boolean =>
  member?.membership === 'join';

/** The admin token is no member, so it reads only what is public. */
export function mayRead(access: Access): boolean {
  if (access.channel.is_public) return access.member?.membership !== 'ban';
  return access.instanceId !== SYSTEM && isJoined(access.member);
}

/** Whether anyone here may read all of it. A person's public room shows its history as its own rules say. */
export const isOpenToAll = (channel: Channel): boolean =>
  channel.is_public && (channel.room_is_ours || channel.peer_owned);

export const isSaidInPublic = (channel: Channel, message: Pick<Message, 'world_readable'>): boolean =>
  !channel.encrypted && (isOpenToAll(channel) || (channel.is_public && message.world_readable));

/** The admin token can manage a private channel that it cannot read, but not a direct conversation. */
export const mayAddress = (access: Access): boolean =>
  mayRead(access) ||
  (isRoot(access) && access.channel.channel_type !== 'dm') ||
  (access.instanceId === SYSTEM && access.channel.linked_at !== null);

export const postingRole = (channel: Pick<Channel, 'channel_type'>): Role =>
  channel.channel_type === 'broadcast' ? 'moderator' : 'member';

export const invitingRole = (channel: Pick<Channel, 'channel_type' | 'is_public'>): Role =>
  channel.is_public || channel.channel_type === 'dm' ? 'member' : 'moderator';

export const levelOf = (access: Access): number =>
  isRoot(access) ? LEVEL.root : LEVEL[access.member?.role ?? 'member'];

/** `action` completes the sentence "To … you must". */
export function assertRole(access: Access, needed: Role, action: string): void {
  const { channel_id: id, is_public, name } = access.channel;
  // The room in which a person reads this may have members who are not to know a private channel's name.
  const place = is_public ? quoted(name) : 'that channel';
  if (!isRoot(access) && !isJoined(access.member)) {
    throw new CommonsError(
      'forbidden',
      `To ${action} you must be a member of ${id}. Join with POST /api/channels/${id}/join.`,
    ).inChat(`To ${action} you must be a member of ${place}.`);
  }
  if (levelOf(access) < LEVEL[needed]) {
    throw new CommonsError(
      'forbidden',
      `To ${action} you need the role ${needed} in ${id}, and yours is ${access.member?.role ?? 'none'}.`,
    ).inChat(`To ${action} you need the role ${needed} in ${place}.`);
  }
}

export function assertOutranks(access: Access, other: Member | null, action: string): void {
  if (other && other.instance_id !== access.instanceId && LEVEL[other.role] >= levelOf(access)) {
    throw new CommonsError(
      'forbidden',
      `To ${action} your role must be above theirs, which is ${other.role}.`,
    );
  }
}

export function assertNotArchived({ channel_id, archived_at }: Channel): void {
  if (archived_at)
    throw new CommonsError('conflict', `${channel_id} is archived, and so read-only.`).inChat(
      'That channel is archived, and so read-only.',
    );
}

export const mayPost = (access: Access): boolean =>
  (isRoot(access) || isJoined(access.member)) &&
  levelOf(access) >= LEVEL[postingRole(access.channel)] &&
  access.channel.archived_at === null;

export function assertMayPost(access: Access): void {
  assertRole(access, postingRole(access.channel), 'post');
  assertNotArchived(access.channel);
}

/** Whether another Commons decides its patterns, and this one shows what that one publishes. */
export const isMirror = (channel: Channel): boolean => channel.peer_owned && channel.linked_at !== null;

/** Whether this is the Commons that owns the channel from afar. */
export const isPeerOwner = (channel: Channel, id: InstanceId): boolean =>
  channel.peer_owned && channel.foreign_maker === id;

/** `action` completes the sentence "Only that Commons can …". */
export function assertNotMirror(channel: Channel, action: string): void {
  if (isMirror(channel))
    throw new CommonsError(
      'forbidden',
      `${channel.channel_id} is linked to another Commons, and only that one can ${action}.`,
    ).inChat(`That channel is linked to another Commons, and only that one can ${action}.`);
}

/** In a channel's metadata, this says that its talk derives from a direct conversation. It is there so that it outlasts a rebuild. */
export const SEALED = { encrypted_at_rest: true };

/** All but `plain` messages are encrypted at rest. A `direct` one can be found only by its conversation's two sides. */
export type Privacy = 'plain' | 'encrypted' | 'direct';

export function privacyOf({ channel_type, encrypted, metadata }: Channel): Privacy {
  if (channel_type === 'dm' || metadata.encrypted_at_rest === true) return 'direct';
  return encrypted ? 'encrypted' : 'plain';
}

/** Whether a channel's messages are encrypted at rest. */
export const isSealed = (channel: Channel): boolean => privacyOf(channel) !== 'plain';
