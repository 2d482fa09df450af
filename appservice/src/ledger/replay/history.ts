// Applies a room's events in their order, without their consequences: those are among the later events.
import { isDeepStrictEqual } from 'node:util';
import type { Fact, MessageEdited, MessagePosted, ReactionChanged } from '../../domain/facts.ts';
import { BLACKBOARD, type EventId, isVirtual, messageIdOf, SYSTEM } from '../../domain/ids.ts';
import type { Channel, Message } from '../../domain/model.ts';
import { isMirror, isPeerOwner } from '../../domain/permissions.ts';
import { RESONANCE } from '../../domain/reactions.ts';
import { hasExpired } from '../../domain/retention.ts';
import type { StoredEvent } from '../../domain/stored-event.ts';
import { updateChannel } from '../../store/channels.ts';
import { claimEvent, describeEvent, getEvent } from '../../store/events.ts';
import { blankMessage, getMessage, rewriteMessage, updateMessage } from '../../store/messages.ts';
import { insertPastReaction } from '../../store/recovery.ts';
import { deleteStream, saveStream } from '../../store/streams.ts';
import { editMessage } from '../edits.ts';
import { mentionsOf, newMessage, postMessage } from '../messages.ts';
import { isIgnored } from '../outsiders.ts';
import { ensureInstance } from '../people.ts';
import { resolve } from '../targets.ts';
import type { Tx } from '../tx.ts';
import type { Library } from './library.ts';
import { replayMember, replayProfile, replayState } from './members.ts';

interface Step {
  tx: Tx;
  channel: Channel;
  library: Library;
  event: StoredEvent;
}

export async function replay(step: Step): Promise<void> {
  const { tx, channel, library, event } = step;
  const { source, sender, tally, withdrawal, tombstone } = event;
  if (!(await claimEvent(tx.db, source, sender))) return;
  // A homeserver may still show what has expired. It counts as redacted, so that no edit of it is kept either.
  const isGone = event.facts.some(
    (fact) => fact.kind === 'message_posted' && hasExpired(channel, fact.sentAt ?? source.at),
  );
  if (event.redacted || isGone) await describeEvent(tx.db, source, { kind: 'other', redacted: true });
  if (isGone) return;
  if (withdrawal && channel.foreign_maker === null) await library.takeWithdrawal(tx, withdrawal);
  if (tombstone) await insertTombstone(step, tombstone);
  const message_id = tally && (await getEvent(tx.db, { ...source, eventId: tally.of }))?.message_id;
  if (message_id) await describeEvent(tx.db, source, { kind: tally.kind, message_id });
  for (const fact of event.facts) if (!isIgnored(tx, fact)) await replayFact(step, fact);
}

/** A redaction needs nothing, since its target comes stripped. Nor does state of which only the latest counts. */
async function replayFact(step: Step, fact: Fact): Promise<void> {
  const { tx, channel, library, event } = step;
  const at = new Date(Math.min(event.source.at, tx.now.getTime()));
  const isBlackboard =
    channel.channel_id === BLACKBOARD ||
    (isMirror(channel) && channel.channel_type === 'global' && !isVirtual(fact.by));
  if (fact.kind === 'message_posted') await replayMessage(step, fact, at);
  else if (fact.kind === 'message_edited') await replayEdit(step, fact);
  else if (fact.kind === 'reaction_added') await replayReaction(step, fact, at);
  else if (fact.kind === 'pattern_proposed') await library.takeRecord(tx, channel, fact, event);
  else if (fact.kind === 'pattern_published') await library.takePublished(tx, channel, fact, event);
  else if (fact.kind === 'member_changed') await replayMember(tx, channel, fact, at);
  else if (fact.kind === 'profile_changed' && isBlackboard) await replayProfile(tx, fact);
  else if (fact.kind === 'state_reported' && isBlackboard) await replayState(tx, fact.by, fact.state, at);
  else if (fact.kind === 'peer_described' && fact.by === SYSTEM) {
    // A proposal has the terms of its day.
    const { pattern_threshold, pattern_human_votes } = fact.settings;
    await updateChannel(tx.db, channel.channel_id, { pattern_threshold, pattern_human_votes });
  }
}

