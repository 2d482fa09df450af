import { findInstance } from '../../actions/access.ts';
import type { Call } from '../../actions/call.ts';
import { notFound } from '../../domain/errors.ts';
import { type InstanceId, isVirtual, type MessageId } from '../../domain/ids.ts';
import type { InboxItem } from '../../domain/model.ts';
import { capabilitiesOf } from '../../domain/peers.ts';
import { iso, type MessageInFull, presentMessage } from '../../domain/present.ts';
import { getChannel } from '../../store/channels.ts';
import { everyInstance } from '../../store/commands.ts';
import { type Db, only } from '../../store/database.ts';
import { failuresFor } from '../../store/failures.ts';
import { messagesInFull } from '../../store/history.ts';
import { allMembers } from '../../store/members.ts';
import { findPauses } from '../../store/pauses.ts';
import { holdUpsAmong, obstacleOf } from './availability.ts';
import { canWork } from './ledger.ts';
import { titleFrom } from './notices.ts';
import { takesWorkFrom } from './plans.ts';
import { trustedAgents } from './remote/agents.ts';
import { resultStep } from './results.ts';
import {
  type ListTasks,
  MOST_RETURNS,
  type Note,
  type NoteView,
  type Step,
  type StepView,
  type Task,
  type TaskView,
} from './schemas.ts';
import * as store from './store.ts';

type Messages = (id: MessageId | null) => MessageInFull | undefined;

function fileIn(message: MessageInFull | undefined): StepView['file'] {
  const attachment = message && presentMessage(message).attachment;
  if (!message || !attachment) return null;
  const { name, mime_type, size, url } = attachment;
  return { message_id: message.message_id, name, mime_type, size, url };
}

const presentStep = (step: Step, messages: Messages, held_up: string | null): StepView => ({
  step: step.step,
  title: step.title,
  kind: step.kind,
  assignee: step.assignee,
  after: step.after,
  status: step.status,
  claimed_by: step.claimed_by,
  lease_expires_at: iso(step.leased_until),
  started_at: iso(step.started_at),
  result: messages(step.result_id)?.content ?? null,
  file: fileIn(messages(step.file_id)),
  progress: step.status === 'completed' ? null : (messages(step.progress_id)?.content ?? null),
  question: messages(step.question_id)?.content ?? null,
  held_up,
  returns_left: MOST_RETURNS - step.returns,
});

function presentNote(
  { message_id, kind, step, created_at }: Note,
  task: Task,
  messages: Messages,
): NoteView[] {
  const message = messages(message_id);
  if (!message || message.delivery === 'failed') return [];
  const { channel_id, sender_id, sender_name, content } = message;
  const file = message.channel_id === task.channel_id ? fileIn(message) : null;
  return [
    {
      message_id,
      channel_id,
      kind,
      step,
      sender_id,
      sender_name,
      content,
      file,
      created_at: created_at.toISOString(),
    },
  ];
}

export async function presentTasks(db: Db, tasks: Task[]): Promise<TaskView[]> {
  const taskIds = tasks.map((task) => task.task_id);
  const [allSteps, allNotes] = [await store.stepsOf(db, ...taskIds), await store.notesOf(db, ...taskIds)];
  const ids = [
    ...tasks.flatMap((task) => [task.brief_id, task.cancellation_id]),
    ...allSteps.flatMap((step) => [step.result_id, step.file_id, step.question_id, step.progress_id]),
    ...allNotes.map((note) => note.message_id),
  ];
  const found = await messagesInFull(
    db,
    ids.filter((id) => id !== null),
  );
  const byId = new Map(found.map((message) => [message.message_id, message]));
  const messages: Messages = (id) => byId.get(id ?? '');
  const holdUp = await holdUpsAmong(
    db,
    tasks.flatMap((task) => (task.ended_at && task.status !== 'failed' ? [] : task.agents)),
  );
  const rooms = new Map((await store.roomsOf(db, ...taskIds)).map((one) => [one.task_id, one]));
  const stepsOf = Map.groupBy(allSteps, (step) => step.task_id);
  const notesOf = Map.groupBy(allNotes, (note) => note.task_id);

  return tasks.map((task) => {
    const {
      task_id,
      channel_id,
      title,
      status,
      agents,
      owner_id,
      created_by,
      requested_by,
      origin_id,
      origin_channel_id,
    } = task;
    // The ids that another server gives may be those of any message here.
    const inRoom: Messages = (id) => (messages(id)?.channel_id === channel_id ? messages(id) : undefined);
    const steps = (stepsOf.get(task_id) ?? []).map((step) => {
      const candidates = step.assignee === null ? agents : [step.assignee];
      const isHeldHere = step.status === 'open' && (owner_id === null || candidates.every(isVirtual));
      return presentStep(step, inRoom, isHeldHere ? holdUp(candidates, channel_id) : null);
    });
    const description = inRoom(task.brief_id)?.content ?? '';
    return {
      task_id,
      channel_id,
      room_id: rooms.get(task_id)?.room_id ?? null,
      encrypted: rooms.get(task_id)?.encrypted ?? false,
      title: (task.from_direct_chat && titleFrom(description)) || title,
      description,
      from_direct_chat: task.from_direct_chat,
      status,
      agents,
      steps,
      result: status === 'completed' ? (resultStep(steps)?.result ?? null) : null,
      cancellation: messages(task.cancellation_id)?.content ?? null,
      notes: (notesOf.get(task_id) ?? []).flatMap((note) =>
        presentNote(note, task, owner_id === null ? messages : inRoom),
      ),
      origin:
        origin_id && origin_channel_id ? { channel_id: origin_channel_id, message_id: origin_id } : null,
      owner_id,
      created_by,
      requested_by,
      created_at: task.created_at.toISOString(),
      ended_at: iso(task.ended_at),
    };
  });
}

