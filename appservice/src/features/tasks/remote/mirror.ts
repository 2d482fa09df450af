// The other side: keeping a copy of another Commons' task, and offering its steps to our agents.
import { isDeepStrictEqual } from 'node:util';
import { isOutsider } from '../../../domain/allowed-people.ts';
import { type InstanceId, isVirtual, type MatrixId, SYSTEM } from '../../../domain/ids.ts';
import { isAdmitted } from '../../../domain/trust.ts';
import { channelOf } from '../../../ledger/lookups.ts';
import type { Tx } from '../../../ledger/tx.ts';
import { getInstances } from '../../../store/instances.ts';
import { candidatesFor, putInInboxes, tellOfTask } from '../ledger.ts';
import { takesWorkFrom } from '../plans.ts';
import type { Step, Task } from '../schemas.ts';
import * as store from '../store.ts';
import { stepsBehind } from '../views.ts';
import type { PublishedStep, TaskPublished } from './events.ts';

/** A step's row as the owner has it. Only our own agents' leases run out here. */
function rowOf({ names }: Tx, published: PublishedStep) {
  const { step, title, kind, after, status, started_at } = published;
  const instance = (id: MatrixId | undefined) => (id === undefined ? null : names.instanceId(id));
  return {
    step,
    title,
    kind,
    after: after.filter((earlier) => earlier < step),
    status,
    assignee: instance(published.assignee),
    given_by: instance(published.given_by),
    offer_id: published.offer_id ?? null,
    claimed_by: instance(published.claimed_by),
    claim_id: published.claim_id ?? null,
    leased_until: null,
    started_at: started_at === undefined ? null : new Date(started_at),
    attempts: published.attempts ?? 0,
    returns: published.returns ?? 0,
    result_id: published.result_id ?? null,
    file_id: published.file_id ?? null,
    question_id: published.question_id ?? null,
    confirmed: true,
    told_until: null,
  };
}

type Row = ReturnType<typeof rowOf>;

/** Whether nothing keeps our agents from a step: it is open, or one of them has it. */
const isUpToUs = ({ status, claimed_by }: Pick<Step, 'status' | 'claimed_by'>): boolean =>
  status === 'open' || (status === 'claimed' && claimed_by !== null && isVirtual(claimed_by));

/** If the owner has a claim of ours that is unknown here, as after a restore, the step is offered anew. */
const adopted = (row: Row) => ({
  ...row,
  ...(isUpToUs(row) && { status: 'open' as const, claimed_by: null, claim_id: null }),
  ...(row.status === 'failed' && { not_before: null }),
});

/**
 * While the owner leaves an offer to us, what our agents have done with it stands, since the owner may not have heard
 * yet. That is why a step is not offered again when the owner's lease runs out during a partition.
 */
function changeTo(tx: Tx, step: Step, row: Row): Partial<Step> | null {
  if (row.offer_id !== step.offer_id || !isUpToUs(row) || (step.confirmed && !isUpToUs(step))) {
    const change = adopted(row);
    return isDeepStrictEqual(step, { ...step, ...change })
      ? null
      : { ...change, progress_id: null, offered_to: [], refused_by: [] };
  }
  if (step.status !== 'claimed') return null;
  if (row.claim_id === step.claim_id) return step.confirmed ? null : { confirmed: true };
  // The owner does not have our claim, so it is told again.
  return step.told_until ? { told_until: tx.now } : null;
}

async function followSteps(tx: Tx, task: Task, published: PublishedStep[], count: number): Promise<void> {
  const { task_id } = task;
  const known = new Map((await store.stepsOf(tx.db, task_id)).map((step) => [step.step, step]));
  if (known.keys().some((number) => number > count))
    await store.deleteStepsAfter(tx.db, { task_id, step: count });
  const rows = new Map(
    published.filter(({ step }) => step <= count).map((one) => [one.step, rowOf(tx, one)]),
  );
  const added = [...rows.values()].filter(({ step }) => !known.has(step));
  if (added.length > 0) await store.insertSteps(tx.db, task_id, added.map(adopted));

  const voided: string[] = [];
  for (const step of known.values()) {
    const row = rows.get(step.step);
    const change = row && changeTo(tx, step, row);
    if (!change) continue;
    if (change.offered_to) await store.deleteOffers(tx.db, task_id, step.step);
    if (row.offer_id !== step.offer_id && step.claim_id !== null) voided.push(step.claim_id);
    await tellOfTask(tx, task, await store.updateStep(tx.db, step, change));
  }
  if (voided.length > 0)
    await store.updateTask(tx.db, task_id, { void_claims: [...task.void_claims, ...voided] });
}

