// From what is stored to a room's state.
import type { ChannelChanged } from '../../domain/facts.ts';
import type { EventId } from '../../domain/ids.ts';
import { jsonBytes, LIMITS } from '../../domain/limits.ts';
import type { Channel, Instance, Pattern } from '../../domain/model.ts';
import type { Names } from '../../domain/names.ts';
import { lifetimeOf } from '../../domain/retention.ts';
import { hostOf, admittedServers, type ServerLists } from '../../domain/trust.ts';
import { patternFields } from './encode.ts';
import { type Content, type Outgoing, TYPE } from './wire.ts';

export function encodeAspect(channel: Channel, aspect: ChannelChanged['aspect'], names: Names): Outgoing {
  switch (aspect) {
    case 'name':
      return { type: 'm.room.name', content: { name: channel.name } };
    case 'description':
      return { type: 'm.room.topic', content: { topic: channel.description ?? '' } };
    case 'visibility':
      return { type: 'm.room.join_rules', content: { join_rule: channel.is_public ? 'public' : 'invite' } };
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
          created_by: names.matrixId(channel.created_by),
          created_at: channel.created_at.getTime(),
          archived_at: channel.archived_at?.getTime() ?? null,
        },
      };
  }
}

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

/** Only a list of voters too long for an event is cut, and `resonance_count` then tells. */
function withVoters(fields: Content, pattern: Pattern, names: Names): Content {
  const content = {
    ...fields,
    pattern_id: pattern.pattern_id,
    status: pattern.status,
    resonance_count: pattern.voters.length,
  };
  let room = LIMITS.eventBytes - jsonBytes({ ...content, voters: [] });
  const voters = pattern.voters
    .map((id) => names.matrixId(id))
    .filter((id) => (room -= jsonBytes(id) + 1) > 0);
  return { ...content, voters };
}

const wordingOf = (pattern: Pattern, card: EventId | null, names: Names): Content => ({
  ...patternFields(pattern),
  card,
  message_id: pattern.message_id,
  proposed_by: names.matrixId(pattern.proposed_by),
  proposed_at: pattern.proposed_at.getTime(),
});

const closingOf = (how: 'retired' | 'withdrawn', pattern: Pattern, names: Names): Content => ({
  [`${how}_by`]: pattern.closed_by && names.matrixId(pattern.closed_by),
  [`${how}_at`]: pattern.closed_at?.getTime() ?? null,
  [`${how}_reason`]: pattern.closed_reason,
});

/** Complete in itself. */
export function encodePattern(pattern: Pattern, card: EventId | null, names: Names): Outgoing {
  const fields = {
    ...wordingOf(pattern, card, names),
    promoted_at: pattern.promoted_at?.getTime() ?? null,
    ...closingOf('retired', pattern, names),
  };
  return { type: TYPE.pattern, content: withVoters(fields, pattern, names) };
}

/** An open proposal, or what is left of a withdrawn one. */
export function encodeTallyState(pattern: Pattern, card: EventId | null, names: Names): Outgoing {
  const fields =
    pattern.status === 'withdrawn' ? closingOf('withdrawn', pattern, names) : wordingOf(pattern, card, names);
  return { type: TYPE.tally, content: withVoters(fields, pattern, names) };
}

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
