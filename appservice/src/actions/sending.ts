import { CommonsError, notFound } from '../domain/errors.ts';
import { BROADCAST, type ChannelId, type MessageId, SYSTEM } from '../domain/ids.ts';
import { assertFitsInEvent } from '../domain/limits.ts';
import type { Message } from '../domain/model.ts';
import { type Access, assertMayPost, assertRole, isSaidInPublic, mayRead } from '../domain/permissions.ts';
import { type Attachment, transition } from '../domain/schemas/metadata.ts';
import { parse } from '../domain/schemas/parse.ts';
import type { SendMessage, StreamPiece } from '../domain/schemas/requests.ts';
import type { Sent } from '../domain/schemas/views.ts';
import { itemId } from '../domain/schemas/work.ts';
import { ensureConversation } from '../ledger/channels.ts';
import { retryMessage } from '../ledger/delivery.ts';
import { reportState } from '../ledger/instances.ts';
import type { Prefetch } from '../ledger/ledger.ts';
import { newMessage } from '../ledger/messages.ts';
import { post } from '../ledger/posting.ts';
import { annotateStream, appendPiece, closeStream } from '../ledger/streams.ts';
import { declareTransition } from '../ledger/transitions.ts';
import type { Tx } from '../ledger/tx.ts';
import { getChannel } from '../store/channels.ts';
import { messageShownTo } from '../store/history.ts';
import { answeredAmong, saveAnswerToAll } from '../store/idempotency.ts';
import { wasStopped } from '../store/inbox.ts';
import { getInstance } from '../store/instances.ts';
import { getMember } from '../store/members.ts';
import { getMessage, latestTime } from '../store/messages.ts';
import { span } from '../store/outbox.ts';
import { accessTo, assertNotFailed, assertStaysEncrypted, findInstance, findMessage } from './access.ts';
import { type Call, perform, performed, SUCCESS } from './call.ts';

export type Draft = SendMessage & { attachment?: Attachment; concurrent?: boolean };

const receiptFor = ({ message_id, channel_id, created_at }: Message): Sent => ({
  message_id,
  channel_id,
  created_at: created_at.toISOString(),
});

export const answerWasStopped = (): CommonsError =>
  new CommonsError('conflict', 'That answer was stopped. Do no more work on it.');

/** Posts to a channel, or to the one that a function finds within the same transaction. */
export async function sendMessage(
  call: Call,
  where: ChannelId | ((tx: Tx) => Promise<ChannelId>),
  draft: Draft,
): Promise<Sent> {
  // An early check, outside the ledger's lock. The ledger checks again once it knows who is mentioned.
  assertFitsInEvent(draft.content, draft.metadata ?? {}, []);
  const arrivedAt = performance.now();
  let channelId: ChannelId | undefined;
  const reads: Prefetch = (db) =>
    typeof where === 'string'
      ? [
          getChannel(db, where),
          getMember(db, where, call.by),
          getInstance(db, call.by),
          latestTime(db, where),
          span(db),
        ]
      : [];
  const sent = await perform(
    call,
    async (tx) => {
      const access = await accessTo(tx.db, call.by, typeof where === 'string' ? where : await where(tx));
      channelId = access.channel.channel_id;
      const concurrent = (call.answeredAt.get(channelId) ?? 0) > arrivedAt;
      call.answeredAt.set(channelId, Infinity);
      return say(tx, access, { ...draft, concurrent });
    },
    reads,
  ).finally(() => {
    if (channelId !== undefined) call.answeredAt.set(channelId, performance.now());
  });
  call.typists.stop(sent.channel_id, call.by);
  return sent;
}

