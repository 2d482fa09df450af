import { tallyNotice } from '../../domain/card.ts';
import type { Receipt } from '../../domain/outbox.ts';
import { tallyNoticeOf } from '../../ledger/cards.ts';
import { eventOfMessage } from '../../store/events.ts';
import { getMessage } from '../../store/messages.ts';
import { isRepeatedLater } from '../../store/outbox.ts';
import { encodeAside, encodeAsideEdit, encodeTally } from '../codec/encode.ts';
import type { RoomJob } from './job.ts';
import { cardOf, loadOutgoing, send } from './timeline.ts';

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
      ? encodeTally({ ...(await loadOutgoing(job, message, message)), card }, target.event_id)
      : encodeAsideEdit(tallyNotice(card), target.event_id),
  );
}
