// Applies a room's events in their order, without their consequences: those are among the later events.
import { isDeepStrictEqual } from 'node:util';
import type { ChatFact, Fact, MessageEdited, MessagePosted, ReactionChanged } from '../../domain/facts.ts';
import { BLACKBOARD, type EventId, isVirtual, messageIdOf } from '../../domain/ids.ts';
import type { Message } from '../../domain/model.ts';
import { isMirror, isPeerOwner, isSaidInPublic } from '../../domain/permissions.ts';
import { hasExpired } from '../../domain/retention.ts';
import type { AnyFeature, ReplayStep } from '../../feature.ts';
import { mentionsOf } from '../../ledger/addressing.ts';
import { editMessage } from '../../ledger/edits.ts';
import { aliasKinds, ensureInstance, resolve } from '../../ledger/lookups.ts';
import { newMessage, postMessage } from '../../ledger/messages.ts';
import { isIgnored } from '../../ledger/outsiders.ts';
import { storeProfile } from '../../ledger/peers.ts';
import type { Tx } from '../../ledger/tx.ts';
import { KEY } from '../../matrix/codec/wire.ts';
import { updateChannel } from '../../store/channels.ts';
import { claimEvent, describeEvent, getEvent } from '../../store/events.ts';
import { blankMessage, getMessage, rewriteMessage, updateMessage } from '../../store/messages.ts';
import { deleteStream, saveStream } from '../../store/streams.ts';
import { replayMember, replayProfile, replayState } from './replay-members.ts';
import { insertPastReaction } from './store.ts';

interface Step extends ReplayStep {
  features: FeatureReplay[];
}

export type FeatureReplay = ReturnType<NonNullable<AnyFeature['replay']>>;

export const isDigest = ({ raw, sender }: ReplayStep['event']): boolean =>
  isVirtual(sender) && KEY.digest in raw.content;

const timeOf = ({ tx, event }: ReplayStep): Date => new Date(Math.min(event.source.at, tx.now.getTime()));

/** Profiles and states count only in a blackboard, ours or a linked one. */
const isBlackboard = ({ channel, event }: ReplayStep): boolean =>
  channel.channel_id === BLACKBOARD ||
  (isMirror(channel) && channel.channel_type === 'global' && !isVirtual(event.sender));

const CHAT_FACTS: {
  [Kind in ChatFact['kind']]: ((step: Step, fact: ChatFact & { kind: Kind }) => Promise<void>) | null;
} = {
  message_posted: (step, fact) => replayMessage(step, fact, timeOf(step)),
  message_edited: replayEdit,
  reaction_added: (step, fact) => replayReaction(step, fact, timeOf(step)),
  member_changed: (step, fact) => replayMember(step.tx, fact, timeOf(step)),
  async profile_changed(step, fact) {
    if (isBlackboard(step)) await replayProfile(step.tx, fact);
  },
  async state_reported(step, fact) {
    if (isBlackboard(step)) await replayState(step.tx, fact.by, fact.state, timeOf(step));
  },
  // Each message keeps the history rule of its time. Of the other aspects only the present state counts.
  async channel_changed({ tx }, { aspect, channelId, change }) {
    if (aspect === 'history') await updateChannel(tx.db, channelId, change);
  },
  async peer_profiled({ tx, event }, fact) {
    await storeProfile(tx, fact, event.source.at);
  },
  // Its author was told at the time.
  message_unheard: null,
  // The target of a redaction comes stripped.
  event_redacted: null,
  // Of these only the room's present state counts.
  role_changed: null,
  channel_archived: null,
  room_upgraded: null,
  room_made: null,
  // No event states these.
  reply_linked: null,
  revision_linked: null,
  message_deleted: null,
  reaction_removed: null,
  channel_created: null,
};

export async function replay(step: Step): Promise<void> {
  const { tx, channel, features, event } = step;
  const { source, sender, tombstone } = event;
  if (!(await claimEvent(tx.db, source, sender))) return;
  // A homeserver may still show what has expired. It counts as redacted, so that no edit of it is kept either.
  const isGone = event.facts.some(
    (fact) => fact.kind === 'message_posted' && hasExpired(channel, fact.sentAt ?? source.at),
  );
  if (event.redacted || isGone) await describeEvent(tx.db, source, { kind: 'other', redacted: true });
  if (isGone) return;
  if (isDigest(event)) await describeEvent(tx.db, source, { kind: 'digest' });
  if (tombstone) await insertTombstone(step, tombstone);
  for (const feature of features) await feature.event?.(step);
  const handlers = [CHAT_FACTS, ...features.map(({ facts }) => facts)] as Partial<
    Record<string, ((step: Step, fact: Fact) => Promise<void>) | null>
  >[];
  for (const fact of event.facts) {
    if (!isIgnored(tx, fact)) await handlers.find((kinds) => fact.kind in kinds)?.[fact.kind]?.(step, fact);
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
  // A tombstone may stand for a plain event that this one has replaced.
  if (repeated && !repeated.deleted_at) {
    await describeEvent(tx.db, source, { kind: 'message', message_id: repeated.message_id });
    return;
  }
  // Our own events list their mentions, so those need not be guessed from today's names.
  const message = await postMessage(tx, { ...fact, scanned: ours || fact.scanned }, source);
  if (stream) await showStream(tx, message, stream);
  // Our own users' states are replayed from their state events.
  const state = fact.metadata.consciousness_state;
  if (state && isSaidInPublic(channel, message) && !ours) await replayState(tx, fact.by, state, at);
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

async function replayEdit(step: Step, given: MessageEdited): Promise<void> {
  const { tx, features, event } = step;
  const { source, stream } = event;
  const fact = { ...given, scanned: isVirtual(given.by) || given.scanned };
  const target = 'eventId' in fact.target ? await getEvent(tx.db, { ...source, ...fact.target }) : null;
  const message = target?.message_id ? await getMessage(tx.db, target.message_id) : null;
  if (target?.redacted) return;
  if (message?.sender_id !== fact.by) return message ? undefined : editMessage(tx, fact, source);
  const { message_id, metadata } = message;
  for (const feature of features) if (await feature.takesEdit?.(step, message)) return;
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

async function replayReaction(step: Step, fact: ReactionChanged, at: Date): Promise<void> {
  const { tx, channel, features, event } = step;
  const { by: instance_id, reactionType: reaction_type } = fact;
  if (isPeerOwner(channel, instance_id)) return;
  const message = await resolve(tx, fact.target, ['message', ...aliasKinds(tx)], [fact, event.source]);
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
  for (const feature of features) await feature.reactionAdded?.(step, message, reaction_type);
}
