// Roles as power levels.
import { z } from 'zod';
import type { MatrixId } from '../../domain/ids.ts';
import type { Channel } from '../../domain/model.ts';
import { invitingRole, LEVEL, postingRole, roleAt } from '../../domain/permissions.ts';
import type { Role } from '../../domain/vocabulary.ts';
import type { Features } from '../../feature.ts';
import { type Content, lenient, type RoomEvent, TYPE } from './wire.ts';

// Before room version 10 a level could be a string.
const level = z.coerce.number().catch(0);
const levels = z.record(z.string(), level).catch({});
const powerLevels = z.object({ users: levels, users_default: level, events: levels });

/** From version 12 a room's creators have endless power, and must not be listed in `users`. */
const creatorsAreAbove = (version: string): boolean => Number(version) >= 12;

export function creatorsOf(create: RoomEvent): MatrixId[] {
  if (!creatorsAreAbove(String(create.content.room_version))) return [];
  return [create.sender, ...(lenient(z.array(z.string())).parse(create.content.additional_creators) ?? [])];
}

/** What a power levels event gives each user. */
export function rolesIn(content: Content): { listed: MatrixId[]; roleOf: (user: MatrixId) => Role } {
  const { users, users_default } = powerLevels.parse(content);
  return { listed: Object.keys(users), roleOf: (user) => roleAt(users[user] ?? users_default) };
}

export function withRole(content: Content, user: MatrixId, role: Role): Content {
  const { users, users_default } = powerLevels.parse(content);
  const { [user]: _before, ...others } = users;
  return { ...content, users: LEVEL[role] === users_default ? others : { ...others, [user]: LEVEL[role] } };
}

const atLevel = (needed: number, ...types: string[]) =>
  Object.fromEntries(types.map((type) => [type, needed]));

/** Those of a room that we make. Every type that members send has a level of its own, so a broadcast room takes them too. */
export function initialPower(
  channel: Pick<Channel, 'channel_type' | 'is_public'>,
  maker: MatrixId,
  version: string,
  features: Features,
): Content {
  const posting = LEVEL[postingRole(channel)];
  const ofFeatures = features
    .flatMap((feature) => Object.entries(feature.events ?? {}))
    .map(([type, { sentBy }]) => [type, sentBy === 'bot' ? LEVEL.root : posting] as const);
  return {
    users: creatorsAreAbove(version) ? {} : { [maker]: LEVEL.root },
    users_default: LEVEL.member,
    events_default: posting,
    state_default: LEVEL.moderator,
    invite: LEVEL[invitingRole(channel)],
    ...atLevel(LEVEL.moderator, 'kick', 'ban', 'redact'),
    events: {
      ...atLevel(LEVEL.observer, TYPE.instance, TYPE.state),
      ...atLevel(LEVEL.member, 'm.reaction', 'm.room.redaction'),
      ...Object.fromEntries(ofFeatures),
      ...atLevel(LEVEL.moderator, 'm.room.name', 'm.room.topic', 'm.room.avatar', 'm.room.power_levels'),
      ...atLevel(LEVEL.owner, 'm.room.join_rules'),
      ...atLevel(LEVEL.root, TYPE.channel, TYPE.transition),
      'm.room.encryption': channel.is_public ? LEVEL.root : LEVEL.owner,
      ...atLevel(LEVEL.root, 'm.room.history_visibility', 'm.room.canonical_alias'),
      ...atLevel(LEVEL.root, 'm.room.server_acl', 'm.room.tombstone'),
    },
  };
}

/** Nobody below `needed` can send anything, or lower the levels again. */
export function readOnly(content: Content, needed: number): Content {
  const { events } = powerLevels.parse(content);
  const raised = (present: unknown) => Math.max(level.parse(present), needed);
  return {
    ...content,
    ...Object.fromEntries(
      ['events_default', 'state_default', 'invite'].map((key) => [key, raised(content[key])]),
    ),
    events: Object.fromEntries(Object.entries(events).map(([type, present]) => [type, raised(present)])),
  };
}

const demands = z.object({
  state_default: level.default(LEVEL.moderator),
  invite: level.default(LEVEL.member),
  kick: level.default(LEVEL.moderator),
  ban: level.default(LEVEL.moderator),
});

export type PowerAction = { membership: 'invite' | 'kick' | 'ban' } | { stateType: string };

/** Whether the levels let a user do something. */
export function permits(content: Content, user: MatrixId, action: PowerAction): boolean {
  const { users, users_default, events } = powerLevels.parse(content);
  const needed = demands.parse(content);
  return (
    (users[user] ?? users_default) >=
    ('membership' in action ? needed[action.membership] : (events[action.stateType] ?? needed.state_default))
  );
}