/** Only whoever made a room is believed about its task. */
export async function followTask(tx: Tx, fact: TaskPublished): Promise<void> {
  const { channelId: channel_id, by, task: published } = fact;
  const { task_id, version, title, status } = published;
  const { db, names } = tx;
  if ((await channelOf(tx, fact)).foreign_maker !== by || !isAdmitted(tx.trustOf(by))) return;
  const known = await store.taskIn(db, channel_id);
  const isWrong = known
    ? known.task_id !== task_id || known.owner_id !== names.matrixId(by) || version < known.version
    : (await store.taskById(db, task_id)) !== null;
  if (isWrong) return;

  const agents = published.agents.map((id) => names.instanceId(id));
  const ended_at = status === 'running' ? null : status === known?.status ? known.ended_at : tx.now;
  const present = { version, title, status, agents, ended_at };
  const task = known
    ? await store.updateTask(db, task_id, present)
    : await store.insertTask(db, {
        ...present,
        task_id,
        channel_id,
        owner_id: names.matrixId(by),
        brief_id: published.brief_id,
        created_by: names.instanceId(published.created_by),
        requested_by: names.instanceId(published.requested_by),
        created_at: new Date(Math.min(published.created_at, tx.now.getTime())),
        origin_id: null,
        origin_channel_id: null,
        from_direct_chat: false,
      });
  // What an outsider says never arrives here, and an offer would wait for it.
  const notes = published.notes
    .filter(({ sender }) => !isOutsider(tx, names.instanceId(sender)))
    .map(({ message_id, kind, step, created_at }) => ({
      task_id,
      message_id,
      kind,
      step,
      created_at: new Date(created_at),
    }));
  await store.replaceNotes(db, task_id, notes);
  await followSteps(tx, task, published.steps, published.step_count);
  if (status !== known?.status) await tellOfTask(tx, task, null);
  await offerSteps(tx, task);
}

/**
 * Those whom an agent's `senders` must admit. The owner's bot says who asked, and any account can make a room and send
 * its events. So it is believed only about its own server, and only if it has the name that is kept for a Commons' bot.
 * Otherwise it must be admitted itself.
 */
function askersOf({ names }: Tx, task: Task, owner: InstanceId, step: Step): InstanceId[] {
  const askers = [step.given_by ?? task.created_by, task.requested_by];
  const server = names.serverOf(owner);
  const isBelieved =
    owner === `@${names.prefix}:${server}` && askers.every((id) => names.serverOf(id) === server);
  return isBelieved ? askers : [...askers, owner];
}

/** Whether all that an agent is to read for a step is here. Events from before our server joined come late. */
async function hasArrived(tx: Tx, task: Task, step: Step, steps: Step[]): Promise<boolean> {
  if (steps[step.step - 1] !== step) return false;
  const earlier = [...stepsBehind(step.step, steps)].flatMap((number) =>
    number === step.step ? [] : (steps[number - 1] ?? []),
  );
  if (earlier.some(({ status }) => status !== 'completed')) return false;
  const needed = new Set([
    task.brief_id,
    ...earlier.flatMap(({ result_id, file_id }) => [result_id, file_id]).filter((id) => id !== null),
    ...(await store.notesOf(tx.db, task.task_id)).map((note) => note.message_id),
  ]);
  return (await store.messagesAmong(tx.db, task, [...needed])).length === needed.size;
}

/** Offers the open steps to those of our agents that have not had them, or refuses them in their name. */
export async function offerSteps(tx: Tx, task: Task): Promise<void> {
  const { task_id, channel_id: channelId, owner_id } = task;
  if (owner_id === null || task.status === 'completed' || task.status === 'cancelled') return;
  const steps = await store.stepsOf(tx.db, task_id);
  for (const step of steps) {
    const { offer_id, offered_to, refused_by, not_before } = step;
    const isNew = (id: InstanceId) =>
      isVirtual(id) && id !== SYSTEM && ![...offered_to, ...refused_by].includes(id);
    const named = step.assignee === null ? task.agents : [step.assignee];
    if (step.status !== 'open' || offer_id === null || !named.some(isNew)) continue;
    const askers = askersOf(tx, task, tx.names.instanceId(owner_id), step);
    const agents = await getInstances(tx.db, (await candidatesFor(tx, task, step)).filter(isNew));
    const { willing = [], closed = [] } = Object.groupBy(agents, (agent) =>
      takesWorkFrom(tx, agent, askers) ? 'willing' : 'closed',
    );
    const refusing = closed.map((agent) => agent.instance_id);
    const taking =
      willing.length > 0 && (await hasArrived(tx, task, step, steps))
        ? willing.map((agent) => agent.instance_id)
        : [];
    if (refusing.length + taking.length === 0) continue;

    await store.updateStep(tx.db, step, {
      offered_to: [...offered_to, ...taking],
      refused_by: [...refused_by, ...refusing],
    });
    for (const by of refusing)
      await tx.enqueue(
        { channelId, by },
        { op: 'claim', claim: { task_id, step: step.step, offer_id, action: 'refuse' } },
      );
    await putInInboxes(tx, task, step, taking, not_before && not_before > tx.now ? not_before : null);
  }
}
