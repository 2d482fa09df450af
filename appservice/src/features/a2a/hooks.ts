// Ties what an agent writes in a direct conversation to the A2A task that it answers, and ends that task.
import type { Call } from '../../actions/call.ts';
import { LEAD_UP, quotedWithin } from '../../actions/inbox.ts';
import { isAnswerTo } from '../../domain/answers.ts';
import type { InboxItem, Message } from '../../domain/model.ts';
import type { InboxItemView } from '../../domain/schemas/work.ts';
import type { ItemEnd } from '../../domain/vocabulary.ts';
import type { Hooks } from '../../feature.ts';
import { channelOf } from '../../ledger/lookups.ts';
import type { Tx } from '../../ledger/tx.ts';
import { deleteItems, freeItemsOf } from '../../store/inbox.ts';
import { callerIdsOf, isNote, type Outcome, type TaskRow } from './schemas.ts';
import * as store from './store.ts';

const OUTCOMES: Record<ItemEnd, Outcome> = {
  acknowledged: 'completed',
  stopped: 'canceled',
  gave_up: 'failed',
  removed: 'failed',
};

const end = (tx: Tx, { task_id }: TaskRow, outcome: Outcome) =>
  store.updateTask(tx.db, task_id, { outcome, updated_at: tx.now });

/** An answer names its item or its question. One that names neither is for the oldest that the agent has taken. */
async function taskAnsweredBy(tx: Tx, message: Message): Promise<TaskRow | undefined> {
  const { channel_id: channelId, sender_id, parent_message_id, metadata } = message;
  // What the agent has scheduled is posted by the clock, and answers nothing.
  if (metadata.scheduled_for !== undefined) return undefined;
  if (!(await channelOf(tx, { channelId })).dm_pair || callerIdsOf(message)) return undefined;
  const open = await store.openTasksIn(tx.db, channelId, sender_id);
  if (open.length === 0) return undefined;
  const items = await store.itemsIn(tx.db, channelId, sender_id);
  const fitting = items.filter((item) => isAnswerTo(item, message));
  // An agent that listens on its socket never takes its items.
  const namesNothing = parent_message_id === null && metadata.inbox_item_id === undefined;
  const meant = fitting.length === 0 && namesNothing ? items : fitting;
  const questions = new Set(meant.filter((item) => !item.stopped).map((item) => item.message_id));
  return open.find((task) => questions.has(task.question_id));
}

/** A note or a file may be followed by more, unless the client has marked the file as its answer. */
async function endIfAnswered(tx: Tx, task: TaskRow, message: Message): Promise<void> {
  const { attachment, metadata, stream } = message;
  const isLast = !isNote(message) && (!attachment || metadata.inbox_item_id !== undefined);
  if (isLast && (stream ?? 'complete') === 'complete')
    await end(tx, task, metadata.input_required === true ? 'input_required' : 'completed');
}

async function openTaskFor(tx: Tx, item: InboxItem): Promise<TaskRow | undefined> {
  const task = item.kind === 'direct' ? await store.taskOfMessage(tx.db, item.message_id) : undefined;
  return task?.outcome === null && task.question_id === item.message_id ? task : undefined;
}

export const hooks: Partial<Hooks> = {
  async messagePosted(tx, message) {
    const task = await taskAnsweredBy(tx, message);
    if (!task) return undefined;
    await store.addMessage(tx.db, task.task_id, message.message_id);
    await store.updateTask(tx.db, task.task_id, { updated_at: tx.now });
    await endIfAnswered(tx, task, message);
    return undefined;
  },

  async streamEnded(tx, message) {
    if (!(await channelOf(tx, { channelId: message.channel_id })).dm_pair) return;
    const task = await store.taskOfMessage(tx.db, message.message_id);
    if (task?.outcome !== null) return;
    if (message.stream === 'complete') return endIfAnswered(tx, task, message);
    const items = await store.itemsIn(tx.db, task.channel_id, task.agent_id);
    // While its item is there, the agent will try again.
    if (!items.some((item) => item.message_id === task.question_id)) await end(tx, task, 'failed');
  },

  /** A request with several files makes one item. Its answer makes none, since the caller gets that over A2A. */
  async takesMessage(tx, channel, message) {
    if (!channel.dm_pair) return false;
    const ids = callerIdsOf(message);
    return ids
      ? ids.continues === true
      : (await store.taskOfMessage(tx.db, message.message_id)) !== undefined;
  },

  async answerFailed(tx, item, notice) {
    const task = await openTaskFor(tx, item);
    if (!task) return;
    await end(tx, task, 'failed');
    if (!notice) return;
    await store.addMessage(tx.db, task.task_id, notice.message_id);
    const told = (await freeItemsOf(tx.db, notice.message_id)).map(({ id }) => String(id));
    await deleteItems(tx.db, task.caller_id, told);
  },

  async itemEnded(tx, item, how) {
    const task = await openTaskFor(tx, item);
    if (!task) return;
    const outcome = item.stopped ? 'canceled' : OUTCOMES[how];
    if (outcome !== 'completed') return end(tx, task, outcome);
    const stream = (await store.messagesOf(tx.db, task)).findLast((one) => one.stream !== null)?.stream;
    if (stream !== 'open') await end(tx, task, stream === 'abandoned' ? 'failed' : 'completed');
  },

  messageDeleted: (tx, { message_id }) => store.deleteTasksAskedIn(tx.db, message_id),
  instanceRemoved: (tx, id) => store.deleteExposure(tx.db, id),
};

/** A caller's contexts share one direct conversation, but an item brings only what was said in its own. */
export async function threadInContext({ db }: Call, item: InboxItem, { message }: Partial<InboxItemView>) {
  const task = message && callerIdsOf(message) && (await store.taskOfMessage(db, item.message_id));
  if (!task) return {};
  const newestFirst = await store.messagesInContext(db, task, LEAD_UP.direct.count);
  const earlier = newestFirst
    .slice(newestFirst.findIndex((one) => one.message_id === item.message_id) + 1)
    .filter((one) => one.stream !== 'abandoned' && !isNote(one));
  return { thread: quotedWithin(earlier, LEAD_UP.direct) };
}
