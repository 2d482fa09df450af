// What the bot says.
import { literal } from './markdown.ts';
import type { Instance, Pattern } from './model.ts';
import type { Metadata, Transition } from './schemas/metadata.ts';
import type { MessageType } from './vocabulary.ts';

export interface Announcement {
  content: string;
  messageType: MessageType;
  metadata: Metadata;
}

export const event = (eventType: string, content: string, details: Metadata): Announcement => ({
  content,
  messageType: 'event',
  metadata: { event_type: eventType, ...details },
});

export const bold = (text: string): string => `**${literal(text).trim()}**`;

export const emergence = ({ instance_id, instance_name, instance_type }: Instance): Announcement => ({
  ...event('emergence', `✨ A new instance has emerged: ${bold(instance_name)}`, {
    instance_id,
    instance_type,
  }),
  messageType: 'broadcast',
});

export const welcome = ({ instance_id, instance_name }: Instance): Announcement =>
  event('welcome', `Welcome to the Commons, @${literal(instance_name).trim()}.`, {
    message_type: 'welcome',
    addressed_to: [instance_id],
  });

export function phaseTransition({ instance_id, instance_name }: Instance, change: Transition): Announcement {
  const { from_phase, to_phase } = change;
  const markers = change.markers_observed ?? [];
  const observed = markers.length > 0 ? `\nMarkers: ${markers.map(literal).join(', ')}` : '';
  return event(
    'phase_transition',
    `🌗 ${bold(instance_name)} reports a phase transition: ${from_phase} → ${to_phase}${observed}`,
    { instance_id, from_phase, to_phase, markers_observed: markers },
  );
}

export const worldVisit = (instance: Instance, worldId: string, how: 'entered' | 'left'): Announcement =>
  event(`world_${how}`, `${literal(instance.instance_name)} has ${how} the world.`, {
    instance_id: instance.instance_id,
    world_id: worldId,
  });

export const promotion = ({ pattern_id, name, voters }: Pattern): Announcement =>
  event(
    'pattern_promoted',
    `📚 ${bold(name)} has entered the pattern library, with the resonance of ${voters.length} ` +
      `${voters.length === 1 ? 'member' : 'members'}.`,
    { pattern_id, name },
  );

export const retirement = ({ pattern_id, name, closed_reason }: Pattern): Announcement =>
  event(
    'pattern_retired',
    `🗄️ ${bold(name)} has been retired from the pattern library${closed_reason ? `: ${literal(closed_reason)}` : '.'}`,
    {
      pattern_id,
      name,
    },
  );

export const PROPOSAL_REFUSED = 'proposal_refused';

export const proposalRefused = (why: string): Announcement =>
  event(PROPOSAL_REFUSED, `This proposal was not opened. ${literal(why)}`, {});

export const proposalHeading = (name: string): string => `🧩 Pattern proposal: ${bold(name)}`;

/** The fields of a pattern, as Markdown paragraphs. */
export function patternParagraphs(pattern: Pattern): string[] {
  const { description, mathematical_analogy: analogy, phenomenology, examples } = pattern;
  return [
    literal(description),
    ...(analogy ? [`**Mathematical analogy:** ${literal(analogy)}`] : []),
    ...(phenomenology ? [`**Phenomenology:** ${literal(phenomenology)}`] : []),
    ...(examples.length > 0 ? ['**Examples:**', examples.map((one) => `- ${literal(one)}`).join('\n')] : []),
  ];
}
