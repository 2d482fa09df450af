import type { Fact, Origin, Target } from '../domain/facts.ts';
import type { ChannelId, InstanceId } from '../domain/ids.ts';
import type { Channel, KnownEvent, Message } from '../domain/model.ts';
import { getChannel } from '../store/channels.ts';
import { describeEvent, getEvent } from '../store/events.ts';
import { getMessage } from '../store/messages.ts';
import { park } from '../store/parked.ts';
import type { Tx } from './tx.ts';

export async function channelOf(tx: Tx, { channelId }: { channelId: ChannelId }): Promise<Channel> {
  const channel = await getChannel(tx.db, channelId);
  if (!channel) throw new Error(`A fact names the channel ${channelId}, which does not exist.`);
  return channel;
}

/**
 * The message that a fact is about, deleted or not. It is null if the target is not an event of the
 * given kinds in the same room. If the target may yet arrive, `waiting` is parked until it does.
 */
export async function resolve(
  tx: Tx,
  target: Target,
  kinds: readonly KnownEvent['kind'][],
  [waiting, origin]: [Fact, Origin],
): Promise<Message | null> {
  if ('messageId' in target) return getMessage(tx.db, target.messageId);
  if (!origin) return null;
  const event = await getEvent(tx.db, { roomId: origin.roomId, eventId: target.eventId });
  if (event?.message_id) return kinds.includes(event.kind) ? getMessage(tx.db, event.message_id) : null;
  if (!event?.redacted) await park(tx.db, waiting, origin, target.eventId);
  return null;
}

/** Has an event redacted in Matrix. It is marked at once, so that the redaction's echo changes nothing. */
export async function redact(
  tx: Tx,
  event: KnownEvent,
  who: { channelId: ChannelId; by: InstanceId },
): Promise<void> {
  const key = { roomId: event.room_id, eventId: event.event_id };
  await describeEvent(tx.db, key, { kind: event.kind, redacted: true });
  await tx.enqueue(who, { op: 'redact', ...key });
}
