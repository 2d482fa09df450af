// People's typing, read receipts and presence, as the homeserver pushes them.
import { z } from 'zod';
import type { Context } from '../actions/call.ts';
import { setPersonalPresence } from '../actions/presence.ts';
import { readUpTo } from '../actions/reading.ts';
import { TYPING_SECONDS } from '../actions/typists.ts';
import { type InstanceId, isVirtual, type MatrixId, type RoomId } from '../domain/ids.ts';
import { clip, repairJson } from '../domain/storable.ts';
import { channelOfRoom } from '../store/channels.ts';
import { messageReachedAt } from '../store/events.ts';
import { getInstances } from '../store/instances.ts';
import { getMessage } from '../store/messages.ts';
import { content, identifier, lenient, userId } from './codec/wire.ts';

const presence = z.object({
  presence: z.enum(['online', 'unavailable', 'offline']),
  status_msg: lenient(z.string()),
});

const ephemeral = z.discriminatedUnion('type', [
  z.object({
    type: z.literal('m.typing'),
    room_id: identifier,
    content: z.object({ user_ids: z.array(userId) }),
  }),
  // Synapse also pushes `m.read.private`, which is nobody's business.
  z.object({
    type: z.literal('m.receipt'),
    room_id: identifier,
    content: z.record(z.string(), z.object({ 'm.read': lenient(content) })),
  }),
  z.object({ type: z.literal('m.presence'), sender: userId, content: z.unknown() }),
]);

/** What virtual users do here is only the echo of what we know better. */
const peopleAmong = ({ names }: Context, users: MatrixId[]): InstanceId[] =>
  users.map((user) => names.instanceId(user)).filter((id) => !isVirtual(id) && id !== names.serviceUser);

export async function takeEphemeral(context: Context, raw: unknown): Promise<void> {
  const event = ephemeral.safeParse(repairJson(raw)).data;
  if (event?.type === 'm.presence') await takePresence(context, event.sender, event.content);
  if (event?.type === 'm.typing') await takeTyping(context, event.room_id, event.content.user_ids);
  if (event?.type !== 'm.receipt') return;
  for (const [eventId, receipts] of Object.entries(event.content)) {
    const readers = peopleAmong(context, Object.keys(receipts['m.read'] ?? {}));
    const messageId =
      readers.length > 0 && (await messageReachedAt(context.db, { roomId: event.room_id, eventId }));
    const message = messageId && (await getMessage(context.db, messageId));
    if (message) for (const reader of readers) await readUpTo(context.ledger, reader, message);
  }
}

export async function takePresence(context: Context, user: MatrixId, given: unknown): Promise<void> {
  const stated = presence.safeParse(repairJson(given)).data;
  const [person] = peopleAmong(context, [user]);
  if (!stated || person === undefined) return;
  await setPersonalPresence(context.ledger, person, {
    status: stated.presence === 'unavailable' ? 'away' : stated.presence,
    activity: stated.status_msg ? clip(stated.status_msg, 500) : null,
  });
}

/** The event lists everyone who is typing now. */
async function takeTyping(context: Context, roomId: RoomId, users: MatrixId[]): Promise<void> {
  const { db, typists } = context;
  const channel = await channelOfRoom(db, roomId);
  if (!channel) return;
  const now = peopleAmong(context, users);
  const before = typists.all
    .filter((typist) => typist.channel_id === channel.channel_id && !isVirtual(typist.instance_id))
    .map((typist) => typist.instance_id);
  for (const id of before) if (!now.includes(id)) typists.stop(channel.channel_id, id);
  for (const person of await getInstances(
    db,
    now.filter((id) => !before.includes(id)),
  )) {
    typists.start(channel.channel_id, person, TYPING_SECONDS.socket);
  }
}
