// Finding what a fact names: its channel, its target and its instances.
import { isOutsider } from '../domain/allowed-people.ts';
import type { Fact, Origin, Target } from '../domain/facts.ts';
import { type ChannelId, type InstanceId, isVirtual } from '../domain/ids.ts';
import type { Channel, Instance, KnownEvent, Message } from '../domain/model.ts';
import { laneAhead } from '../domain/outbox.ts';
import type { InstanceType } from '../domain/vocabulary.ts';
import { getChannel } from '../store/channels.ts';
import { describeEvent, getEvent } from '../store/events.ts';
import { getInstance, insertInstance, updateInstance } from '../store/instances.ts';
import { getMessage } from '../store/messages.ts';
import { park } from '../store/parked.ts';
import { getSetting } from '../store/settings.ts';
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
  if (!event?.redacted && event?.kind !== 'digest') await park(tx.db, waiting, origin, target.eventId);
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
  // A notice has gone ahead of the channel's lane, so its redaction does too.
  const lane = event.kind === 'notice' ? laneAhead(who.channelId) : undefined;
  await tx.enqueue(who, { op: 'redact', ...key }, { lane });
}

export const defaultName = (id: InstanceId): string => (isVirtual(id) ? id : id.slice(1, id.indexOf(':')));

/** Anyone heard from in Matrix is an instance, named by their localpart until they give a name. */
export async function ensureInstance(tx: Tx, id: InstanceId): Promise<Instance> {
  return (
    (await getInstance(tx.db, id)) ??
    insertInstance(tx.db, {
      instance_id: id,
      instance_name: defaultName(id),
      instance_type: isVirtual(id) ? 'agent' : 'human',
    })
  );
}

export async function operatorOf(tx: Pick<Tx, 'config' | 'db' | 'names'>): Promise<InstanceId | null> {
  const operator = tx.config.people.operator ?? (await getSetting(tx.db, 'operator'));
  return operator === null || isOutsider(tx, operator) ? null : operator;
}

/** An account on another server counts as a person's until one of its events says otherwise. */
export async function noteType(
  tx: Tx,
  id: InstanceId,
  instance_type: InstanceType | undefined,
): Promise<void> {
  if (instance_type === undefined || !tx.names.isForeign(id)) return;
  const known = await ensureInstance(tx, id);
  if (known.instance_type !== instance_type && !known.type_is_marked)
    await updateInstance(tx.db, id, { instance_type });
}

/** An account that sends a notice is a bot from then on, unless it is the operator's or the operator says otherwise. */
export async function noteBot(tx: Tx, account: Instance): Promise<Instance> {
  const { instance_id: id, instance_type, type_is_marked } = account;
  if (instance_type !== 'human' || type_is_marked || isVirtual(id) || id === (await operatorOf(tx)))
    return account;
  return updateInstance(tx.db, id, { instance_type: 'agent' });
}

/** The kinds of event that stand for their message, besides the message's own. */
export const aliasKinds = ({ features }: Pick<Tx, 'features'>): KnownEvent['kind'][] => [
  'notice',
  ...features.flatMap((feature) => feature.messageAliases ?? []),
];
