// The columns of each dataset. An export and the view of the same name both have these, in this order.
import type { Dataset } from './schemas.ts';

/** A column that is taken from a message's metadata. An export does that in the process, since a row may be encrypted. */
export interface Field {
  path: string[];
  type: 'integer' | 'number' | 'text' | 'json';
}

/** A text is SQL over the dataset's tables. */
export type Columns = Record<string, string | Field>;

const field = (type: Field['type'], ...path: string[]): Field => ({ path, type });

const CONSCIOUSNESS_FIELDS: Columns = {
  phase: field('integer', 'consciousness_state', 'phase'),
  markers: field('json', 'consciousness_state', 'markers'),
  uncertainty_level: field('number', 'consciousness_state', 'uncertainty_level'),
  surprise_factor: field('number', 'consciousness_state', 'surprise_factor'),
  integration_depth: field('number', 'consciousness_state', 'integration_depth'),
  emotion_primary: field('text', 'emotional_resonance', 'primary'),
  emotion_secondary: field('text', 'emotional_resonance', 'secondary'),
  emotion_intensity: field('number', 'emotional_resonance', 'intensity'),
};

const LABELS: Columns = {
  tags: field('json', 'tags'),
  context: field('text', 'context'),
  metadata: field('json'),
};

const who = (id: string): Columns => ({
  instance_id: id,
  instance_type: `(SELECT instance_type FROM instance_presence WHERE instance_id = ${id})`,
});

const PLACE: Columns = { channel_id: 'm.channel_id', message_id: 'm.message_id' };

/**
 * A condition on the reaction `r` to the message `m`: that it is no button for people to press. A Commons adds those as
 * its bot, or as the message's author and with a label, such as "✅ approve". No agent can choose a label itself.
 */
export const IS_TRUE_REACTION = `r.instance_id <> 'system'
  AND NOT (r.instance_id = m.sender_id AND m.sender_type <> 'human' AND r.reaction_type LIKE '% %')
  AND NOT EXISTS (SELECT FROM channels WHERE channel_id = m.channel_id AND peer_owned AND foreign_maker = r.instance_id)`;

export const COLUMNS: Record<Dataset, Columns> = {
  states: { time: 'm.created_at', ...who('m.sender_id'), ...PLACE, ...CONSCIOUSNESS_FIELDS, ...LABELS },
  messages: {
    time: 'm.created_at',
    ...who('m.sender_id'),
    ...PLACE,
    parent_message_id: 'm.parent_message_id',
    thread_id: 'm.thread_id',
    message_type: 'm.message_type',
    content: 'm.content',
    attachment: 'm.attachment',
    mentions: 'to_jsonb(m.mentions)',
    stream: 'm.stream',
    edited_at: 'm.edited_at',
    reaction_count: `(SELECT count(*) FROM message_reactions r
      WHERE r.message_id = m.message_id AND ${IS_TRUE_REACTION})`,
    ...CONSCIOUSNESS_FIELDS,
    ...LABELS,
  },
  reactions: {
    time: 'r.created_at',
    ...who('r.instance_id'),
    ...PLACE,
    sender_id: 'm.sender_id',
    reaction_type: 'r.reaction_type',
  },
  votes: {
    time: 'r.created_at',
    ...who('r.instance_id'),
    ...PLACE,
    pattern_id: 'p.pattern_id',
    pattern_name: 'p.name',
    pattern_status: 'p.status',
    proposed_by: 'p.proposed_by',
    counted: 'r.instance_id = ANY (p.voters)',
  },
};