export async function findTask(db: Db, by: InstanceId, id: string): Promise<Task> {
  const task = await store.visibleTask(db, by, id);
  if (!task) throw notFound('task', id);
  return task;
}

/** An agent gets no remark of anyone who may not reach its inbox, or a task would be their way in. */
async function heardBy(call: Call, task: TaskView): Promise<TaskView> {
  if (task.notes.length === 0 || !task.agents.includes(call.by)) return task;
  const me = await findInstance(call, call.by);
  // The owner's bot only repeats the remarks of the member who asked.
  const notes = task.notes.filter(
    ({ kind, sender_id }) =>
      kind !== 'remark' || sender_id === task.owner_id || takesWorkFrom(call, me, [sender_id]),
  );
  return { ...task, notes };
}

export const getTask = async (call: Call, id: string) =>
  heardBy(call, only(await presentTasks(call.db, [await findTask(call.db, call.by, id)])));

export async function listTasks(call: Call, request: ListTasks) {
  const { items, pagination } = await store.listTasks(call.db, call.by, request);
  const tasks: TaskView[] = [];
  for (const task of await presentTasks(call.db, items)) tasks.push(await heardBy(call, task));
  return { tasks, pagination };
}

/** An agent whose work has failed gets no step for this long, unless it succeeds at something else first. */
const FAILING_MS = 15 * 60_000;

/** The agents that could take a step of a task now. Ours come first. */
export async function listCandidates(call: Call, id: string) {
  const { db, by } = call;
  const { channel_id, requested_by, from_direct_chat } = await findTask(db, by, id);
  const pauses = await findPauses(db, {});
  const barred = (await allMembers(db, channel_id))
    .filter((member) => !canWork(member))
    .map((member) => member.instance_id);
  for (const { instance_id, failed_at } of await failuresFor(db, by))
    if (Date.now() - failed_at.getTime() < FAILING_MS) barred.push(instance_id);
  const ours = (await everyInstance(db))
    .filter(({ instance_id, instance_type }) => isVirtual(instance_id) && instance_type !== 'human')
    .filter((agent) => takesWorkFrom(call, agent, [by, requested_by]))
    .map((agent) => ({ ...agent, capabilities: capabilitiesOf(agent) }));
  const staysHere = from_direct_chat || (await getChannel(db, channel_id))?.encrypted;
  const agents = [...ours, ...(staysHere ? [] : await trustedAgents(call))]
    .filter((agent) => !barred.includes(agent.instance_id) && obstacleOf(agent, pauses, channel_id) === null)
    .map(({ instance_id, instance_name, capabilities }) => ({ instance_id, instance_name, capabilities }));
  return { agents };
}

/** A step, and those that it waited for, directly or through others. */
export function stepsBehind(step: number, steps: Pick<Step, 'after'>[]): Set<number> {
  const needed = new Set([step]);
  for (const one of needed) for (const earlier of steps[one - 1]?.after ?? []) needed.add(earlier);
  return needed;
}

/** With only the results and notes that bear on a step. */
function narrowedTo(step: number | null, task: TaskView): TaskView {
  if (step === null) return task;
  const needed = stepsBehind(step, task.steps);
  return {
    ...task,
    steps: task.steps.map((one) =>
      needed.has(one.step) ? one : { ...one, result: null, file: null, progress: null },
    ),
    notes: task.notes.filter((note) => note.step === null || needed.has(note.step)),
  };
}

export async function fillInboxItem(call: Call, { task_id, step }: InboxItem) {
  const [task] = task_id === null ? [] : await presentTasks(call.db, [await store.getTask(call.db, task_id)]);
  return { task: task ? narrowedTo(step, await heardBy(call, task)) : null, step };
}
