// Sending the pattern events, and what follows when Matrix takes or refuses one.
import type { Source } from '../../domain/facts.ts';
import { SYSTEM } from '../../domain/ids.ts';
import type { KnownEvent, Message, MessageText } from '../../domain/model.ts';
import type { OutboxEntry, Receipt } from '../../domain/outbox.ts';
import type { Decoration, Feature } from '../../feature.ts';
import { recordOurEvent, tellOfFailure } from '../../ledger/delivery.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import type { Tx } from '../../ledger/tx.ts';
import { encodeAside, encodeAsideEdit } from '../../matrix/codec/encode.ts';
import type { Content, Outgoing } from '../../matrix/codec/wire.ts';
import { permalink } from '../../matrix/commands/command.ts';
import type { RoomJob } from '../../matrix/relay/job.ts';
import { inRoom } from '../../matrix/relay/operations.ts';
import { write } from '../../matrix/relay/state.ts';
import { eventBehind, loadOutgoing, send } from '../../matrix/relay/timeline.ts';
import { getChannel } from '../../store/channels.ts';
import { type Db, only } from '../../store/database.ts';
import { eventOfMessage } from '../../store/events.ts';
import { messagesInFull } from '../../store/history.ts';
import { getInstances } from '../../store/instances.ts';
import { getMessage } from '../../store/messages.ts';
import { isRepeatedLater } from '../../store/outbox.ts';
import { getErasure } from '../privacy/store.ts';
import {
  encodePattern,
  encodeProposal,
  encodeTally,
  encodeTallyState,
  encodeWithdrawal,
  withoutText,
} from './encode.ts';
import { repeatedBy } from './finding.ts';
import { type Card, cardDecoration, tallyNotice, VOTERS_NAMED } from './notices.ts';
import { tallyNoticeOf } from './promotion.ts';
import { withdraw } from './proposals.ts';
import type { Pattern, PatternPublished } from './schemas.ts';
import { findPattern } from './store.ts';
import { presentPatterns } from './views.ts';

/** Shows a proposal as it now stands. Of several that wait together, only the last edits anything. */
export async function sendTally(job: RoomJob<'tally'>): Promise<Receipt | null> {
  const { ledger, entry, room } = job;
  const { db } = ledger;
  const message = await getMessage(db, entry.operation.messageId);
  const original = message && !message.deleted_at && (await eventOfMessage(db, room, message.message_id));
  const card = original && (await cardOf(ledger, message));
  if (!card) return null;

  const isOwn = entry.sender_id === message.sender_id;
  const target = isOwn ? original : await tallyNoticeOf(db, message);
  // Never left to a later entry: an earlier try may have landed, and there would be two.
  if (!target) return send(job, encodeAside(tallyNotice(card), original.event_id, original.thread_root));
  if (await isRepeatedLater(db, entry)) return null;
  return send(
    job,
    isOwn
      ? encodeTally(await loadOutgoing(job, message, message), card, target.event_id)
      : encodeAsideEdit(tallyNotice(card), target.event_id),
  );
}

export async function cardOf(ledger: Ledger, { message_id }: Message): Promise<Card | null> {
  const { db, names } = ledger;
  const pattern = await findPattern(db, { message_id });
  if (!pattern) return null;
  const named = pattern.voters.slice(0, VOTERS_NAMED);
  const voters = await getInstances(db, named);
  const voterNames = named.map((id) =>
    names.shown(id, voters.find((one) => one.instance_id === id)?.instance_name ?? id),
  );
  const repeats = pattern.status === 'proposed' ? await repeatedBy(ledger, pattern) : [];
  const count = only(await presentPatterns(db, ledger.trustOf, [pattern]));
  const revised =
    pattern.supersedes === null ? null : await findPattern(db, { pattern_id: pattern.supersedes });
  const replaces =
    revised?.status === 'promoted' && revised.channel_id === pattern.channel_id ? revised : null;
  return {
    pattern,
    count,
    replaces,
    voterNames,
    repeats,
    evidence: await evidenceLinks(db, names.server, pattern),
  };
}

/** A link names neither the channel nor the text, and opens only for those who may read them. */
async function evidenceLinks(db: Db, server: string, { evidence_ids }: Pattern): Promise<string[]> {
  const links = [];
  for (const { channel_id, event_id } of (await messagesInFull(db, evidence_ids)).sort(
    (a, b) => a.seq - b.seq,
  )) {
    const room = (await getChannel(db, channel_id))?.room_id;
    if (room) links.push(permalink(room, event_id, server));
  }
  return links;
}

export async function sendProposal(job: RoomJob<'proposal'>): Promise<Receipt | null> {
  const pattern = await findPattern(job.ledger.db, { pattern_id: job.entry.operation.patternId });
  const card = pattern && pattern.status !== 'withdrawn' && (await eventBehind(job, pattern.message_id));
  if (!card) return null;
  const { type, content } = encodeProposal(pattern, card.event_id);
  const forPerson = pattern.proposed_by !== job.entry.sender_id;
  return send(job, {
    type,
    content: forPerson
      ? { ...content, proposed_by: job.ledger.names.matrixId(pattern.proposed_by) }
      : content,
  });
}

async function publish(job: RoomJob, { pattern_id }: Pattern, state: Outgoing): Promise<Receipt> {
  const shown = job.channel.encrypted ? withoutText(state) : state;
  return { roomId: job.room, eventId: await write(job, SYSTEM, shown, pattern_id) };
}

