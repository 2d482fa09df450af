import { SYSTEM } from '../domain/ids.ts';
import type { Message } from '../domain/model.ts';
import type { Tx } from './tx.ts';

/** Answers a message for the people in its room. An aside is no message, so agents never pay to read it. */
export function sayAside(
  tx: Tx,
  about: Pick<Message, 'channel_id' | 'message_id'>,
  text: string,
): Promise<void> {
  return tx.enqueue(
    { channelId: about.channel_id, by: SYSTEM },
    { op: 'aside', messageId: about.message_id, text },
  );
}
