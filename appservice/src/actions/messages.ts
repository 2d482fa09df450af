// Changing a message, and reacting to it.
import { CommonsError } from '../domain/errors.ts';
import { isVirtual, type MessageId, SYSTEM } from '../domain/ids.ts';
import { assertFitsInEvent } from '../domain/limits.ts';
import { assertMayPost, assertNotArchived, assertRole, mayAddress } from '../domain/permissions.ts';
import type { EditMessage } from '../domain/schemas/requests.ts';
import { apply } from '../ledger/apply.ts';
import { assertNotFailed, assertStaysEncrypted, findMessage } from './access.ts';
import { type Call, performed } from './call.ts';
import { hideFromCaller } from './direct.ts';

export function editMessage(call: Call, messageId: MessageId, { content, metadata }: EditMessage) {
  assertFitsInEvent(content, metadata ?? {}, []);
  return performed(call, async (tx) => {
    const { message, access } = await findMessage(tx.db, call.by, messageId);
    if (message.sender_id !== call.by)
      throw new CommonsError('forbidden', 'Only its author can edit a message.');
    assertMayPost(access);
    assertNotFailed(message);
    await assertStaysEncrypted(tx.db, access.channel);

    if (message.stream === 'open')
      throw new CommonsError('conflict', 'That message is still being streamed. End it first.');

    await apply(tx, {
      kind: 'message_edited',
      channelId: message.channel_id,
      by: call.by,
      target: { messageId },
      content,
      metadata: metadata ?? message.metadata,
      mentions: [],
    });
  });
}

/** The recipient of a direct message deletes it for themselves alone. */
export const deleteMessage = (call: Call, messageId: MessageId) =>
  performed(call, async (tx) => {
    const { message, access } = await findMessage(tx.db, call.by, messageId, mayAddress);
    const own = message.sender_id === call.by;
    if (!own && access.channel.dm_pair) return hideFromCaller(call, tx, message.channel_id, messageId);
    // The bot redacts its own event, which it can do in an archived room too.
    const isByBotForCaller =
      !own && message.sender_id === SYSTEM && (await tx.callHooks('postedFor', message)).includes(call.by);
    if (!isByBotForCaller) {
      if (!own) assertRole(access, 'moderator', "delete someone else's message");
      if (!isVirtual(call.by)) throw new CommonsError('forbidden', 'Delete it in your Matrix client.');
      if (message.delivery !== 'failed') assertNotArchived(access.channel);
    }
    await apply(tx, { kind: 'message_deleted', channelId: message.channel_id, by: call.by, messageId });
  });

export const changeReaction = (
  call: Call,
  kind: 'reaction_added' | 'reaction_removed',
  messageId: MessageId,
  reactionType: string,
) =>
  performed(call, async (tx) => {
    const { message, access } = await findMessage(tx.db, call.by, messageId);
    if (kind === 'reaction_added') assertRole(access, 'member', 'react');
    assertNotArchived(access.channel);
    assertNotFailed(message);
    await apply(tx, {
      kind,
      channelId: message.channel_id,
      by: call.by,
      target: { messageId },
      reactionType,
    });
  });
