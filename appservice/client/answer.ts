import { hasCode } from './errors.ts';
import type { Job, Turn } from './job.ts';
import { type Destination, isBlank, sendInPieces, sendWhole, wholeOf } from './text.ts';
import type { InboxItem } from './wire.ts';

/** A direct conversation needs no thread, unless the other side has started one. */
export const destinationOf = ({ kind, channel_id, message }: InboxItem): Destination => ({
  channel_id,
  parent_message_id: kind === 'direct' && message.parent_message_id === null ? null : message.message_id,
});

/** Looks for the reply of an earlier turn that was never acknowledged, and deletes one that broke off. */
async function wasAnswered({ http, me, item, persist }: Turn): Promise<boolean> {
  const { messages } = await http.request(
    'GET /api/channels/{channel_id}/messages',
    { channel_id: item.channel_id, from: me, after: item.message.created_at },
    persist,
  );
  for (const { message_id, stream } of messages.filter(
    ({ metadata }) => metadata.inbox_item_id === item.item_id,
  )) {
    if (stream === null || stream === 'complete') return true;
    await http.request('DELETE /api/messages/{message_id}', { message_id }, persist);
  }
  return false;
}

/** Starts to answer an item. Returns null if the item already has its reply. */
export async function beginAnswer(turn: Turn): Promise<Job | null> {
  const { http, item, leaseSeconds, persist } = turn;
  const { channel_id, item_id } = item;
  // The news that a task has ended takes no reply, and its channel is usually archived.
  const takesReply = item.kind !== 'task';
  if (takesReply && item.taken_before && (await wasAnswered(turn))) return null;

  const setTyping = (typing: boolean, signal: AbortSignal) =>
    http.request('POST /api/channels/{channel_id}/typing', { channel_id, typing }, { signal, patienceMs: 0 });
  /** A typing notice is refused wherever a message would be, so it serves as a test. */
  const isPostingRefused = () =>
    setTyping(false, persist.signal).then(
      () => false,
      (error: unknown) => hasCode(error, 'forbidden', 'conflict'),
    );
  // The handler does not wait for the notice. Its end does, so that the two cannot cross.
  let typing: Promise<unknown> = Promise.resolve();
  const showTyping = () => {
    if (takesReply) typing = typing.then(() => setTyping(true, persist.signal)).catch(() => undefined);
  };
  showTyping();
  const metadata = () => ({ ...turn.metadata, inbox_item_id: item_id });

  return {
    async renew() {
      const lease = { item_ids: [item_id], lease_id: item.lease_id ?? undefined, lease: leaseSeconds };
      if ((await http.request('POST /api/inbox/renew', lease, persist)).lost.length > 0) return false;
      showTyping();
      return true;
    },
    isWithdrawn: async (wait) =>
      (await http.request('GET /api/inbox/items/{item_id}', { item_id, wait }, persist)).withdrawn,
    async progress(content) {
      await sendWhole(http, { ...destinationOf(item), metadata: { silent: true } }, content, persist);
      showTyping();
    },
    async finish(reply) {
      if (reply === null || reply === undefined) return;
      const to = { ...destinationOf(item), metadata: metadata() };
      if (typeof reply !== 'string') {
        if (takesReply) await sendInPieces(http, to, reply, persist, metadata);
        // A generator does its work only as it is read.
        else await wholeOf(reply);
      } else if (takesReply && !isBlank(reply)) {
        const idempotencyKey = `reply:${item_id}:${item.message.message_id}`;
        await sendWhole(http, to, reply, { ...persist, idempotencyKey }).catch((error: unknown) => {
          // An earlier turn has already replied under this key, with a different text.
          if (!(hasCode(error, 'conflict') && error.message.startsWith('Idempotency-Key'))) throw error;
        });
      }
    },
    // Where no reply can be posted, as in an archived channel, another turn would be work for nothing.
    fail: async (error) =>
      takesReply && hasCode(error, 'forbidden', 'conflict') && (await isPostingRefused()),
    cleanUp: (signal) => typing.then(() => setTyping(false, signal)),
  };
}
