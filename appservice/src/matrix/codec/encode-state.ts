// From what is stored to a room's state.
import type { Config } from '../../config/schema.ts';
import type { ChannelChanged } from '../../domain/facts.ts';
import { type RoomId, SYSTEM } from '../../domain/ids.ts';
import type { Channel, Instance } from '../../domain/model.ts';
import type { Names } from '../../domain/names.ts';
import { lifetimeOf } from '../../domain/retention.ts';
import { admittedServers, hostOf, type ServerLists } from '../../domain/trust.ts';
import { KEY, type Outgoing, TYPE } from './wire.ts';

export function encodeAspect(channel: Channel, aspect: ChannelChanged['aspect'], names: Names): Outgoing {
  switch (aspect) {
    case 'name':
      return { type: 'm.room.name', content: { name: channel.name } };
    case 'description':
      return { type: 'm.room.topic', content: { topic: channel.description ?? '' } };
    case 'visibility':
      return { type: 'm.room.join_rules', content: { join_rule: channel.is_public ? 'public' : 'invite' } };
    case 'history':
      return {
        type: 'm.room.history_visibility',
        content: { history_visibility: channel.history_visibility },
      };
    case 'encryption':
      return { type: 'm.room.encryption', content: { algorithm: 'm.megolm.v1.aes-sha2' } };
    case 'retention': {
      const { retention_hours: hours } = channel;
      return { type: 'm.room.retention', content: hours === null ? {} : { max_lifetime: lifetimeOf(hours) } };
    }
    case 'settings':
      return {
        type: TYPE.channel,
        content: {
          channel_id: channel.channel_id,
          channel_type: channel.channel_type,
          is_persistent: channel.is_persistent,
          metadata: JSON.stringify(channel.metadata),
          pattern_threshold: channel.pattern_threshold,
          pattern_human_votes: channel.pattern_human_votes,
          ...(channel.thread_replies && { thread_replies: true }),
          ...(channel.matrix_mode === 'digest' && { matrix_mode: 'digest' }),
          created_by: names.matrixId(channel.created_by),
          created_at: channel.created_at.getTime(),
          archived_at: channel.archived_at?.getTime() ?? null,
        },
      };
  }
}

/** The terms for patterns in a channel that sets none. Null while no other server could link one. */
export const sharedDefaults = ({ federation, patterns: { threshold, human_votes } }: Config) =>
  admittedServers(federation).length > 0 ? { threshold, human_votes } : null;

/** The settings as they are written in a room of ours. */
export function encodeSettings(channel: Channel, config: Config, names: Names): Outgoing {
  const { type, content } = encodeAspect(channel, 'settings', names);
  const pattern_defaults = sharedDefaults(config);
  return { type, content: { ...content, ...(pattern_defaults && { pattern_defaults }) } };
}

/** The join rule of a public channel that only the members of certain rooms may enter. */
export const encodeRestriction = (rooms: RoomId[]): Outgoing => ({
  type: 'm.room.join_rules',
  content: {
    join_rule: 'restricted',
    allow: rooms.map((room_id) => ({ type: 'm.room_membership', room_id })),
    [KEY.public]: true,
  },
});

export const encodeProfile = (instance: Instance): Outgoing => ({
  type: TYPE.instance,
  content: {
    name: instance.instance_name,
    instance_type: instance.instance_type,
    metadata: JSON.stringify(instance.metadata),
  },
});

export const encodeState = (instance: Instance): Outgoing => ({
  type: TYPE.state,
  content: { state: JSON.stringify(instance.consciousness_state ?? {}) },
});

/** An ACL knows no ports, so a denied server is left off it if it shares its host with one that takes part. */
export function encodeAcl(lists: ServerLists, names: Names): Outgoing {
  const allow = new Set([names.server, ...admittedServers(lists)].map(hostOf));
  // Synapse refuses an ACL that does not match its own name, and there alone it leaves the port on.
  allow.add(names.server);
  const deny = new Set(lists.denied_servers.map(hostOf)).difference(allow);
  return {
    type: 'm.room.server_acl',
    content: { allow: [...allow], deny: [...deny], allow_ip_literals: true },
  };
}

const WIDGET = { type: 'im.vector.modular.widgets', state_key: 'commons_dashboard' } as const;

/** The client fills these in. */
const TEMPLATE = 'widgetId=$matrix_widget_id&roomId=$matrix_room_id&theme=$org.matrix.msc2873.client_theme';

/** The dashboard as a room's widget. It is not pinned, since that would take half of the timeline's height. */
export const encodeWidget = (commonsUrl: string, names: Names) => ({
  ...WIDGET,
  content: {
    id: WIDGET.state_key,
    type: 'm.custom',
    name: 'Commons dashboard',
    url: `${commonsUrl}/dashboard/widget?${TEMPLATE}`,
    creatorUserId: names.matrixId(SYSTEM),
    data: {},
  },
});
