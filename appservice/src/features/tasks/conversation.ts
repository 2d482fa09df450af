// A task's questions, and what people say to it while it runs.
import { findMessage } from '../../actions/access.ts';
import { type Call, performed } from '../../actions/call.ts';
import { CommonsError } from '../../domain/errors.ts';
import { isVirtual, SYSTEM } from '../../domain/ids.ts';
import type { Channel, Message } from '../../domain/model.ts';
import type { Hooks } from '../../feature.ts';
import { sayAside } from '../../ledger/inbox.ts';
import type { Tx } from '../../ledger/tx.ts';
import { eventOfMessage } from '../../store/events.ts';
import { getMessage } from '../../store/messages.ts';
import { assertOurs, isInCharge } from './actions.ts';
import { addNote, advance, cancel, stopSteps } from './ledger.ts';
import { originOf, speakerIn } from './origin.ts';
import { takeQuestion } from './outcomes.ts';
import * as mirrored from './remote/claims.ts';
import type { Step, Task } from './schemas.ts';
import { atWork, sayOfStep, stepToEnd } from './step-actions.ts';
import { stepsOf, tasksAround, updateStep } from './store.ts';

const HALTS =
  /^(?:please\s+)?(stop|cancel)(?:\s+(?:it|that|this|(?:the|this|that|my)\s+task))?(?:,?\s+please)?[.!]*$/i;

const ONLY_IN_CHARGE = 'Only whoever asked for the task, or a moderator of its room, can stop it.';

const rootOf = ({ thread_id, message_id }: Message) => thread_id ?? message_id;

const asks = (step: Step): boolean => step.question_id !== null;

/** The claim ends here. The step is offered again when the question has its answer, however long that takes. */
export const askQuestion = (
  call: Call,
  id: string,
  number: string,
  question: string,
  claimId: string | undefined,
) =>
  performed(call, async (tx) => {
    const { task, step, access } = await stepToEnd(call, tx, id, number, claimId);
    const report = mirrored.reportOn(tx, task, step);
    const metadata = { addressed_to: [task.requested_by], ...report };
    const question_id = await sayOfStep(tx, access, step, 'asked', question, metadata);
    if (report) await mirrored.end(tx, task, step, { status: 'waiting', question_id });
    else await takeQuestion(call, tx, task, step, { question_id, question });
  });

/** What becomes of a remark, if its writer could not tell. */
function prospectOf(task: Task, steps: Step[], message: Message): string | null {
  const isElsewhere = message.channel_id !== task.channel_id;
  if (isElsewhere && message.attachment)
    return "The task's agents may not be able to open a file here. Send it in the task's room.";
  if (task.status === 'failed')
    return 'That is noted, but the task has stopped. `!commons task retry` goes on with it.';
  if (
    !steps.some(
      ({ status, kind }) =>
        status === 'waiting' || status === 'open' || (status === 'claimed' && kind === 'review'),
    )
  )
    return 'That is noted, but the last step has begun without it. `!commons task retry` starts that step again.';
  return isElsewhere ? 'That is noted, and it reaches the next step of your task.' : null;
}

/** Returns true if the message has done more than add a note, so that it needs no other answer. */
async function hear(tx: Tx, task: Task, message: Message, isForTask: boolean): Promise<boolean> {
  const { sender_id, content, message_id } = message;
  const words = content.replace(/^(?:@\S+|[^:\n]{1,60}:)\s+/, '').trim();
  const halt = isForTask ? HALTS.exec(words)?.[1]?.toLowerCase() : undefined;
  if (halt !== undefined && !isVirtual(sender_id)) {
    if (!(await isInCharge(tx, task, sender_id))) await sayAside(tx, message, ONLY_IN_CHARGE);
    else if (halt === 'cancel') await cancel(tx, task, sender_id, null);
    else if ((await stopSteps(tx, task, sender_id)).length === 0)
      await sayAside(tx, message, 'No step is under way. `!commons task cancel` ends the task.');
    return true;
  }
  const isNew = await addNote(tx, task, 'remark', message_id, null);
  const steps = await stepsOf(tx.db, task.task_id);
  const answers = isForTask && steps.some(asks);
  if (answers) for (const step of steps.filter(asks)) await updateStep(tx.db, step, { question_id: null });
  const prospect =
    answers && !message.attachment ? 'Thank you. The task goes on.' : prospectOf(task, steps, message);
  if (prospect !== null && isForTask && (isNew || answers) && !isVirtual(sender_id))
    await sayAside(tx, message, prospect);
  if (answers) await advance(tx, task);
  return answers;
}

