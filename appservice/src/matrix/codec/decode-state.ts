// From state events to facts.
import { z } from 'zod';
import type { ChannelChanged, Invitation, RoleChanged, StateFact } from '../../domain/facts.ts';
import { type ChannelId, type InstanceId, isVirtual, type MatrixId, type RoomId } from '../../domain/ids.ts';
import type { Names } from '../../domain/names.ts';
import { hoursOf, lifetimeOf, MAX_RETENTION_HOURS } from '../../domain/retention.ts';
import { consciousnessState, jsonObject } from '../../domain/schemas/metadata.ts';
import { clip } from '../../domain/storable.ts';
import {
  CHANNEL_TYPES,
  HISTORY_VISIBILITIES,
  INSTANCE_TYPES,
  MATRIX_MODES,
  MEMBERSHIPS,
} from '../../domain/vocabulary.ts';
import { rolesIn } from './power.ts';
import {
  type Content,
  identifier,
  KEY,
  lenient,
  orNull,
  packedJson,
  type RoomEvent,
  timestamp,
  TYPE,
  userId,
} from './wire.ts';

interface Who {
  channelId: ChannelId;
  by: InstanceId;
}

/** Any text, made into a name. */
const name = z
  .string()
  .transform((text) => clip(text.replace(/[\p{Cc}\u2028\u2029]+/gu, ' ').trim(), 255))
  .pipe(z.string().min(1));

export const nameIn = (given: unknown): string | undefined => name.safeParse(given).data;

// Someone who only knocks is no member.
const member = z.object({ membership: z.enum(MEMBERSHIPS).catch('leave'), displayname: lenient(name) });
const typeIn = (content: Content) => lenient(z.enum(INSTANCE_TYPES)).parse(content[KEY.instanceType]);
const profile = z.object({
  name,
  instance_type: z.enum(INSTANCE_TYPES),
  metadata: packedJson.pipe(jsonObject).catch({}),
});
/** A lifetime that is practically endless counts as none. */
const lifetime = z
  .int()
  .min(1)
  .max(lifetimeOf(MAX_RETENTION_HOURS))
  .transform(hoursOf)
  .nullable()
  .catch(null);
/** The specification has a rule that is not understood count as `shared`. */
const historyRule = z.enum(HISTORY_VISIBILITIES).catch('shared');
const successor = z.object({ predecessor: z.object({ room_id: identifier }) });

/** The room that one with this `m.room.create` says it replaces. */
export const predecessorIn = (create: Content | undefined): RoomId | null =>
  successor.safeParse(create).data?.predecessor.room_id ?? null;

const report = z.object({ state: packedJson.pipe(consciousnessState) });

/** What a power levels event says of the users that it lists, and of `others`. */
export function decodeRoles(
  event: RoomEvent,
  who: Who,
  names: Names,
  others: readonly MatrixId[],
): RoleChanged[] {
  const { listed, roleOf } = rolesIn(event.content);
  return [...new Set([...listed, ...others])]
    .filter((user) => userId.safeParse(user).success)
    .map((user) => ({
      kind: 'role_changed',
      ...who,
      instanceId: names.instanceId(user),
      role: roleOf(user),
    }));
}

/** Only the roles that it changed, since the rest may be older than what we have queued. */
function changedRoles(event: RoomEvent, who: Who, names: Names): RoleChanged[] {
  const previous = event.unsigned.prev_content;
  if (!previous) return [];
  const before = rolesIn(previous);
  return decodeRoles(event, who, names, before.listed).filter(
    (fact) => fact.role !== before.roleOf(names.matrixId(fact.instanceId)),
  );
}

export function decodeState(event: RoomEvent, who: Who, names: Names): StateFact[] {
  const { type, content, state_key: key, sender } = event;
  if (type === 'm.room.member') {
    const user = userId.safeParse(key).data;
    if (user === undefined || user === names.serviceUser) return [];
    const { membership, displayname } = member.parse(content);
    // An inviter can write any name into an invitation.
    const displayName = user === sender && membership === 'join' ? displayname : undefined;
    return [
      {
        kind: 'member_changed',
        ...who,
        instanceId: names.instanceId(user),
        membership,
        displayName,
        senderType: typeIn(content),
      },
    ];
  }
  if (type === 'm.room.create' && key === '') return [{ kind: 'room_made', ...who }];

  if (key === sender) {
    const own = type === TYPE.instance ? profile.safeParse(content).data : undefined;
    if (own)
      return [
        {
          kind: 'profile_changed',
          ...who,
          name: own.name,
          instanceType: own.instance_type,
          metadata: own.metadata,
        },
      ];
    const reported = type === TYPE.state ? report.safeParse(content).data : undefined;
    if (reported) return [{ kind: 'state_reported', ...who, state: reported.state }];
  }
  if (key !== '') return [];

  const changed = (aspect: ChannelChanged['aspect'], change: ChannelChanged['change']): StateFact[] => [
    { kind: 'channel_changed', ...who, aspect, change },
  ];
  if (type === 'm.room.power_levels') return changedRoles(event, who, names);
  if (type === 'm.room.join_rules')
    return changed('visibility', {
      is_public:
        content.join_rule === 'public' ||
        (content.join_rule === 'restricted' && content[KEY.public] === true),
    });
  if (type === 'm.room.history_visibility')
    return changed('history', { history_visibility: historyRule.parse(content.history_visibility) });
  // Whatever its content, so that neither an empty event nor a redaction turns encryption off.
  if (type === 'm.room.encryption') return changed('encryption', { encrypted: true });
  if (type === 'm.room.retention')
    return changed('retention', { retention_hours: lifetime.parse(content.max_lifetime) });
  if (type === 'm.room.topic')
    return changed('description', { description: lenient(z.string().min(1)).parse(content.topic) ?? null });
  const named = type === 'm.room.name' ? name.safeParse(content.name).data : undefined;
  return named === undefined ? [] : changed('name', { name: named });
}

/** For an event in a room that is no channel. */
export function decodeInvitation(event: RoomEvent, names: Names): Invitation | null {
  const user = userId.safeParse(event.state_key).data;
  if (event.type !== 'm.room.member' || event.content.membership !== 'invite' || user === undefined)
    return null;
  const [by, invitee] = [names.instanceId(event.sender), names.instanceId(user)];
  const state = event.unsigned.invite_room_state ?? event.invite_room_state ?? [];
  const shown = (type: string) => state.find((one) => one?.type === type)?.content;
  if (isVirtual(by) || !isVirtual(invitee) || shown('m.room.create')?.type === 'm.space') return null;
  return {
    eventId: event.event_id,
    roomId: event.room_id,
    by,
    senderType: typeIn(event.content),
    invitee,
    at: event.origin_server_ts,
    predecessor: predecessorIn(shown('m.room.create')),
    roomName: name.safeParse(shown('m.room.name')?.name).data ?? null,
    direct: event.content.is_direct === true,
    encrypted: shown('m.room.encryption') !== undefined,
  };
}

export const votes = z.int().min(0).max(1000);

export const channelSettings = z.object({
  channel_id: identifier,
  channel_type: z.enum(CHANNEL_TYPES),
  is_persistent: z.boolean().catch(true),
  metadata: packedJson.pipe(jsonObject).catch({}),
  pattern_threshold: orNull(votes.min(1)),
  pattern_human_votes: orNull(votes),
  thread_replies: z.boolean().catch(false),
  matrix_mode: z.enum(MATRIX_MODES).catch('full'),
  archived_at: orNull(timestamp),
});
