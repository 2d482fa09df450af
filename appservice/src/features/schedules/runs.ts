// Running schedules. A run and the time of the next commit together, so no kill and no second replica can repeat one.
import { say } from '../../actions/sending.ts';
import { missedName } from '../../domain/addressing-notices.ts';
import { bold } from '../../domain/announcements.ts';
import { CommonsError } from '../../domain/errors.ts';
import { isVirtual, type MessageId } from '../../domain/ids.ts';
import type { Message } from '../../domain/model.ts';
import { addresseesOf, type Named, NOBODY, readNames } from '../../ledger/addressing.ts';
import { tryEach } from '../../ledger/batches.ts';
import { type Addressees, fillInboxes, sayAside } from '../../ledger/inbox.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { guardAgainstLoops } from '../../ledger/loop-guard.ts';
import { newMessage, postMessage } from '../../ledger/messages.ts';
import type { Tx } from '../../ledger/tx.ts';
import { unreachedElsewhere } from '../../ledger/unreached.ts';
import { startTask } from '../tasks/actions.ts';
import { createTask } from '../tasks/schemas.ts';
import { runsOf } from './cron.ts';
import { fail, planNext, skip, tellOfSchedule } from './ledger.ts';
import { type Clearance, clearanceFor, isAgent } from './obstacles.ts';
import type { Schedule } from './schemas.ts';
import { dueSchedules, insertRun, updateSchedule } from './store.ts';
import { shownIn } from './zones.ts';

const LATE_MS = 60_000;
const MOST_COUNTED = 100;

interface Due extends Clearance {
  schedule: Schedule;
  dueAt: Date;
}

/** What a late run says of itself, or null if it is on time. */
async function lateness({ now }: Tx, { schedule: { cron, timezone }, dueAt }: Due): Promise<string | null> {
  if (now.getTime() - dueAt.getTime() < LATE_MS) return null;
  const nextRun = cron === null ? () => null : await runsOf(cron, timezone);
  let missed = 0;
  for (let at: Date | null = dueAt; at && at <= now && missed <= MOST_COUNTED; at = nextRun(at)) missed++;
  const due = shownIn(timezone, dueAt);
  if (missed === 1) return `This is late: it was due on ${due}.`;
  return `This is late, and stands for ${missed > MOST_COUNTED ? `more than ${MOST_COUNTED}` : missed} runs that were missed since ${due}.`;
}

/** An agent's message that is on time has no heading. */
async function wording(tx: Tx, due: Due) {
  const { schedule, maker, speaker, dueAt } = due;
  const { schedule_id, created_by, task } = schedule;
  const late = await lateness(tx, due);
  const whose = speaker === created_by ? '' : ` by ${bold(tx.names.shown(created_by, maker.instance_name))}`;
  const what = task ? `A task scheduled${whose} has started.` : whose && `Scheduled${whose}.`;
  const heading = [what, late].filter(Boolean).join(' ');
  return {
    content: heading === '' ? schedule.content : `⏰ ${heading}\n\n${schedule.content}`,
    metadata: {
      schedule_id,
      scheduled_for: dueAt.toISOString(),
      ...(late !== null && { late: true }),
      ...(whose !== '' && { scheduled_by: created_by, named: [created_by] }),
    },
  };
}

/** Posts a run that calls on the `named` and notifies its maker. Returns it as if the maker had sent it. */
async function postFor(tx: Tx, due: Due, named: Named): Promise<Message> {
  const { schedule, maker, speaker } = due;
  const said = {
    channelId: schedule.channel_id,
    by: speaker,
    messageType: 'text' as const,
    ...(await wording(tx, due)),
  };
  const mentions = [...(speaker === maker.instance_id ? [] : [maker.instance_id]), ...named.mentions];
  const message = await postMessage(tx, newMessage(said), null, { ...named, mentions });
  return { ...message, sender_id: maker.instance_id, sender_type: maker.instance_type };
}