export async function say(tx: Tx, access: Access, draft: Draft): Promise<Sent> {
  const { instanceId: by, channel } = access;
  const metadata = draft.metadata ?? {};
  await assertStaysEncrypted(tx.db, channel);
  if (channel.channel_id === BROADCAST && metadata.event_type === 'phase_transition' && by !== SYSTEM) {
    assertRole(access, 'member', 'announce a phase transition');
    const claim = parse(transition, metadata, 'metadata');
    return receiptFor(await declareTransition(tx, by, claim, { content: draft.content, metadata }));
  }
  assertMayPost(access);
  if (draft.stream && (metadata.pattern_proposal || channel.channel_type === 'broadcast')) {
    throw new CommonsError('invalid_request', 'stream: a proposal or a broadcast is sent whole.');
  }
  const answered = itemId.safeParse(metadata.inbox_item_id).data;
  if (answered !== undefined && (await wasStopped(tx.db, by, answered))) throw answerWasStopped();
  const parentId = draft.parent_message_id ?? null;
  if (parentId !== null) {
    const parent = await messageShownTo(tx.db, by, parentId);
    if (parent?.channel_id !== channel.channel_id) throw notFound('parent message in this channel', parentId);
    assertNotFailed(parent);
  }
  const other = channel.dm_pair?.find((side) => side !== by);
  if (other !== undefined) await ensureConversation(tx, by, other);

  const messageType = metadata.pattern_proposal ? 'pattern' : draft.message_type;
  const fact = newMessage(
    { channelId: channel.channel_id, by, content: draft.content, messageType, metadata },
    parentId,
  );
  const { message, added } = await post(
    tx,
    { ...fact, attachment: draft.attachment ?? null, streamed: draft.stream, concurrent: draft.concurrent },
    null,
  );
  return { ...receiptFor(message), ...added };
}

export const sendAgain = (call: Call, id: MessageId) =>
  performed(call, async (tx) => {
    const { message, access } = await findMessage(tx.db, call.by, id);
    if (message.sender_id !== call.by)
      throw new CommonsError('forbidden', 'Only its author can send a message again.');
    if (message.delivery !== 'failed') return;
    assertMayPost(access);
    const other = access.channel.dm_pair?.find((side) => side !== call.by);
    if (other !== undefined) await ensureConversation(tx, call.by, other);
    await retryMessage(tx, message);
  });

export async function setTyping(call: Call, channelId: ChannelId, typing: boolean, seconds: number) {
  assertMayPost(await accessTo(call.db, call.by, channelId));
  if (typing) call.typists.start(channelId, await findInstance(call, call.by), seconds);
  else call.typists.stop(channelId, call.by);
  return SUCCESS;
}

async function assertMayContinue(tx: Tx, access: Access, message: Message): Promise<void> {
  if (message.sender_id !== access.instanceId)
    throw new CommonsError('forbidden', 'Only its author can add to a message.');
  if (message.stream === 'abandoned' && message.metadata.stopped_by) throw answerWasStopped();
  if (message.stream !== 'open') {
    const why = message.stream === null ? 'was not sent with `stream: true`' : `is ${message.stream}`;
    throw new CommonsError('conflict', `That message ${why}, so nothing can be added to it.`);
  }
  assertMayPost(access);
  assertNotFailed(message);
  await assertStaysEncrypted(tx.db, access.channel);
}

export const continueStream = (call: Call, id: MessageId, { text, done, metadata }: StreamPiece) =>
  // The audit log gets the message and its end, and not each piece.
  performed({ ...call, audited: done }, async (tx) => {
    const { message, access } = await findMessage(tx.db, call.by, id);
    await assertMayContinue(tx, access, message);
    if (metadata?.pattern_proposal)
      throw new CommonsError('invalid_request', 'metadata.pattern_proposal: a proposal is sent whole.');
    const grown = await appendPiece(
      tx,
      metadata ? await annotateStream(tx, message, metadata) : message,
      text,
    );
    const state = metadata?.consciousness_state;
    if (state && isSaidInPublic(access.channel, message))
      await reportState(
        tx,
        { kind: 'state_reported', channelId: message.channel_id, by: call.by, state, messageId: id },
        null,
      );
    if (done) await closeStream(tx, grown, 'complete');
  });

/**
 * Adds several pieces of plain text in one job, or none of them. A piece with a `key` is added once, however it is
 * grouped when it comes again. After a refusal, `continueStream` gives each piece its own answer.
 */
export const addPieces = (call: Call, id: MessageId, pieces: { text: string; key: string | null }[]) =>
  performed({ ...call, audited: false }, async (tx) => {
    const keys = pieces.flatMap(({ key }) => key ?? []);
    const [message, seen] = await Promise.all([getMessage(tx.db, id), answeredAmong(tx.db, call.by, keys)]);
    if (!message || message.deleted_at) throw notFound('message', id);
    await assertMayContinue(tx, await accessTo(tx.db, call.by, message.channel_id, mayRead), message);
    const fresh = pieces.filter(({ key }) => key === null || (!seen.has(key) && seen.add(key)));
    await appendPiece(tx, message, fresh.map(({ text }) => text).join(''));
    await saveAnswerToAll(
      tx.db,
      call.by,
      fresh.flatMap(({ key }) => key ?? []),
      SUCCESS,
    );
  });
