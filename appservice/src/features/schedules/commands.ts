import { missedName } from '../../domain/addressing-notices.ts';
import { bold, list } from '../../domain/announcements.ts';
import { unquoted } from '../../domain/commands.ts';
import { CommonsError } from '../../domain/errors.ts';
import type { InstanceId } from '../../domain/ids.ts';
import { literal, plainText } from '../../domain/markdown.ts';
import { parse } from '../../domain/schemas/parse.ts';
import { clip } from '../../domain/storable.ts';
import { ALL, bullets, type Command, type Invocation, mistake } from '../../matrix/commands/command.ts';
import { getChannel } from '../../store/channels.ts';
import { getInstances } from '../../store/instances.ts';
import { agentsAndBrief } from '../tasks/commands.ts';
import { cancelSchedule, createSchedule, listSchedules, setTimezone } from './actions.ts';
import { ownZone } from './own-zone.ts';
import { WEEKDAY } from './phrases.ts';
import { namedBy } from './runs.ts';
import * as schemas from './schemas.ts';
import { findSchedules } from './store.ts';
import { shownIn, zoneCalled } from './zones.ts';

const TELL_ZONE = 'To tell me, write for example `!commons timezone Europe/Berlin`.';
const ZONE_UNKNOWN = `I do not know your time zone. ${TELL_ZONE}`;
const EXAMPLE = 'as in "every weekday at 9: Time for the stand-up"';
const MOST_LISTED = 30;

/** A colon that is not within a time, a line break, a bar or a dash. A mention or a quotation needs none before it. */
const SEPARATOR = new RegExp(
  `(?<!\\d):|:(?!\\d)|[：|\\n]|\\s[—–-]+\\s(?!${WEEKDAY}\\b|\\d)|\\s(?=[@＠]\\p{L}|["“„«]\\p{L})`,
  'iu',
);

export function timeAndText(rest: string): [when: string, text: string] {
  const found = SEPARATOR.exec(rest);
  const text = found ? unquoted(rest.slice(found.index + found[0].length).replace(/^\s*:\s/, '')) : '';
  const when = rest.slice(0, found?.index).trim();
  if (when === '' || text === '') throw mistake(`Give a time, a colon and then the text, ${EXAMPLE}.`);
  return [when, text];
}

/** The next run is shown in the reader's zone. A rule stays in its own, since the two may change their clocks apart. */
function timesOf({ repeats, timezone, next_run_at }: schemas.ScheduleView, zone: string | null): string {
  const next = next_run_at === null ? 'now' : `on ${shownIn(zone ?? timezone, new Date(next_run_at))}`;
  if (repeats === null) return literal(`once, ${next}`);
  return literal(`${repeats}${(zone ?? timezone) === timezone ? '' : ` (${timezone})`}, next ${next}`);
}

async function namesOf({ as }: Invocation, ids: InstanceId[]): Promise<Map<InstanceId, string>> {
  const { db, names } = as('listInstances');
  const all = await getInstances(db, ids);
  return new Map(all.map(({ instance_id: id, instance_name }) => [id, bold(names.shown(id, instance_name))]));
}

/** Says now whom the runs will reach, while a wrong name can still be mended. */
async function reachOf(
  invocation: Invocation,
  { schedule_id, task, channel_id }: schemas.ScheduleView,
): Promise<string[]> {
  const listed = async (ids: InstanceId[]) => list([...(await namesOf(invocation, ids)).values()]);
  if (task)
    return [
      `It starts a task for ${(await listed(task.agents)) || 'the CORE agents'}, whose result will come here.`,
    ];
  const { db, ledger } = invocation.as('getSchedule');
  const [schedule] = await findSchedules(db, { schedule_id });
  if (!schedule) return [];
  const { mentions, missed } = await ledger.write((tx) => namedBy(tx, schedule));
  const isDirect = Boolean((await getChannel(db, channel_id))?.dm_pair);
  return [
    ...(mentions.length > 0 ? [`It calls on ${await listed(mentions)}.`] : []),
    ...missed.map((one) => missedName(one, isDirect)),
  ];
}

