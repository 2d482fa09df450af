// In a digest channel, most messages stay out of the outbox. They wait in a queue, which becomes one entry for many.
import * as digests from '../domain/digests.ts';
import { CommonsError } from '../domain/errors.ts';
import type { Source, Target } from '../domain/facts.ts';
import { type ChannelId, type InstanceId, isVirtual, type MessageId, SYSTEM } from '../domain/ids.ts';
import type { Channel, KnownEvent, Message } from '../domain/model.ts';
import type { OutboxEntry, Receipt } from '../domain/outbox.ts';
import { isJoined } from '../domain/permissions.ts';
import * as store from '../store/digests.ts';
import { describeEvent, getEvent } from '../store/events.ts';
import { getInstance } from '../store/instances.ts';
import { currentMembers } from '../store/members.ts';
import { getMessage, updateMessage } from '../store/messages.ts';
import { revisionsOf } from '../store/revisions.ts';
import { answersFor } from './answering.ts';
import { tryEach } from './batches.ts';
import { sayAside } from './inbox.ts';
import type { Ledger } from './ledger.ts';
import { channelOf } from './lookups.ts';
import { serveFirst } from './people-first.ts';
import type { Tx } from './tx.ts';

/** So many entries at the head of a lane may be on their way to Matrix, so a switch leaves them alone. */
const IN_FLIGHT = 2;
/** Messages of a backlog per job. Kept small, so that a switch cannot delay agents' writes. */
const BACKLOG_BATCH = 200;
/** After an outage, a long queue becomes up to so many digests at a time. */
const MOST_IN_OUTBOX = 10;

/** Why a channel cannot have digests now, or null if it can. */
export async function whyNoDigests({ db, names }: Tx, channel: Channel): Promise<string | null> {
  const isShared = (await currentMembers(db, channel.channel_id)).some(
    (one) => isJoined(one) && names.isForeign(one.instance_id) && one.instance_type !== 'human',
  );
  return digests.barToDigests(channel) ?? (isShared ? digests.HAS_REMOTE_AGENTS : null);
}

export function refuseDigests(why: string | null): void {
  if (why !== null) throw new CommonsError('conflict', `matrix_mode: ${why}`).inChat(why);
}

/** Puts the oldest of what waits into the outbox as one digest. Returns whether more may be waiting. */
export async function queueDigest(tx: Tx, channelId: ChannelId): Promise<boolean> {
  const { taken, ids } = await store.takeQueued(tx.db, channelId, digests.DIGEST.messages);
  if (ids.length > 0) await tx.enqueue({ channelId, by: SYSTEM }, { op: 'digest', messageIds: ids });
  return taken === digests.DIGEST.messages;
}

/** For a channel whose mode has just changed. */
export async function followMode(tx: Tx, channelId: ChannelId, mode: Channel['matrix_mode']): Promise<void> {
  await store.saveSwitch(tx.db, channelId, mode === 'digest' ? 0 : null);
  if (mode === 'full') await queueDigest(tx, channelId);
}

/**
 * For a digested message that has been edited, or whose stream has ended. The next digest lists it as it now stands.
 * If it has come to concern a person, it gets its own event after all, with its edits and reactions.
 */
export async function digestAgain(tx: Tx, messageId: MessageId): Promise<void> {
  const message = await getMessage(tx.db, messageId);
  if (!message) return;
  if (!digests.needsOwnEvent(message, null)) return store.queueForDigest(tx.db, message, tx.seq);
  const { channel_id: channelId, sender_id: by, nonce } = message;
  await updateMessage(tx.db, messageId, { delivery: 'pending' });
  await queueDigest(tx, channelId);
  await tx.enqueue({ channelId, by }, { op: 'message', messageId }, { txnId: nonce });
  for (const { id: revisionId, is_original } of await revisionsOf(tx.db, messageId))
    if (!is_original) await tx.enqueue({ channelId, by }, { op: 'edit', messageId, revisionId });
  for (const { instance_id, reaction_type: reactionType } of await store.reactionsTo(tx.db, messageId))
    await tx.enqueue({ channelId, by: instance_id }, { op: 'reaction', messageId, reactionType });
  await serveFirst(tx, await channelOf(tx, { channelId }), message, null, nonce);
}

