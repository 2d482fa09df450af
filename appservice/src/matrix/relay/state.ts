// Errands that write a room's state. Each sends what stands when its turn comes.
import { BLACKBOARD, SYSTEM } from '../../domain/ids.ts';
import type { Receipt } from '../../domain/outbox.ts';
import { invitingRole, isJoined, LEVEL } from '../../domain/permissions.ts';
import { eventOfMessage } from '../../store/events.ts';
import { getInstance } from '../../store/instances.ts';
import { getMember } from '../../store/members.ts';
import { isRepeatedLater } from '../../store/outbox.ts';
import { findPattern } from '../../store/patterns.ts';
import {
  encodeAcl,
  encodeStanding,
  encodeAspect,
  encodePattern,
  encodeProfile,
  encodeState,
} from '../codec/encode-state.ts';
import { readOnly } from '../codec/power.ts';
import type { Outgoing } from '../codec/wire.ts';
import { keepNote } from '../notes.ts';
import { actorOf, stewardOf, type Trip } from './courier.ts';
import { changePower } from './membership.ts';
import { writeRetention } from './retention.ts';

const write = (
  { homeserver, room }: Trip,
  as: string,
  { type, content }: Outgoing,
  key = '',
): Promise<string> => homeserver.setState(as, room, type, key, content);

/** In a room that a person made, our own settings are only noted. */
async function writeSettings(trip: Trip): Promise<void> {
  const { channel, ledger } = trip;
  if (channel.room_is_ours)
    await write(trip, stewardOf(trip), encodeAspect(channel, 'settings', ledger.names));
  else await keepNote(trip.homeserver, ledger.names, channel);
}

export async function describe(trip: Trip<'describe'>): Promise<void> {
  const { channel, ledger, entry, room } = trip;
  const { aspect } = entry.errand;
  if (aspect === 'settings') return writeSettings(trip);
  if (aspect === 'retention') return writeRetention(trip);
  await write(trip, actorOf(trip), encodeAspect(channel, aspect, ledger.names));
  if (aspect !== 'visibility' || !channel.room_is_ours) return;
  await changePower(trip, stewardOf(trip), (levels) => ({ ...levels, invite: LEVEL[invitingRole(channel)] }));
  await trip.rooms.list(room, channel.is_public);
}

export async function archive(trip: Trip): Promise<void> {
  // In a person's room an owner can raise the levels only as far as its own.
  const [as, needed] = trip.channel.room_is_ours
    ? [stewardOf(trip), LEVEL.root]
    : [actorOf(trip), LEVEL.owner];
  await changePower(trip, as, (levels) => readOnly(levels, needed));
  await writeSettings(trip);
}

export async function describeInstance(trip: Trip<'profile' | 'state'>): Promise<void> {
  const { ledger, entry, channel } = trip;
  const { sender_id: id, errand } = entry;
  if (errand.op === 'profile') await trip.users.showName(id);
  const instance = await getInstance(ledger.db, id);
  if (!instance || !isJoined(await getMember(ledger.db, channel.channel_id, id))) return;
  await write(
    trip,
    id,
    (errand.op === 'profile' ? encodeProfile : encodeState)(instance),
    ledger.names.matrixId(id),
  );
}

export async function publishPattern(trip: Trip<'pattern'>): Promise<Receipt | null> {
  const { ledger, room, entry } = trip;
  const pattern = await findPattern(ledger.db, { pattern_id: entry.errand.patternId });
  if (!pattern) return null;
  const card = (await eventOfMessage(ledger.db, room, pattern.message_id))?.event_id ?? null;
  return {
    roomId: room,
    eventId: await write(trip, SYSTEM, encodePattern(pattern, card, ledger.names), pattern.pattern_id),
  };
}

/** Of several that wait together, only the last is written. Once promoted, a pattern has its own event. */
export async function sendStanding(trip: Trip<'standing'>): Promise<Receipt | null> {
  const { ledger, room, entry } = trip;
  const pattern = await findPattern(ledger.db, { pattern_id: entry.errand.patternId });
  if (!pattern || pattern.promoted_at || (await isRepeatedLater(ledger.db, entry))) return null;
  const card = await eventOfMessage(ledger.db, room, pattern.message_id);
  if (!card || card.redacted) return null;
  const standing = encodeStanding(pattern, card.event_id, ledger.names);
  return { roomId: room, eventId: await write(trip, SYSTEM, standing, pattern.pattern_id) };
}

/** The homeserver writes no event for state that is already so. The space follows with the blackboard. */
export async function writeAcl(trip: Trip): Promise<void> {
  const { ledger, channel, rooms } = trip;
  const acl = encodeAcl(ledger.config.federation, ledger.names);
  await write(trip, stewardOf(trip), acl);
  if (channel.channel_id === BLACKBOARD) await write({ ...trip, room: await rooms.space() }, SYSTEM, acl);
}
