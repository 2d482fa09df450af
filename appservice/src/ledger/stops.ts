// Stopping answers that are under way.
import { awaitsAnswer, isAnswerTo, NOTHING_TO_STOP, stoppedBy } from '../domain/answers.ts';
import { CommonsError } from '../domain/errors.ts';
import { type InstanceId, isVirtual, type MessageId, SYSTEM } from '../domain/ids.ts';
import { literal } from '../domain/markdown.ts';
import type { InboxItem, Message } from '../domain/model.ts';
import { type Access, LEVEL, levelOf } from '../domain/permissions.ts';
import { unfinishedItemsIn, updateItem } from '../store/inbox.ts';
import { getMember } from '../store/members.ts';
import { getMessage } from '../store/messages.ts';
import { openStreamsIn } from '../store/streams.ts';
import { dropItem } from './failures.ts';
import { sayAside } from './inbox.ts';
import { channelOf, ensureInstance } from './lookups.ts';
import { breakOff } from './streams.ts';
import type { Tx } from './tx.ts';

/** An inbox item with what has been written for it so far, or a stream that an agent began by itself. */
interface Answer {
  agent: InstanceId;
  /** The message that it answers, or else its own. */
  about: MessageId;
  asker: InstanceId | null;
  /** The top of the thread that it belongs to. */
  thread: MessageId | null;
  item: InboxItem | null;
  streams: Message[];
}

export interface Which {
  agent?: InstanceId;
  /** A question, the answer to one, or the top of their thread. */
  messageId?: MessageId;
}

async function answersUnderWay(tx: Tx, { channel }: Access, { agent, messageId }: Which): Promise<Answer[]> {
  const items = await unfinishedItemsIn(tx.db, channel.channel_id, messageId ?? null);
  const streams = await openStreamsIn(tx.db, channel.channel_id);
  const all = items.filter(awaitsAnswer).map((item): Answer => ({
    agent: item.instance_id,
    about: item.message_id,
    asker: item.asker,
    thread: item.thread_id,
    item,
    streams: streams.filter((open) => isAnswerTo(item, open)),
  }));
  for (const open of streams.filter((one) => !all.some((answer) => answer.streams.includes(one)))) {
    const parent = open.parent_message_id === null ? null : await getMessage(tx.db, open.parent_message_id);
    const about = (parent ?? open).message_id;
    all.push({
      agent: open.sender_id,
      about,
      asker: parent?.sender_id ?? null,
      thread: open.thread_id,
      item: null,
      streams: [open],
    });
  }
  const named = messageId === undefined ? null : await getMessage(tx.db, messageId);
  // A note of progress is whole, and stands for the answer that is still to come.
  const isNamed = ({ about, thread, item, streams }: Answer) =>
    about === messageId ||
    thread === messageId ||
    streams.some((open) => open.message_id === messageId) ||
    (named !== null && item !== null && named.created_at >= item.created_at && isAnswerTo(item, named));
  return all.filter((one) => (agent ?? one.agent) === one.agent && (messageId === undefined || isNamed(one)));
}

const isOwn = (member: InstanceId) => (answer: Answer) => answer.asker === member || answer.agent === member;

/** With nothing named, a moderator who has a question of their own under way means that one, and not everyone's. */
function stoppableBy(access: Access, answers: Answer[], which: Which): Answer[] {
  const { instanceId: by, channel } = access;
  const own = answers.filter(isOwn(by));
  const mayStopAny = channel.dm_pair !== null || levelOf(access) >= LEVEL.moderator;
  const meansOwn = own.length > 0 && which.agent === undefined && which.messageId === undefined;
  const chosen = mayStopAny && !meansOwn ? answers : own;
  if (chosen.length > 0 || answers.length === 0) return chosen;
  throw new CommonsError('forbidden', 'Only whoever asked, or a moderator, can stop that answer.');
}

/** Returns the answers that it has stopped. They are not tried again. */
export async function stopAnswers(tx: Tx, access: Access, which: Which) {
  const { instanceId: by, channel } = access;
  const { channel_id } = channel;
  const underWay = await answersUnderWay(tx, access, which);
  // Other work of the member's own, such as a task, is meant sooner than the answers that others wait for.
  if (underWay.length === 0 || (which.messageId === undefined && !underWay.some(isOwn(by)))) {
    const stopped = (await tx.callHooks('stopRequested', access, which)).flat();
    if (stopped.length > 0) return stopped;
  }
  const answers = stoppableBy(access, underWay, which);
  const nameOf = async (id: InstanceId) => (await ensureInstance(tx, id)).instance_name;
  for (const { agent, about: message_id, item, streams } of answers) {
    if (item?.lease_id) await updateItem(tx.db, item.id, { stopped: true });
    else if (item) await dropItem(tx, item, 'stopped');
    for (const open of streams) await breakOff(tx, open, { stopped_by: by });
    tx.tellMembers(channel_id, { type: 'answer_stopped', channel_id, message_id, instance_id: agent, by });
    const notice = stoppedBy(by === SYSTEM ? 'The admin' : await nameOf(by), await nameOf(agent));
    await sayAside(tx, { channel_id, message_id }, notice);
  }
  return answers.map(({ agent, about }) => ({ instance_id: agent, message_id: about }));
}

/**
 * A person has put a stop sign on a message. People use that emoji for other things too, so they hear that there was
 * nothing to stop only if one of our agents wrote the message or was called on in it.
 */
export async function stopByReaction(tx: Tx, by: InstanceId, messageId: MessageId): Promise<void> {
  const message = await getMessage(tx.db, messageId);
  if (!message || (await ensureInstance(tx, by)).instance_type !== 'human') return;
  const channel = await channelOf(tx, { channelId: message.channel_id });
  const access = { instanceId: by, channel, member: await getMember(tx.db, channel.channel_id, by) };
  if (channel.archived_at) return;
  try {
    if ((await stopAnswers(tx, access, { messageId })).length > 0) return;
  } catch (error) {
    if (!(error instanceof CommonsError && error.code === 'forbidden')) throw error;
    return sayAside(tx, message, literal(error.forPeople));
  }
  const involved = [message.sender_id, ...message.mentions, ...(channel.dm_pair ?? [])];
  if (involved.some((id) => isVirtual(id) && id !== SYSTEM)) await sayAside(tx, message, NOTHING_TO_STOP);
}