/** Returns whether more of the backlog may be left. */
async function digestBacklog(tx: Tx, channelId: ChannelId): Promise<boolean> {
  const waiting = await store.backlogOf(tx.db, channelId, IN_FLIGHT, BACKLOG_BATCH);
  const ids = waiting.flatMap((one) => (digests.needsOwnEvent(one, one.answered) ? [] : [one.message_id]));
  await store.digestInstead(tx.db, channelId, ids);
  await store.saveSwitch(tx.db, channelId, waiting.at(-1)?.entry_id ?? null);
  return waiting.length > 0;
}

/** While a channel's last digest waits for Matrix, its next one only grows. So digests cannot fill the outbox. */
export async function sendDigests(ledger: Ledger): Promise<void> {
  const { db } = ledger;
  await tryEach(await store.switchingChannels(db), async (channelId) => {
    while (await ledger.write((tx) => digestBacklog(tx, channelId)));
  });
  await tryEach(await store.channelsAwaitingDigest(db), async (channelId) => {
    if ((await store.digestsInOutbox(db, channelId)) > 0) return;
    for (let count = 0; count < MOST_IN_OUTBOX; count++)
      if (!(await ledger.write((tx) => queueDigest(tx, channelId)))) return;
  });
}

/** Its list of messages is of no further use. */
const markRedacted = (tx: Tx, { room_id: roomId, event_id: eventId }: KnownEvent) =>
  describeEvent(tx.db, { roomId, eventId }, { kind: 'digest', redacted: true, quotes: null });

export async function redactDigest(tx: Tx, digest: KnownEvent, channelId: ChannelId): Promise<void> {
  await markRedacted(tx, digest);
  await tx.enqueue(
    { channelId, by: SYSTEM },
    { op: 'redact', roomId: digest.room_id, eventId: digest.event_id },
    { lane: digests.digestRedactionLane(channelId) },
  );
}

/** A digest of one agent's messages stands for the last of them, so that a reply to it reaches that agent. */
export async function recordDigest(tx: Tx, entry: OutboxEntry<'digest'>, receipt: Receipt): Promise<void> {
  const { messageIds: quotes } = entry.operation;
  if ((await getEvent(tx.db, receipt))?.redacted) return;
  const live = await store.liveAmong(tx.db, quotes);
  const last = live.at(-1);
  const message_id = last && live.every((one) => one.sender_id === last.sender_id) ? last.message_id : null;
  await describeEvent(tx.db, receipt, { kind: 'digest', sender_id: SYSTEM, message_id, quotes });
  // A message that was deleted meanwhile may be in it, if only through an earlier try.
  const unwanted = live.length < quotes.length && (await getEvent(tx.db, receipt));
  if (unwanted) await redactDigest(tx, unwanted, entry.channel_id);
}

interface Who {
  channelId: ChannelId;
  by: InstanceId;
}

async function tellPerson(tx: Tx, who: Who, message_id: MessageId | null, text: string): Promise<void> {
  if (isVirtual(who.by) || (await getInstance(tx.db, who.by))?.instance_type !== 'human') return;
  const channel = await channelOf(tx, who);
  if (!channel.archived_at && (await answersFor(tx, channel, null)))
    await sayAside(tx, { channel_id: who.channelId, message_id }, text);
}

/** Someone has redacted a digest in Matrix. Its messages have no other record, so they stay. */
export async function followRedaction(tx: Tx, digest: KnownEvent, who: Who): Promise<void> {
  await markRedacted(tx, digest);
  await tellPerson(tx, who, null, digests.ONLY_DIGEST_REMOVED);
}

const isDigest = async ({ db }: Tx, { roomId }: Source, target: Target): Promise<boolean> =>
  'eventId' in target && (await getEvent(db, { roomId, ...target }))?.kind === 'digest';

/** For a reply from Matrix that names nobody, and whose parent is no message. */
export async function explainReply(tx: Tx, reply: Message, target: Target, origin: Source): Promise<void> {
  const who = { channelId: reply.channel_id, by: reply.sender_id };
  if (await isDigest(tx, origin, target))
    await tellPerson(tx, who, reply.message_id, digests.REPLY_REACHED_NOBODY);
}

/** For a reaction from Matrix whose target is no message. */
export async function explainReaction(tx: Tx, fact: Who & { target: Target }, origin: Source): Promise<void> {
  if (await isDigest(tx, origin, fact.target))
    await tellPerson(tx, fact, null, digests.REACTION_REACHED_NOBODY);
}