/** An agent's run is one of its turns. A person's run shows nobody to be there, so it does not reset the guard. */
async function countTurn(
  tx: Tx,
  { maker, access }: Due,
  message: Message,
  addressees: Addressees,
): Promise<void> {
  if (isAgent(maker)) await guardAgainstLoops(tx, access.channel, message, addressees, false);
}

/** Whom a schedule's text calls on, by the rules for what its maker writes. */
export const namedBy = (tx: Tx, { channel_id, created_by, content, mentions }: Schedule): Promise<Named> =>
  readNames(tx, { channelId: channel_id, by: created_by }, { content, mentions, metadata: {} });

async function runMessage(tx: Tx, due: Due): Promise<MessageId> {
  const { schedule, access } = due;
  if (isVirtual(schedule.created_by))
    return (await say(tx, access, { ...(await wording(tx, due)), message_type: 'text' })).message_id;
  const named = await namedBy(tx, schedule);
  const message = await postFor(tx, due, named);
  const addressees = await addresseesOf(tx, access.channel, message, named);
  await fillInboxes(tx, message, addressees);
  await unreachedElsewhere(tx, message, [...addressees.keys()]);
  const missed = named.missed.map((one) => missedName(one, access.channel.dm_pair !== null));
  if (missed.length > 0) await sayAside(tx, message, missed.join('\n\n'));
  await countTurn(tx, due, message, addressees);
  return message.message_id;
}

/** The run's message is the task's request, so the result is posted in answer to it. */
async function runTask(tx: Tx, due: Due, agents: string[]): Promise<MessageId> {
  const { schedule, access } = due;
  const { created_by: by, content: description } = schedule;
  const message = await postFor(tx, due, NOBODY);
  await countTurn(tx, due, message, new Map(agents.filter((id) => id !== by).map((id) => [id, 'task'])));
  const request = createTask.parse({
    description,
    ...(agents.length > 0 ? { agents, sequential: true } : { core: true }),
  });
  // With the channel as its audience, a task from a private channel is as private as one that was asked for there.
  tx.db = tx.db.withAudience({ agent: by, channelId: schedule.channel_id });
  await startTask({ by, names: tx.names, config: tx.config }, tx, request, {
    message,
    channel: access.channel,
    attachment: null,
  });
  return message.message_id;
}

async function run(tx: Tx, schedule: Schedule): Promise<void> {
  const { schedule_id, created_by, task } = schedule;
  const clearance = await clearanceFor(tx, schedule);
  if ('problem' in clearance) return (clearance.isFinal ? fail : skip)(tx, schedule, clearance.problem);
  const due = { ...clearance, schedule, dueAt: schedule.next_run_at ?? tx.now };
  const message_id = await (task ? runTask(tx, due, task.agents) : runMessage(tx, due));
  await insertRun(tx.db, { schedule_id, created_by, due_at: due.dueAt, ran_at: tx.now, message_id });
  const outcome = { last_run_at: tx.now, last_message_id: message_id, problem: null };
  tellOfSchedule(
    tx,
    await updateSchedule(tx.db, schedule, { ...outcome, ...(await planNext(tx, schedule, 'completed')) }),
  );
}

/** A run that is refused half way is rolled back, so its refusal is recorded by a job of its own. */
export async function runDue(ledger: Ledger): Promise<void> {
  await tryEach(await dueSchedules(ledger.db, new Date()), async (found) => {
    const ifStillDue = (act: typeof run) =>
      ledger.write(async (tx) => {
        for (const schedule of await dueSchedules(tx.db, tx.now, found)) await act(tx, schedule);
      });
    await ifStillDue(run).catch((error: unknown) => {
      if (!(error instanceof CommonsError) || error.code === 'unavailable') throw error;
      const problem = `it was refused: ${error.forPeople.replace(/\.$/, '')}`;
      return ifStillDue((tx, schedule) => skip(tx, schedule, problem));
    });
  });
}