/** Of several that wait together, only the last is written. */
export async function sendPatternState(job: RoomJob<'pattern'>): Promise<Receipt | null> {
  const { ledger, room, entry } = job;
  const pattern = await findPattern(ledger.db, { pattern_id: entry.operation.patternId });
  if (!pattern || (await isRepeatedLater(ledger.db, entry))) return null;
  const card = (await eventOfMessage(ledger.db, room, pattern.message_id))?.event_id ?? null;
  return publish(job, pattern, encodePattern(pattern, card, ledger.names));
}

/** Of several that wait together, only the last is written. Once promoted, a pattern has its own event. */
export async function sendTallyState(job: RoomJob<'standing'>): Promise<Receipt | null> {
  const { ledger, room, entry } = job;
  const pattern = await findPattern(ledger.db, { pattern_id: entry.operation.patternId });
  if (!pattern || pattern.promoted_at || (await isRepeatedLater(ledger.db, entry))) return null;
  const card = await eventOfMessage(ledger.db, room, pattern.message_id);
  if (!card || card.redacted) return null;
  return publish(job, pattern, encodeTallyState(pattern, card.event_id, ledger.names));
}

/** State has no transaction id. When its answer is lost, only the echo says that there is an event to erase. */
export async function notePublished(tx: Tx, fact: PatternPublished, source: Source): Promise<void> {
  const pattern = await findPattern(tx.db, { pattern_id: fact.patternId });
  if (fact.by !== SYSTEM || pattern?.channel_id !== fact.channelId) return;
  const kind = fact.outcome.promoted_at ? 'pattern' : 'standing';
  const isGone = kind === 'standing' && Boolean((await getMessage(tx.db, pattern.message_id))?.deleted_at);
  const stillWanted = !isGone && !(await namesErased(tx, fact, source));
  const who = { channel_id: fact.channelId, sender_id: SYSTEM };
  await recordOurEvent(tx, who, source, { kind, message_id: pattern.message_id }, stillWanted);
}

async function namesErased(tx: Tx, { outcome, wording }: PatternPublished, { at }: Source): Promise<boolean> {
  for (const id of [
    ...outcome.voters,
    ...outcome.helped_by,
    ...outcome.misled_by,
    outcome.closed_by,
    wording?.proposed_by,
  ]) {
    const erasure = id ? await getErasure(tx.db, id) : null;
    if (erasure && at <= erasure.progress.until) return true;
  }
  return false;
}

async function recordPatternEvent(
  tx: Tx,
  entry: OutboxEntry<'proposal' | 'pattern'>,
  receipt: Receipt | null,
): Promise<void> {
  const { op: kind, patternId } = entry.operation;
  const pattern = receipt && (await findPattern(tx.db, { pattern_id: patternId }));
  if (pattern)
    await recordOurEvent(
      tx,
      entry,
      receipt,
      { kind, message_id: pattern.message_id },
      pattern.status !== 'withdrawn',
    );
}

export const operations: Feature<'patterns'>['operations'] = {
  proposal: {
    send: inRoom(sendProposal),
    confirm: recordPatternEvent,
    async fail(tx, entry, reason) {
      const pattern = await findPattern(tx.db, { pattern_id: entry.operation.patternId });
      if (pattern) await withdraw(tx, pattern, SYSTEM, 'It could not be posted in its room.');
      tellOfFailure(tx, entry, { what: 'proposal', message_id: pattern?.message_id, reason });
    },
  },
  pattern: { send: inRoom(sendPatternState), confirm: recordPatternEvent, fail: null },
  tally: {
    send: inRoom(sendTally),
    async confirm(tx, entry, receipt) {
      if (!receipt) return;
      const { messageId: message_id } = entry.operation;
      const card = await getMessage(tx.db, message_id);
      const isNotice = card && entry.sender_id !== card.sender_id && !(await tallyNoticeOf(tx.db, card));
      await recordOurEvent(
        tx,
        entry,
        receipt,
        { kind: isNotice ? 'tally_notice' : 'tally', message_id },
        !card?.deleted_at,
      );
    },
    fail: null,
  },
  standing: {
    send: inRoom(sendTallyState),
    async confirm(tx, entry, receipt) {
      if (!receipt) return;
      const pattern = await findPattern(tx.db, { pattern_id: entry.operation.patternId });
      const card = pattern && (await getMessage(tx.db, pattern.message_id));
      await recordOurEvent(
        tx,
        entry,
        receipt,
        { kind: 'standing', message_id: card?.message_id ?? null },
        card?.deleted_at === null,
      );
    },
    fail: null,
  },
};

/** Only a message of the type `pattern` can be a card, which spares the others a query. */
export async function decorate(
  ledger: Ledger,
  message: Message,
  text: MessageText,
): Promise<Decoration | null> {
  const card = message.message_type === 'pattern' ? await cardOf(ledger, message) : null;
  return card && cardDecoration(card, text.content);
}

/** The redaction of a withdrawn proposal's record says what a rebuild needs to bring the proposal back. */
export async function redactionContent(
  { db, names }: Ledger,
  { kind, message_id }: KnownEvent,
): Promise<Content | null> {
  const pattern = kind === 'proposal' && message_id !== null ? await findPattern(db, { message_id }) : null;
  return pattern?.status === 'withdrawn' ? encodeWithdrawal(pattern, names) : null;
}
