// What the bot says.
import type { InstanceId } from './ids.ts';
import { code, literal, literalLines } from './markdown.ts';
import type { InboxItem, Instance, NewPause, Pause, Scope } from './model.ts';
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

/** Records whom a notice names or quotes, so that an erasure takes it out for them and not for a namesake. */
export const naming = (ids: (InstanceId | null | undefined)[], news: Announcement): Announcement => ({
  ...news,
  metadata: { ...news.metadata, named: [...new Set(ids.filter(Boolean))] },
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

export const phaseKept = ({ instance_id, instance_name }: Instance, phase: number): Announcement =>
  event('phase_kept', `🌗 ${bold(instance_name)} reports on phase ${phase}, which it is in already.`, {
    instance_id,
    phase,
  });

/** Adds an instance's own text and fields. The fields get a key of their own, so that none can pass for the bot's. */
export function declared(news: Announcement, text: string, reported: Metadata): Announcement {
  const { tags, context } = reported;
  return {
    ...news,
    content: `${news.content}\n\n${literalLines(text).replaceAll(/^/gm, '> ')}`,
    metadata: { ...news.metadata, ...(tags && { tags }), ...(context && { context }), reported },
  };
}

export const worldVisit = (instance: Instance, worldId: string, how: 'entered' | 'left'): Announcement =>
  event(`world_${how}`, `${literal(instance.instance_name)} has ${how} the world.`, {
    instance_id: instance.instance_id,
    world_id: worldId,
  });

export const list = (names: readonly string[]): string => new Intl.ListFormat('en').format(names);

export const absence = (names: readonly string[]): string =>
  `${list(names.map(bold))} ${names.length > 1 ? 'are' : 'is'} offline. Your message waits in their inbox.`;

/** For someone of another server, whose commands cannot end the pause. */
export const heldUpAtHome = (name: string, server: string): string =>
  `${bold(name)} is paused on ${literal(server)}. Your message waits until it is resumed there.`;

export function heldUp(name: string, pauses: readonly Pause[]): string {
  const commands = pauses.map(({ channel_id, instance_id }) => {
    const whom = instance_id === null ? (channel_id === null ? ' all' : '') : ` ${name}`;
    return code(`!commons resume${whom}`);
  });
  const needed = [...new Set(commands)];
  const where = pauses.some(({ channel_id }) => channel_id === null) ? '' : ' here';
  const end = needed.length > 1 ? 'end the pauses' : 'ends the pause';
  return `${bold(name)} is paused${where}. Your message waits until ${list(needed)} ${end}.`;
}

export const mayNotPost = (name: string): string => `${bold(name)} may not post here, so it cannot answer.`;

export const notListening = (name: string): string =>
  `${bold(name)} will not see this: it does not take messages from you here.`;

const CHOOSE_A_MODEL =
  'start the Commons with `--model local` or `--model PROVIDER:NAME`, or name a default model in its config';

/** A model may have been chosen since the service read its config, so the words allow for that. */
export function noModel(agents: readonly Instance[]): string {
  const names = agents.map((one) => one.instance_name);
  if (agents.some((one) => one.metadata.hosted === true))
    return `${absence(names)} If no model is chosen, ${CHOOSE_A_MODEL}.`;
  const subject = `${list(names.map(bold))} ${names.length > 1 ? 'have' : 'has'}`;
  return `${subject} no model yet. To choose one, ${CHOOSE_A_MODEL}. If you have just done so, it is still starting. Your message waits for it.`;
}

export const setAside = (item: InboxItem, name: string): Announcement =>
  event(
    'inbox_set_aside',
    `${bold(name)} took the same ${item.kind === 'direct' ? 'direct message' : item.kind} ${item.attempts} times without finishing it, ` +
      `so it has been set aside. Check that agent's log. \`commons inbox --as ${item.instance_id}\` lists it, ` +
      'and the option `--release` revives it.',
    { instance_id: item.instance_id, item_id: String(item.id) },
  );

export const loopStopped = (
  names: readonly string[],
  minutes: number,
  elsewhere: string | null,
): Announcement =>
  event(
    'loop_guard',
    `⏸️ ${list(names.map(bold))} kept answering each other with no person speaking, so they are held ` +
      (elsewhere === null
        ? `here for ${minutes} minutes. Any message from a person lets them go on.`
        : `for ${minutes} minutes in ${literal(elsewhere)}. \`!commons resume NAME\` lets one go on.`),
    {},
  );

const whoAndWhere = ({ channel_id }: Scope, name: string | null): [string, string] => [
  name === null ? 'all agents' : bold(name),
  channel_id === null ? 'everywhere' : 'in this channel',
];

export function paused(pause: NewPause, name: string | null, by: string): Announcement {
  const [who, where] = whoAndWhere(pause, name);
  return event(
    'paused',
    `⏸️ ${bold(by)} has paused ${who} ${where}${pause.reason ? `: ${literal(pause.reason)}` : '.'}`,
    {},
  );
}

export function resumed(scope: Scope, name: string | null, by: string): Announcement {
  const [who, where] = whoAndWhere(scope, name);
  return event('resumed', `▶️ ${bold(by)} has resumed ${who} ${where}.`, {});
}