/** Leaves the tombstone below which a deleted message's replies stay. */
async function insertTombstone(
  { tx, channel, event }: Step,
  tombstone: { nonce: string | null; threadRoot: EventId | null },
) {
  const { sender: by, source } = event;
  const blank = newMessage({
    channelId: channel.channel_id,
    by,
    content: '',
    messageType: 'text',
    metadata: {},
  });
  const parent = tombstone.threadRoot === null ? null : { eventId: tombstone.threadRoot };
  const { message_id } = await postMessage(tx, { ...blank, ...tombstone, parent }, source);
  await blankMessage(tx.db, message_id, tx.now);
}

async function replayMessage({ tx, channel, event }: Step, fact: MessagePosted, at: Date): Promise<void> {
  const { source, stream } = event;
  const ours = isVirtual(fact.by);
  const repeated =
    ours && fact.nonce && (await getMessage(tx.db, messageIdOf(tx.names.matrixId(fact.by), fact.nonce)));
  if (repeated) {
    await describeEvent(tx.db, source, { kind: 'message', message_id: repeated.message_id });
    return;
  }
  // Ours say whom they mention, which spares guessing from the names of today.
  const message = await postMessage(tx, { ...fact, scanned: ours || fact.scanned }, source);
  if (stream) await showStream(tx, message, stream);
  // Ours have their state events.
  const state = fact.metadata.consciousness_state;
  if (state && channel.is_public && !ours) await replayState(tx, fact.by, state, at);
}

/** One that is still open is abandoned in due course, unless its writer goes on. */
async function showStream(
  tx: Tx,
  { message_id }: Message,
  stream: NonNullable<Message['stream']>,
): Promise<void> {
  await updateMessage(tx.db, message_id, { stream });
  await (stream === 'open'
    ? saveStream(tx.db, { message_id, heard_at: tx.now })
    : deleteStream(tx.db, message_id));
}

async function replayEdit({ tx, library, event }: Step, given: MessageEdited): Promise<void> {
  const { source, stream } = event;
  const fact = { ...given, scanned: isVirtual(given.by) || given.scanned };
  const target = 'eventId' in fact.target ? await getEvent(tx.db, { ...source, ...fact.target }) : null;
  const message = target?.message_id ? await getMessage(tx.db, target.message_id) : null;
  if (target?.redacted) return;
  if (message?.sender_id !== fact.by) return message ? undefined : editMessage(tx, fact, source);
  const { message_id, metadata } = message;
  if (library.isCard(message_id)) {
    if (isVirtual(fact.by)) await describeEvent(tx.db, source, { kind: 'tally', message_id });
    return;
  }
  // A stream that had ended before it was first sent still has its last edit, which changes nothing.
  const repeats = fact.content === message.content && isDeepStrictEqual(fact.metadata, metadata);
  if (!stream || message.edited_at || !(message.stream === 'open' || repeats))
    return editMessage(tx, fact, source);
  const mentions = await mentionsOf(tx, fact, { ...fact, metadata });
  await rewriteMessage(
    tx.db,
    message_id,
    { content: fact.content, metadata: fact.metadata ?? metadata, mentions },
    null,
  );
  await showStream(tx, message, stream);
  await describeEvent(tx.db, source, { kind: 'edit', message_id });
}

async function replayReaction(
  { tx, channel, library, event }: Step,
  fact: ReactionChanged,
  at: Date,
): Promise<void> {
  const { by: instance_id, reactionType: reaction_type } = fact;
  if (isPeerOwner(channel, instance_id)) return;
  const message = await resolve(
    tx,
    fact.target,
    ['message', 'proposal', 'tally_notice'],
    [fact, event.source],
  );
  if (!message || message.deleted_at) return;
  const { message_id } = message;
  await ensureInstance(tx, instance_id);
  await describeEvent(tx.db, event.source, { kind: 'reaction', message_id, reaction_type });
  await insertPastReaction(tx.db, {
    message_id,
    instance_id,
    reaction_type,
    confirmed: true,
    created_at: at,
  });
  if (instance_id === SYSTEM && reaction_type === RESONANCE) await library.takeOpening(tx, message);
}
