// The admin's view of the messages that Matrix refused. It shows no text, since some are private.
import { CommonsError, notFound } from '../domain/errors.ts';
import type { MessageId } from '../domain/ids.ts';
import { mayPost } from '../domain/permissions.ts';
import type { ListFailures } from '../domain/schemas/administration.ts';
import { retryMessage } from '../ledger/delivery.ts';
import { getMessage } from '../store/messages.ts';
import { failedMessages } from '../store/outbox.ts';
import { accessTo } from './access.ts';
import { type Call, performed } from './call.ts';

export async function listFailures(call: Call, request: ListFailures) {
  const { items, pagination } = await failedMessages(call.db, request);
  const failures = items.map(({ id, created_at, ...failure }) => ({
    ...failure,
    created_at: created_at.toISOString(),
  }));
  return { failures, pagination };
}

/** The message is sent as its author, who must still be allowed to post there. */
export const retryFailure = (call: Call, id: MessageId) =>
  performed(call, async (tx) => {
    const message = await getMessage(tx.db, id);
    if (!message || message.deleted_at) throw notFound('message', id);
    if (message.delivery !== 'failed') return;
    const { sender_id, channel_id } = message;
    const access = await accessTo(tx.db, sender_id, channel_id, () => true);
    if (!mayPost(access)) {
      throw new CommonsError(
        'conflict',
        `Its author, ${sender_id}, cannot post in ${channel_id} now. Mend that, and retry.`,
      );
    }
    await retryMessage(tx, message);
  });
