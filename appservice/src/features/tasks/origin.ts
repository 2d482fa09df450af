// Telling the room where a task was asked for. Everyone there has read the request, and may read its answer.
import type { Announcement } from '../../domain/announcements.ts';
import { type InstanceId, type MessageId, SYSTEM } from '../../domain/ids.ts';
import type { Channel, Message } from '../../domain/model.ts';
import { mayPost } from '../../domain/permissions.ts';
import type { Attachment } from '../../domain/schemas/metadata.ts';
import { sayAside } from '../../ledger/inbox.ts';
import { newMessage, postMessage } from '../../ledger/messages.ts';
import { addressedTo, hasBot } from '../../ledger/operator.ts';
import { deleteMessage } from '../../ledger/removals.ts';
import type { Tx } from '../../ledger/tx.ts';
import { getChannel } from '../../store/channels.ts';
import { getMember } from '../../store/members.ts';
import { getMessage } from '../../store/messages.ts';
import type { Task } from './schemas.ts';
import { copiesOf, insertCopy } from './store.ts';

const canPostIn = async (tx: Tx, channel: Channel, instanceId: InstanceId): Promise<boolean> =>
  mayPost({ instanceId, channel, member: await getMember(tx.db, channel.channel_id, instanceId) });

/** Null once the request has been deleted, or its author can no longer speak there. */
export async function originOf(tx: Tx, task: Task): Promise<{ request: Message; channel: Channel } | null> {
  const request = task.origin_id === null ? null : await getMessage(tx.db, task.origin_id);
  if (!request || request.deleted_at || request.delivery === 'failed') return null;
  const channel = await getChannel(tx.db, request.channel_id);
  if (!channel || channel.steward_id === null) return null;
  // The task's room may have been encrypted since, and what is said there then stays encrypted.
  if (!channel.encrypted && (await getChannel(tx.db, task.channel_id))?.encrypted) return null;
  return (await canPostIn(tx, channel, task.requested_by)) ? { request, channel } : null;
}

/** The bot is not in a direct chat, so there one of the task's own agents brings the news. */
export async function speakerIn(tx: Tx, channel: Channel, task: Task): Promise<InstanceId | null> {
  if (await hasBot(tx, channel.channel_id)) return SYSTEM;
  for (const id of [task.created_by, ...task.agents])
    if (id !== task.requested_by && id !== SYSTEM && (await canPostIn(tx, channel, id))) return id;
  return null;
}

/** For news that is of use only to the people there, and only now. */
export async function asideToOrigin(tx: Tx, task: Task, text: string): Promise<void> {
  const origin = await originOf(tx, task);
  if (origin) await sayAside(tx, origin.request, text);
}

/** Answers the request with news that repeats the messages `sources`. It is deleted with any of them. */
export async function tellOrigin(
  tx: Tx,
  task: Task,
  news: Announcement,
  sources: MessageId[],
  attachment: Attachment | null = null,
): Promise<void> {
  const origin = await originOf(tx, task);
  if (!origin) return;
  const { request, channel } = origin;
  const by = await speakerIn(tx, channel, task);
  // The agents in this room have no part in the task, and they cannot read an aside.
  if (by === null) return sayAside(tx, request, news.content);
  const parentId = channel.dm_pair && request.parent_message_id === null ? null : request.message_id;
  const said = { channelId: channel.channel_id, by, ...addressedTo([task.requested_by], news) };
  const told = await postMessage(tx, { ...newMessage(said, parentId), attachment, scanned: true }, null);
  await insertCopy(tx.db, task.task_id, sources, told.message_id);
  await tx.callHooks('answerPassedOn', told);
}

/** Deletes what repeats one message, or all that was repeated for one task. */
export async function deleteCopies(tx: Tx, which: Parameters<typeof copiesOf>[1]): Promise<void> {
  for (const messageId of await copiesOf(tx.db, which)) {
    const copy = await getMessage(tx.db, messageId);
    if (copy)
      await deleteMessage(tx, {
        kind: 'message_deleted',
        channelId: copy.channel_id,
        by: copy.sender_id,
        messageId,
      });
  }
}
