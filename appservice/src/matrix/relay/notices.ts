// The notice that goes ahead of a message which is far back in its lane.
import { publicUrlOf } from '../../config/schema.ts';
import { bold } from '../../domain/announcements.ts';
import { literal, plainText, withoutReasoning } from '../../domain/markdown.ts';
import type { Message } from '../../domain/model.ts';
import type { Receipt } from '../../domain/outbox.ts';
import { clip } from '../../domain/storable.ts';
import { noticeOfMessage } from '../../store/events.ts';
import { getInstance } from '../../store/instances.ts';
import { getMessage } from '../../store/messages.ts';
import { findEntry } from '../../store/outbox.ts';
import { encodeAsideEdit, encodeNoticeAhead, encodeReaction } from '../codec/encode.ts';
import type { RoomJob } from './job.ts';
import { loadOutgoing, send } from './timeline.ts';

const EXCERPT_LENGTH = 300;

const NO_MORE = 'Further messages for you will come without a notice, until the room catches up.';

/** The backlog soon pushes a notice out of sight, so it leads to a place where the message stays. */
function behind({ ledger }: RoomJob, { channel_id, message_id }: Message, isQuestion: boolean): string {
  const view = isQuestion
    ? 'waiting'
    : `talk?${new URLSearchParams({ channel: channel_id, message: message_id }).toString()}`;
  const url = `${publicUrlOf(ledger.config)}/dashboard#/${view}`;
  return `This room is behind, so the message itself will come later. [The dashboard](${url}) has it already.`;
}

async function textOf(
  job: RoomJob,
  message: Message,
  isQuestion: boolean,
  repeats: boolean,
): Promise<string> {
  const { db, names } = job.ledger;
  const { sender_id: id, content, attachment } = message;
  const name = bold(names.shown(id, (await getInstance(db, id))?.instance_name ?? id));
  if (!repeats) {
    const what = isQuestion ? 'has a request for you, which you cannot answer here' : 'has written to you';
    return `${name} ${what}.`;
  }
  if (!isQuestion) {
    const excerpt = clip(plainText(content) || (attachment?.name ?? ''), EXCERPT_LENGTH);
    return `${name} has written to you: “${literal(excerpt)}”`;
  }
  const { below = [] } = (await loadOutgoing(job, message, message)).decoration;
  const quoted = withoutReasoning(content).replaceAll(/^/gm, '> ');
  return [`${name} asks:`, quoted, ...below.slice(0, 1)].join('\n\n');
}

export async function sendNotice(job: RoomJob<'notice'>): Promise<Receipt | null> {
  const { db, names } = job.ledger;
  const { messageId, aheadOf, to, isQuestion, repeats, isLast } = job.entry.operation;
  const message = await getMessage(db, messageId);
  if (!message || message.deleted_at || !(await findEntry(db, { txn_id: aheadOf }))) return null;
  const text = `${await textOf(job, message, isQuestion, repeats)}\n\n${behind(job, message, isQuestion)}${isLast ? ` ${NO_MORE}` : ''}`;
  return send(
    job,
    encodeNoticeAhead(
      text,
      to.map((id) => names.matrixId(id)),
    ),
  );
}

export async function editNotice(job: RoomJob<'notice_edit'>): Promise<Receipt | null> {
  const { db } = job.ledger;
  const { messageId } = job.entry.operation;
  const [message, notice] = [await getMessage(db, messageId), await noticeOfMessage(db, messageId)];
  if (!message || message.deleted_at || notice?.room_id !== job.room) return null;
  return send(job, encodeAsideEdit(await textOf(job, message, true, true), notice.event_id));
}

export const reactToNotice = (job: RoomJob<'notice_reaction'>): Promise<Receipt> =>
  send(job, encodeReaction(job.entry.operation.eventId, job.entry.operation.reactionType));
