// Erasing what one person has contributed.
import { bold } from './announcements.ts';
import { BROADCAST, type InstanceId, NOTICES, type RoomId } from './ids.ts';
import type { MessageText } from './model.ts';
import type { Names } from './names.ts';

/** How far the reading of one room has got. */
export interface RoomProgress {
  from: string | null;
  /** Events that nobody could redact. */
  refused: number;
  /** The homeserver's admin API has been tried, and this is the reading that checks what it left. */
  forced: boolean;
}

export interface Erasure {
  instance_id: InstanceId;
  requested_at: Date;
  finished_at: Date | null;
  progress: {
    /** The names that they have gone by. Forgotten at the end. */
    names: string[];
    /** Their events up to this time are redacted. It is when the mirror was done, since some were on their way. */
    until: number;
    /** Those still to be read, or null until the mirror is done. */
    rooms: RoomId[] | null;
    room: RoomProgress;
    redacted: number;
    /** `events` is null for a room that cannot be read. */
    kept: { room_id: RoomId; events: number | null }[];
    /** Their uploads that stay, once it has finished. Null if they cannot be counted. */
    files_kept?: number | null;
  };
}

export const UNREAD_ROOM: RoomProgress = { from: null, refused: 0, forced: false };

/** The channels in which the bot speaks of those who are not there. */
export const ABOUT_ANYONE = [BROADCAST, NOTICES];

/** Whether a notice of the bot's is about them. The bot writes every name in bold, or else gives the id. */
export function isAbout(
  { content, metadata }: Pick<MessageText, 'content' | 'metadata'>,
  { instance_id: id, progress }: Erasure,
  names: Names,
): boolean {
  if (metadata.instance_id === id) return true;
  if (metadata.event_type === 'welcome')
    return metadata.addressed_to?.map((one) => names.canonical(one))[0] === id;
  // A pattern's name and a step's title are in bold as well, and anyone can call themselves after one.
  if (metadata.pattern_proposal ?? metadata.pattern_id) return false;
  const text = content.replaceAll(/step \d+, \*\*/g, '');
  return progress.names.some((name) =>
    [name, names.shown(id, name)].some((form) => text.includes(bold(form))),
  );
}

/** A channel's name with theirs replaced, if it is one that the Commons made from theirs. */
export function renamed(channelName: string, name: string, replacement: string): string {
  if (channelName === `${name}'s room`) return `${replacement}'s room`;
  if (channelName.startsWith(`${name} and `)) return replacement + channelName.slice(name.length);
  return channelName.endsWith(` and ${name}`)
    ? channelName.slice(0, -name.length) + replacement
    : channelName;
}
