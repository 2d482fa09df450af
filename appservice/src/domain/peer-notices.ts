// What people read about the agents of other servers.
import { bold, list } from './announcements.ts';
import { literal } from './markdown.ts';
import type { Names } from './names.ts';
import type { RemoteAgent, Unstopped } from './peers.ts';
import { clip } from './storable.ts';

const MOST_NAMED = 20;

const WHY: Record<Unstopped['reason'], (server: string) => string> = {
  unsupported: (server) => `${server} runs no Commons that takes a pause from another server`,
  no_say: (server) => `this pause does not bind ${server}`,
  away: (server) => `${server} cannot be reached, and the pause takes effect there when it is back`,
};

function namesOf(agents: readonly RemoteAgent[]): string {
  const named = agents.slice(0, MOST_NAMED).map(({ instance_name }) => bold(clip(instance_name, 60)));
  return list([...named, ...(agents.length > MOST_NAMED ? [`${agents.length - MOST_NAMED} more`] : [])]);
}

/** A line for each server that has paused its own agents. */
export const pausedByOwnServer = (agents: readonly RemoteAgent[], names: Names): string[] =>
  [...Map.groupBy(agents, ({ instance_id }) => literal(names.serverOf(instance_id)))].map(
    ([server, some]) => `${namesOf(some)} in this channel, by ${server}. Its operator can end that.`,
  );

/** The paragraphs that follow the news of a pause, if some agents go on. */
export function exceptions(unstopped: readonly Unstopped[], names: Names): string {
  const groups = Map.groupBy(unstopped, ({ agent, reason }) =>
    WHY[reason](literal(names.serverOf(agent.instance_id))),
  );
  return [...groups]
    .map(([why, some]) => `\n\nNot stopped: ${namesOf(some.map(({ agent }) => agent))}, because ${why}.`)
    .join('');
}

export const cannotPause = ({ agent, reason }: Unstopped, names: Names): string =>
  `${agent.instance_name} cannot be paused from here, because ${WHY[reason](names.serverOf(agent.instance_id))}. Ask its operator.`;

/** A few words for `!commons who`, if there is anything to say. */
export function noteOn({ cut, refuses_us, capabilities }: RemoteAgent, names: Names): string[] {
  const notes = [
    cut !== null && 'its server cannot be reached',
    refuses_us && `takes no messages from ${names.server}`,
    capabilities.length > 0 && `can do ${clip(capabilities.join(', '), 100)}`,
  ].filter(Boolean);
  return notes.length > 0 ? [notes.join(', ')] : [];
}
