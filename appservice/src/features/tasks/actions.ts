// What those in charge of a task do: its creator, the member who asked for it, and its channel's moderators.
import { randomUUID } from 'node:crypto';
import {
  accessTo,
  answersEncrypted,
  assertNotFailed,
  assertStaysEncrypted,
  findMessage,
  reachable,
} from '../../actions/access.ts';
import { type Call, perform, performed } from '../../actions/call.ts';
import { naming } from '../../domain/announcements.ts';
import { CommonsError, notFound } from '../../domain/errors.ts';
import { type InstanceId, isVirtual, serverOf, SYSTEM } from '../../domain/ids.ts';
import { assertFitsInEvent } from '../../domain/limits.ts';
import type { Channel, Message } from '../../domain/model.ts';
import {
  assertMayPost,
  assertRole,
  isJoined,
  LEVEL,
  levelOf,
  privacyOf,
  SEALED,
} from '../../domain/permissions.ts';
import type { Attachment } from '../../domain/schemas/metadata.ts';
import { addresseesOf } from '../../ledger/addressing.ts';
import { createChannel, newChannelId } from '../../ledger/channels.ts';
import { ensureInstance } from '../../ledger/lookups.ts';
import { admit, admitWithoutRoom } from '../../ledger/members.ts';
import { announce, newMessage, postMessage } from '../../ledger/messages.ts';
import { operatorToInvite } from '../../ledger/operator.ts';
import type { Tx } from '../../ledger/tx.ts';
import { getChannel, updateChannel } from '../../store/channels.ts';
import { messageShownTo } from '../../store/history.ts';
import { namesOf } from './availability.ts';
import { advance, cancel, missingBrief, restartStep } from './ledger.ts';
import * as notices from './notices.ts';
import { enlist, firstPlan, type Giver, worker } from './plans.ts';
import type { CreateTask, Step, Task } from './schemas.ts';
import * as store from './store.ts';
import { findTask } from './views.ts';

/** The message that asked the caller for a task, with its own file or the one that it replies to. */
async function requestOf({ by }: Call, tx: Tx, id: string) {
  const { message, access } = await findMessage(tx.db, by, id);
  assertNotFailed(message);
  assertMayPost(access);
  if (message.sender_id !== by && !(await addresseesOf(tx, access.channel, message)).has(by))
    throw new CommonsError(
      'forbidden',
      'origin_message_id: the message must be your own, or addressed to you.',
    );
  const parent =
    message.parent_message_id === null ? null : await messageShownTo(tx.db, by, message.parent_message_id);
  return { message, channel: access.channel, attachment: message.attachment ?? parent?.attachment ?? null };
}

export function createTask(call: Call, request: CreateTask) {
  const { origin_message_id: id } = request;
  assertFitsInEvent(request.description, {}, []);
  return perform(call, async (tx) =>
    startTask(call, tx, request, id === undefined ? null : await requestOf(call, tx, id)),
  );
}

/** `origin` is the message that asks for it, to which its result is the answer. */
export async function startTask(
  giver: Giver,
  tx: Tx,
  request: CreateTask,
  origin: { message: Message; channel: Channel; attachment: Attachment | null } | null,
) {
  const { by } = giver;
  const requested_by = origin && origin.message.sender_id !== SYSTEM ? origin.message.sender_id : by;
  // With an audience token, the brief draws on that channel even if no message is named.
  const source = origin?.channel ?? (tx.db.audience && (await getChannel(tx.db, tx.db.audience.channelId)));
  const from_direct_chat = source ? privacyOf(source) === 'direct' : false;
  const encrypted = source?.encrypted === true || (await answersEncrypted(tx.db));
  const title = from_direct_chat
    ? notices.datedTitle(tx.now)
    : (request.title ?? notices.titleFrom(request.description));
  const plan = await firstPlan(giver, tx, request, from_direct_chat ? null : title);
  const agents = new Set<InstanceId>();
  for (const id of [...request.agents, ...plan.flatMap((step) => step.assignee ?? [])])
    agents.add(await worker(giver, tx, id, { requested_by, from_direct_chat, encrypted }));
  if (agents.size === 0)
    throw new CommonsError(
      'invalid_request',
      'agents: name at least one, here or as the assignee of a step.',
    );

  const [channelId, task_id] = [newChannelId(), `task_${randomUUID()}`];
  // The admin token is a person at a shell. Any person or other server that is admitted below opens the room too.
  const isByAgent =
    by !== SYSTEM && isVirtual(by) && (await ensureInstance(tx, by)).instance_type !== 'human';
  const settings = {
    room_deferred: isByAgent,
    channel_type: 'team',
    // Matrix does not encrypt a room's name.
    name: `Task: ${encrypted ? notices.datedTitle(tx.now) : title}`,
    encrypted,
    is_persistent: false,
    metadata: { task_id, ...(from_direct_chat && SEALED) },
  } as const;
  await createChannel(tx, { kind: 'channel_created', channelId, by, settings });
  if (origin) await updateChannel(tx.db, channelId, { reports_to: origin.channel.channel_id });
  if (requested_by !== by) await admit(tx, { channelId, by: SYSTEM }, requested_by, 'owner');
  // The Commons cannot speak as a person, so the bot sets up and briefs in their place.
  const host = { channelId, by: isVirtual(by) ? by : SYSTEM };
  const operator = (await operatorToInvite(tx, requested_by)) && (await operatorToInvite(tx, by));
  if (operator !== null) await admitWithoutRoom(tx, host, operator, 'moderator');
  for (const id of [...agents, ...request.watchers]) await admit(tx, host, await reachable(tx, id));

  const text = newMessage({
    ...host,
    content: request.description,
    messageType: 'text',
    metadata: { task_id },
  });
  const brief = await postMessage(tx, { ...text, attachment: origin?.attachment ?? null }, null);
  const task = await store.insertTask(tx.db, {
    task_id,
    channel_id: channelId,
    brief_id: brief.message_id,
    title,
    agents: [...agents],
    status: 'running',
    created_by: by,
    requested_by,
    from_direct_chat,
    origin_id: origin?.message.message_id ?? null,
    origin_channel_id: origin?.channel.channel_id ?? null,
    created_at: tx.now,
  });
  const steps = await store.insertSteps(tx.db, task_id, plan);
  const nameOf = await namesOf(tx.db, task.agents);
  await announce(tx, channelId, notices.plan(task, steps, nameOf, origin?.channel ?? null));
  // The caller answers the request itself, so nothing is said there yet.
  await advance(tx, { ...task, origin_id: null });
  return { task_id, channel_id: channelId };
}

