// What one Commons says to another: its bot's profile, and which of its agents did not hear a message.
import { z } from 'zod';
import type { InChannel, MessageUnheard, PeerProfiled } from '../../domain/facts.ts';
import type { Names } from '../../domain/names.ts';
import { identifier, KEY, type RoomEvent, TYPE, userId } from './wire.ts';

const pause = z.object({
  id: identifier,
  user_id: userId.nullable().describe('The agent that is paused, or null for all agents.'),
  paused_by: userId,
});
const resumed = z.object({ bot: userId.describe('The Commons that made the pause.'), id: identifier });
const agent = z.object({
  user_id: userId,
  capabilities: z.array(z.string()),
  closed_to: z.array(identifier).describe('The servers in the room from which nobody reaches its inbox.'),
});

export const peerProfile = z.object({
  abilities: z.array(identifier).describe('What it can do with other Commons, such as `pauses`.'),
  agents: z.array(agent).describe('Its agents in this room.'),
  pauses: z.array(pause).describe('The pauses of this channel that were made there.'),
  resumed: z.array(resumed).describe("Other Commons' pauses that were ended there."),
});

export const unheard = z.object({ message_id: identifier, user_ids: z.array(userId) });

/** An item that is malformed must not cost the others, least of all a pause. */
const wellFormed = <Item>(item: z.ZodType<Item>) =>
  z
    .array(z.unknown())
    .catch([])
    .transform((items) => items.flatMap((one) => item.safeParse(one).data ?? []));

const givenProfile = z.object({
  abilities: wellFormed(identifier),
  agents: wellFormed(agent),
  pauses: wellFormed(pause).transform((all) => [...new Map(all.map((one) => [one.id, one])).values()]),
  resumed: wellFormed(resumed),
});

export function decodePeerProfile(event: RoomEvent, who: InChannel, names: Names): PeerProfiled[] {
  const isProfile =
    event.type === TYPE.instance && event.state_key === event.sender && names.isForeign(who.by);
  const profile = isProfile && givenProfile.safeParse(event.content[KEY.commons]).data;
  return profile ? [{ kind: 'peer_profiled', stateKey: `peer:${who.by}`, ...who, profile }] : [];
}

export function decodeUnheard({ content }: RoomEvent, who: InChannel, names: Names): MessageUnheard[] {
  const stated = names.isForeign(who.by) && unheard.safeParse(content[KEY.unheard]).data;
  if (!stated) return [];
  const agents = stated.user_ids.map((user) => names.instanceId(user));
  return [{ kind: 'message_unheard', ...who, messageId: stated.message_id, agents }];
}
