// The answer to a chat command, or the news that an agent is offline, is an aside. Only Matrix keeps those, so the page
// reads the recent ones from the homeserver, as the person.
import { serverOf, SYSTEM } from '../../../src/domain/ids.ts';
import type { ChannelView } from '../../../src/domain/schemas/views.ts';
import { useCommons, useResource } from '../../data/commons.ts';
import type { Source } from '../../data/resource.ts';
import { instance } from '../../data/sources.ts';
import type { Matrix, RoomEvent } from '../../session/session.ts';
import { Markdown } from '../../ui/text.tsx';

const MARK = 'org.consciousness_commons.aside';
/** A proposal's tally has this key. The page shows tallies of its own. */
const TALLY_MARK = 'org.consciousness_commons.txn';

export interface Aside {
  id: string;
  /** The event that it answers. */
  about: string | undefined;
  text: string;
}

/** Anyone can mark an event, so the mark counts only from the bot and from this Commons' agents. */
const isOurs = (sender: string, bot: string): boolean =>
  sender === bot || (sender.startsWith(bot.replace(/:.*/, '_')) && serverOf(sender) === serverOf(bot));

function asideIn({ event_id, sender, content }: RoomEvent, bot: string): Aside[] {
  if (content[MARK] !== true || TALLY_MARK in content || !isOurs(sender, bot)) return [];
  const { body, 'm.relates_to': relation } = content as {
    body: string;
    'm.relates_to'?: { 'm.in_reply_to'?: { event_id: string } };
  };
  return [{ id: event_id, about: relation?.['m.in_reply_to']?.event_id, text: body }];
}

const asides = (read: Required<Matrix>['recent'], roomId: string, bot: string): Source<Aside[]> => ({
  key: `asides ${roomId}`,
  load: async () => (await read(roomId)).flatMap((event) => asideIn(event, bot)).reverse(),
  rereadMs: 3_000,
});

/** Oldest first. A widget reads none, since its client shows them. */
export function useAsides({ room_id, role }: ChannelView): Aside[] {
  const { recent } = useCommons().session.matrix;
  const bot = useResource(recent ? instance(SYSTEM) : null)?.data.value?.matrix_id;
  const source = recent && bot && room_id !== null && role !== null ? asides(recent, room_id, bot) : null;
  return useResource(source)?.data.value ?? [];
}

export const AsideNote = ({ text }: Aside) => (
  <div class="inset aside" role="note">
    <p class="quiet">From the Commons, to the people here</p>
    <Markdown source={text} />
  </div>
);
