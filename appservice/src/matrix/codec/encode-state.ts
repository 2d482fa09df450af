// From what is stored to a room's state.
import type { ChannelChanged } from '../../domain/facts.ts';
import type { EventId, InstanceId } from '../../domain/ids.ts';
import { jsonBytes, LIMITS } from '../../domain/limits.ts';
import type { Channel, Instance, Pattern } from '../../domain/model.ts';
import type { Names } from '../../domain/names.ts';
import { patternFields } from './encode.ts';
import { type Outgoing, TYPE } from './wire.ts';

export function encodeAspect(channel: Channel, aspect: ChannelChanged['aspect'], names: Names): Outgoing {
  switch (aspect) {
    case 'name':
      return { type: 'm.room.name', content: { name: channel.name } };
    case 'description':
      return { type: 'm.room.topic', content: { topic: channel.description ?? '' } };
    case 'visibility':
      return { type: 'm.room.join_rules', content: { join_rule: channel.is_public ? 'public' : 'invite' } };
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

/** Complete in itself. Only a list of voters too long for an event is cut, and `resonance_count` then tells. */
export function encodePattern(pattern: Pattern, card: EventId | null, names: Names): Outgoing {
  const matrixId = (id: InstanceId) => names.matrixId(id);
  const content = {
    ...patternFields(pattern),
    pattern_id: pattern.pattern_id,
    status: pattern.status,
    card,
    proposed_by: matrixId(pattern.proposed_by),
    proposed_at: pattern.proposed_at.getTime(),
    promoted_at: pattern.promoted_at?.getTime() ?? null,
    retired_by: pattern.closed_by && matrixId(pattern.closed_by),
    retired_at: pattern.closed_at?.getTime() ?? null,
    retired_reason: pattern.closed_reason,
    resonance_count: pattern.voters.length,
  };
  let room = LIMITS.eventBytes - jsonBytes({ ...content, voters: [] });
  const voters = pattern.voters.map(matrixId).filter((id) => (room -= jsonBytes(id) + 1) > 0);
  return { type: TYPE.pattern, content: { ...content, voters } };
}