/** Whether a message in the room where a task was asked for goes on with that conversation. */
async function continues(tx: Tx, task: Task, message: Message): Promise<boolean> {
  const origin = await originOf(tx, task);
  if (!origin) return false;
  const { request, channel } = origin;
  if (message.thread_id === rootOf(request)) return true;
  // A direct chat needs no thread. A question of the person's own is for the agent there, though.
  if (!channel.dm_pair || (await speakerIn(tx, channel, task)) === null) return false;
  const isReply = message.parent_message_id !== null;
  return (
    (isReply || !message.content.trimEnd().endsWith('?')) && (await stepsOf(tx.db, task.task_id)).some(asks)
  );
}

/** Whether it is a reply to another person. Writing in a thread that another person began is not. */
async function repliesToColleague({ db }: Tx, { room_id }: Channel, message: Message): Promise<boolean> {
  const { message_id, parent_message_id: parentId, sender_id } = message;
  const parent = parentId === null ? null : await getMessage(db, parentId);
  if (room_id === null || parent?.sender_type !== 'human' || parent.sender_id === sender_id) return false;
  return (await eventOfMessage(db, room_id, message_id))?.thread_root !== parent.event_id;
}

/** Notes what a person says in a task's room or in the thread of their request, and an asking agent's answer. */
export async function takesMessage(tx: Tx, channel: Channel, message: Message): Promise<boolean> {
  const { sender_id, sender_type, metadata, mentions } = message;
  const isPerson = sender_type === 'human';
  if (sender_id === SYSTEM || metadata.task_id !== undefined || (!isPerson && !channel.metadata.task_id))
    return false;
  for (const task of await tasksAround(tx.db, channel.channel_id, sender_id)) {
    const isInside = task.channel_id === channel.channel_id;
    const askers = (await stepsOf(tx.db, task.task_id)).filter(asks);
    if (!isPerson && !(isInside && sender_id === task.requested_by && askers.length > 0)) continue;
    const voices = [SYSTEM, task.created_by, ...askers.flatMap(({ assignee }) => assignee ?? task.agents)];
    const isForTask =
      mentions.every((id) => voices.includes(id)) && !(await repliesToColleague(tx, channel, message));
    if (isInside || (isForTask && (await continues(tx, task, message))))
      return hear(tx, task, message, isForTask);
  }
  return false;
}

/** Stops the task of this room, or those that the member asked for here: with a message, the one of its thread. */
export const stopRequested: Hooks['stopRequested'] = async (
  tx,
  { instanceId: by, channel },
  { agent, messageId },
) => {
  const named = messageId === undefined ? null : await getMessage(tx.db, messageId);
  const stopped = [];
  for (const task of await tasksAround(tx.db, channel.channel_id, by)) {
    if (task.channel_id !== channel.channel_id) {
      const request = (await originOf(tx, task))?.request;
      if (!request || (named && rootOf(named) !== rootOf(request))) continue;
    } else if (by !== SYSTEM && !(await isInCharge(tx, task, by)))
      throw new CommonsError('forbidden', ONLY_IN_CHARGE);
    for (const step of await stopSteps(tx, task, by, agent))
      stopped.push({ instance_id: step.claimed_by ?? step.assignee ?? SYSTEM, message_id: task.brief_id });
  }
  return stopped;
};

/** An agent of a task passes on what the member who asked for it has said since, in the same room. */
export const passOn = (call: Call, id: string, messageId: string) =>
  performed(call, async (tx) => {
    const { task } = await atWork(call, tx, id);
    assertOurs(task);
    const { message } = await findMessage(tx.db, call.by, messageId);
    if (
      message.sender_id !== task.requested_by ||
      message.channel_id !== task.origin_channel_id ||
      message.created_at < task.created_at
    ) {
      throw new CommonsError(
        'forbidden',
        'message_id: it must be a later message by the member who asked for the task, in the channel where they asked.',
      );
    }
    await hear(tx, task, message, true);
  });
