import { CommonsError } from '../domain/errors.ts';
import type { MessageId } from '../domain/ids.ts';
import { assertMayPost } from '../domain/permissions.ts';
import type { StreamPiece } from '../domain/schemas/requests.ts';
import { appendPiece, closeStream } from '../ledger/streams.ts';
import { assertNotFailed, findMessage } from './access.ts';
import { type Call, performed } from './call.ts';

export const continueStream = (call: Call, id: MessageId, { text, done }: StreamPiece) =>
  // The audit log gets the message and its end, and not each piece.
  performed({ ...call, audited: done }, async (tx) => {
    const { message, access } = await findMessage(tx.db, call.by, id);
    if (message.sender_id !== call.by)
      throw new CommonsError('forbidden', 'Only its author can add to a message.');
    if (message.stream !== 'open') {
      const why = message.stream === null ? 'was not sent with `stream: true`' : `is ${message.stream}`;
      throw new CommonsError('conflict', `That message ${why}, so nothing can be added to it.`);
    }
    assertMayPost(access);
    assertNotFailed(message);
    const grown = await appendPiece(tx, message, text);
    if (done) await closeStream(tx, grown, 'complete');
  });