export function assertUnfinished({ status }: Task): void {
  if (status === 'completed' || status === 'cancelled')
    throw new CommonsError('conflict', `The task is ${status}.`);
}

/** Of another Commons' task, our agents can only do the steps. */
export function assertOurs({ owner_id }: Task): void {
  if (owner_id !== null)
    throw new CommonsError(
      'forbidden',
      `The task belongs to the Commons on ${serverOf(owner_id)}, and only that one can change it.`,
    );
}

export function stepAmong(steps: Step[], number: string | number): Step {
  const step = steps.find((one) => String(one.step) === String(number));
  if (!step) throw notFound('step', String(number));
  return step;
}

const owns = (task: Task, by: InstanceId): boolean => by === task.created_by || by === task.requested_by;

export async function isInCharge(tx: Tx, task: Task, by: InstanceId): Promise<boolean> {
  if (owns(task, by)) return true;
  const access = await accessTo(tx.db, by, task.channel_id);
  return isJoined(access.member) && levelOf(access) >= LEVEL.moderator;
}

async function managed({ by }: Call, tx: Tx, id: string, action: string): Promise<Task> {
  const task = by === SYSTEM ? await store.taskById(tx.db, id) : await findTask(tx.db, by, id);
  if (!task) throw notFound('task', id);
  assertOurs(task);
  if (!owns(task, by)) assertRole(await accessTo(tx.db, by, task.channel_id), 'moderator', action);
  return task;
}

export async function assertCanGoOn(tx: Tx, task: Task): Promise<void> {
  assertUnfinished(task);
  const noBrief = await missingBrief(tx, task);
  if (noBrief !== null)
    throw new CommonsError(
      'conflict',
      `The task cannot go on, because ${noBrief}. Cancel it, and start a new one.`,
    );
}

export const cancelTask = (call: Call, id: string, reason: string | null) =>
  performed(call, async (tx) => {
    const task = await managed(call, tx, id, "cancel someone else's task");
    if (task.status === 'cancelled') return;
    assertUnfinished(task);
    if (reason !== null) await assertStaysEncrypted(tx.db, await getChannel(tx.db, task.channel_id));
    await cancel(tx, task, call.by, reason);
  });

/** Also sets a failed step going again, for the same agent or another. */
export const reassignStep = (call: Call, id: string, number: string, given: string) =>
  performed(call, async (tx) => {
    const before = await managed(call, tx, id, "reassign someone else's step");
    await assertCanGoOn(tx, before);
    const old = stepAmong(await store.stepsOf(tx.db, id), number);
    if (old.status === 'completed') throw new CommonsError('conflict', `Step ${number} is completed.`);
    const task = await enlist(call, tx, before, given);
    const assignee = call.names.canonical(given);
    const nameOf = await namesOf(tx.db, [assignee]);
    const step = await store.updateStep(tx.db, old, { assignee, given_by: call.by });
    await announce(
      tx,
      task.channel_id,
      naming([assignee], notices.stepReassigned(task, step, nameOf(assignee))),
    );
    await restartStep(tx, task, step);
  });

/** Has a step done again, whether it has failed, is under way or is completed. */
export const retryStep = (call: Call, id: string, number: string) =>
  performed(call, async (tx) => {
    const task = await managed(call, tx, id, "retry someone else's step");
    await assertCanGoOn(tx, task);
    const step = stepAmong(await store.stepsOf(tx.db, id), number);
    if (step.status === 'waiting' && step.question_id === null)
      throw new CommonsError('conflict', `Step ${number} has not begun, since it waits for an earlier one.`);
    const { instance_name } = await ensureInstance(tx, call.by);
    await announce(tx, task.channel_id, naming([call.by], notices.stepRestarted(task, step, instance_name)));
    await restartStep(tx, task, step);
  });

/** From now on, nothing of the task is told where it was asked for. */
export const keepTaskPrivate = (call: Call, id: string) =>
  performed(call, async (tx) => {
    const task = await managed(call, tx, id, "keep someone else's task private");
    await updateChannel(tx.db, task.channel_id, { reports_to: null });
    await store.updateTask(tx.db, id, { origin_id: null, origin_channel_id: null });
  });