async function add(invocation: Invocation, words: string): Promise<string> {
  const { as, channelId: channel_id, pills } = invocation;
  const [prefix = ''] = /^(?:a\s+)?task\b[\s:,]*/i.exec(words) ?? [];
  const [when, text] = timeAndText(words.slice(prefix.length));
  const [agents, content] = prefix ? await agentsAndBrief({ ...invocation, rest: text }) : [null, text];
  if (when.length > 200) throw mistake(`Put a colon between the time and the text, ${EXAMPLE}.`);
  const request = parse(schemas.createSchedule, { channel_id, content, when, task: agents && { agents } });
  const call = as('createSchedule');
  const zone = await ownZone(call);
  const made = await createSchedule(call, request, { zone, pills });
  return [
    `Schedule ${made.number} runs ${timesOf(made, zone)}. To end it, write \`!commons schedule cancel ${made.number}\`.`,
    ...(await reachOf(invocation, made)),
    ...(zone === null ? [ZONE_UNKNOWN] : []),
  ].join('\n\n');
}

async function show(invocation: Invocation): Promise<string> {
  const call = invocation.as('listSchedules');
  const { schedules } = await listSchedules(call, { ...ALL, channel_id: invocation.channelId, ended: false });
  if (schedules.length === 0)
    return 'Nothing is scheduled here. Try `!commons schedule every weekday at 9: Time for the stand-up`.';
  const [zone, makers] = [
    await ownZone(call),
    await namesOf(
      invocation,
      schedules.map((one) => one.created_by),
    ),
  ];
  const lines = schedules.reverse().map((one) => {
    const what = `${one.task ? 'the task ' : ''}“${literal(clip(plainText(one.content), 80))}”`;
    const skipped = one.problem === null ? '' : ` Its last run was skipped, because ${literal(one.problem)}.`;
    return `Schedule ${one.number}, by ${makers.get(one.created_by) ?? 'someone'}: ${what}, ${timesOf(one, zone)}.${skipped}`;
  });
  return [bullets(lines, MOST_LISTED), ...(zone === null ? [ZONE_UNKNOWN] : [])].join('\n\n');
}

/** Without a number, it is the person's only schedule here. */
async function cancel({ as, channelId: channel_id }: Invocation, which: string): Promise<string> {
  const call = as('cancelSchedule');
  const [, digits] = /^(?:schedule\s*|number\s*|no\.?\s*)?#?(\d{1,9})[.!]*$/i.exec(which) ?? [];
  const isUnnamed = /^(?:it|that|this)?[.!]*$/i.test(which);
  const meant = digits ? { number: Number(digits) } : ({ created_by: call.by, status: 'active' } as const);
  const [schedule, ...others] =
    digits || isUnnamed ? await findSchedules(call.db, { channel_id, ...meant }) : [];
  if (!schedule || others.length > 0) {
    const why = digits ? `There is no schedule ${digits} here.` : 'Give the number of one schedule.';
    throw new CommonsError('not_found', `${why} "!commons schedule" lists them.`);
  }
  await cancelSchedule(call, schedule.schedule_id);
  return `Schedule ${schedule.number} is cancelled.`;
}

/** In a room that several Commons share, a person's schedules and zone are kept by their own. */
const concerns = ({ as }: Invocation) => Promise.resolve(as('getMe').by);

export const schedule: Command = {
  takes: '[WHEN: TEXT | task WHEN: [AGENT, …:] BRIEF | cancel NUMBER]',
  does: 'post or start a task later, such as "tomorrow 14:30" or "every weekday at 9"; alone, list the schedules here',
  concerns,
  run(invocation) {
    const words = invocation.rest.replace(/^[\s:：]*(?:add\s+)?/i, '');
    if (/^(?:list|show|status)?[.?]?$/i.test(words)) return show(invocation);
    const [, which] = /^(?:cancel|stop|delete|remove)\b\s*(.*)$/is.exec(words) ?? [];
    return which === undefined ? add(invocation, words) : cancel(invocation, which);
  },
};

export const timezone: Command = {
  takes: '[ZONE | forget]',
  does: 'tell the bot your time zone, such as Europe/Berlin; alone, show it',
  concerns,
  async run({ as, rest }) {
    const given = unquoted(rest.replace(/^[\s:：]+|[.!?]$/g, ''));
    if (given !== '')
      await setTimezone(as('setTimezone'), /^forget$/i.test(given) ? null : zoneCalled(clip(given, 64)));
    const zone = await ownZone(as('getMe'));
    if (zone === null) return ZONE_UNKNOWN;
    const kept = given === '' ? '' : ' Schedules that you have made keep their times.';
    return `Your time is ${literal(shownIn(zone, new Date()))}.${kept}`;
  },
};
