// Synapse serves a state event with its predecessor's content, as `prev_content`, and caches that copy. Redacting the
// predecessor leaves the copy as it is. Only redacting the successor too takes it out.
import { type EventId, isVirtual, type RoomId } from '../../domain/ids.ts';
import { isJoined } from '../../domain/permissions.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { KEY, type RoomEvent } from '../../matrix/codec/wire.ts';
import type { Homeserver } from '../../matrix/homeserver.ts';
import { channelOfRoom } from '../../store/channels.ts';
import { getMember } from '../../store/members.ts';

export const succeeds = ({ unsigned }: RoomEvent, events: readonly EventId[]): boolean =>
  events.some((id) => id === unsigned.replaces_state);

/** A redaction takes nothing from such an event, as from most leavings. */
export const isBareMembership = ({ type, content }: RoomEvent): boolean =>
  type === 'm.room.member' && Object.keys(content).length === 1;

/** Whether it is ours, and the outbox is not about to replace it. */
async function mayRewrite(
  { db, names }: Ledger,
  room: RoomId,
  { type, sender, content }: RoomEvent,
): Promise<boolean> {
  const by = names.instanceId(sender);
  const channel = await channelOfRoom(db, room);
  if (!channel || !isVirtual(by) || !isJoined(await getMember(db, channel.channel_id, by))) return false;
  if (type === 'm.room.name') return content.name === channel.name;
  return type !== 'm.room.member' || content.membership === 'join';
}

/**
 * Writes a piece of the room's present state again if it succeeds a redacted event, so that the room is never without
 * it. Returns the event that is then to be redacted.
 */
export async function rewriteSuccessor(
  ledger: Ledger,
  homeserver: Homeserver,
  room: RoomId,
  event: RoomEvent,
  redacted: readonly EventId[],
): Promise<EventId | null> {
  const { event_id, type, state_key = '', sender, content } = event;
  const by = ledger.names.instanceId(sender);
  // It is a copy already. The erasure may have been interrupted before it redacted the original.
  if (isVirtual(by) && KEY.rewrites in content) {
    const original = content[KEY.rewrites];
    const isLeft = original === event.unsigned.replaces_state && !succeeds(event, redacted);
    return isLeft && typeof original === 'string' ? original : null;
  }
  if (redacted.includes(event_id) || !succeeds(event, redacted) || !(await mayRewrite(ledger, room, event)))
    return null;
  // Synapse drops a state event that says nothing new.
  await homeserver.setState(by, room, type, state_key, { ...content, [KEY.rewrites]: event_id });
  return event_id;
}
