// When a schedule runs, from a time, a cron expression or a person's words. What could mean two things is refused.
import { CommonsError } from '../../domain/errors.ts';
import { firstRun } from './cron.ts';
import { type Phrases, phrasesIn, unclear } from './phrases.ts';
import { createSchedule, type CreateSchedule, SCHEDULE_LIMITS } from './schemas.ts';
import { clockIn, DAY_MS, momentOf, shownIn, zoneCalled } from './zones.ts';

export interface Timing {
  cron: string | null;
  timezone: string;
  next_run_at: Date;
}

/** A request for a time this shortly before it arrives was only slow, and runs at once. */
const GRACE_MS = 5_000;

const needsTime = () => unclear('Give a time of day too, such as "at 9" or "at 14:30".');
const mixed = () =>
  unclear(
    'Those parts of the time do not go together. Write it as in "every Monday at 9" or "tomorrow at 14:30".',
  );

function known(zone: string | null): string {
  if (zone !== null) return zone;
  throw new CommonsError(
    'invalid_request',
    'timezone: is required for that time. Give one such as Europe/Berlin or UTC.',
  ).inChat(
    'I do not know your time zone. Tell me once, as in "!commons timezone Europe/Berlin", and then send this again. Or put the zone after the time.',
  );
}

/** Cron's minute and hour. */
function timeFields({ everyMinutes: step, times }: Phrases): string {
  if (step === undefined) {
    const [first] = times;
    if (!first) throw needsTime();
    if (times.some(({ minute }) => minute !== first.minute))
      throw unclear('Several times of day must have the same minutes. Make a schedule for each.');
    return `${first.minute} ${[...new Set(times.map(({ hour }) => hour))].sort((a, b) => a - b).join()}`;
  }
  if (times.length > 0) throw mixed();
  const each = (count: number) => (count === 1 ? '*' : `*/${count}`);
  if (step < 60 && 60 % step === 0) return `${each(step)} *`;
  if (step < 1440 && step % 60 === 0 && 1440 % step === 0) return `0 ${each(step / 60)}`;
  throw unclear(
    'A schedule repeats by the clock, so its minutes must divide an hour, or its hours a day. For once a day, name the time.',
  );
}

/** Cron's day of the month, month and day of the week. */
function dayFields({ period, weekdays, nth, dayOfMonth, month }: Phrases): string {
  if (nth !== undefined) {
    if (period !== 'month')
      throw unclear('Add "of the month" if that is meant. A schedule cannot count weeks.');
    if (weekdays.length > 1 || dayOfMonth !== undefined) throw mixed();
    return `* * ${weekdays.join()}${nth}`;
  }
  if (dayOfMonth !== undefined) {
    if (weekdays.length > 0 || (period ?? (month ? 'year' : 'month')) !== (month ? 'year' : 'month'))
      throw mixed();
    if (month === undefined && dayOfMonth !== 'L' && dayOfMonth > 28)
      throw unclear('Not every month has that day. Choose an earlier one, or "the last day".');
    return `${dayOfMonth} ${month ?? '*'} *`;
  }
  if (period === 'month' || period === 'year' || (period === 'week' && weekdays.length === 0))
    throw unclear(`Say on which day of the ${period}.`);
  return `* * ${weekdays.join().replace(/^1,2,3,4,5$/, '1-5') || '*'}`;
}

function cronOf(said: Phrases): string {
  if ((said.afterMs ?? said.afterDays ?? said.year ?? said.isNext) !== undefined) throw mixed();
  return `${timeFields(said)} ${dayFields(said)}`;
}

/** The first reading of the clock that fits what was said. `clock` is the present one. */
function readingOf(said: Phrases, clock: Date): Date {
  const { afterDays, dayOfMonth, month, year, times, weekdays } = said;
  const [[time], [weekday]] = [times, weekdays];
  if (said.nth !== undefined || dayOfMonth === 'L') throw unclear('Name the date, or add "of every month".');
  if (!time) throw needsTime();
  if (times.length > 1 || weekdays.length > 1)
    throw unclear('That names several times. Begin with "every" to repeat it, or make a schedule for each.');
  if (afterDays !== undefined && dayOfMonth !== undefined) throw mixed();
  const inDays = (days: number) =>
    new Date(new Date(clock).setUTCHours(time.hour, time.minute, 0, 0) + days * DAY_MS);
  const isDate = (one: Date) =>
    one.getUTCDate() === dayOfMonth && (month === undefined || one.getUTCMonth() + 1 === month);

  if (afterDays !== undefined || dayOfMonth !== undefined) {
    const candidates =
      year === undefined
        ? Array.from({ length: 4 * 366 }, (_, days) => inDays(days))
        : [new Date(Date.UTC(year, (month ?? 1) - 1, dayOfMonth, time.hour, time.minute))];
    const reading = afterDays === undefined ? candidates.find(isDate) : inDays(afterDays);
    if (!reading) throw unclear('There is no such date.');
    if (weekday !== undefined && reading.getUTCDay() !== weekday)
      throw unclear('That date falls on another day of the week.');
    return reading;
  }
  const days = weekday === undefined ? 0 : (weekday - clock.getUTCDay() + 7) % 7;
  if (said.isNext && days > 0 && ((clock.getUTCDay() + 6) % 7) + days < 7)
    throw unclear(
      '"Next" could mean this week or the week after. Leave it out for this week, or give the date.',
    );
  const hasPassed = inDays(days) <= clock || (said.isNext && days === 0);
  return inDays(days + (hasPassed ? (weekday === undefined ? 1 : 7) : 0));
}

function once(at: Date, zone: string | null, now: Date): Timing {
  const [timezone, ahead] = [zone ?? 'UTC', at.getTime() - now.getTime()];
  if (ahead < -GRACE_MS) throw unclear(`That time has passed: it is now ${shownIn(timezone, now)}.`);
  if (!(ahead <= SCHEDULE_LIMITS.yearsAhead * 366 * DAY_MS))
    throw unclear(`That time is more than ${SCHEDULE_LIMITS.yearsAhead} years away.`);
  return { cron: null, timezone, next_run_at: at };
}

async function repeating(given: string, zone: string | null, now: Date): Promise<Timing> {
  const [cron, timezone] = [given.trim().replace(/\s+/g, ' '), known(zone)];
  return { cron, timezone, next_run_at: await firstRun(cron, timezone, now) };
}

function fromIso(at: string, zone: string | null, now: Date): Timing {
  const hasOffset = !/T[\d:.]+$/.test(at);
  return once(hasOffset ? new Date(at) : momentOf(known(zone), new Date(`${at}Z`)), zone, now);
}

/** Five fields of which the first two are numbers or stars, with a zone or without. */
const CRON =
  /^(?:cron\s+)?["`]?((?:[\d*][\d*,/-]*\s+){2}[\d*?L][\w*,/-]*\s+\S+\s+[^\s"`]+)["`]?(?:\s+([a-z+-]\S*))?$/i;

async function fromWords(words: string, ownZone: string | null, now: Date): Promise<Timing> {
  const [, cron, cronZone] = CRON.exec(words) ?? [];
  if (cron !== undefined)
    return repeating(cron, cronZone === undefined ? ownZone : zoneCalled(cronZone), now);
  // Cron's own refusal says what is wrong with an expression that has too few fields, or too many.
  if (/^@[a-z]+ly$|^[\d*][\d*?,/ -]* [*?](?: |$)/.test(words)) return repeating(words, ownZone, now);
  if (createSchedule.shape.at.safeParse(words).success) return fromIso(words, ownZone, now);

  const said = phrasesIn(words);
  const { afterMs, afterDays, weekdays, times, everyMinutes } = said;
  const zone = said.zone ?? ownZone;
  const namesDay = weekdays.length > 0 || said.dayOfMonth !== undefined;
  if (said.hasMidnight && (namesDay || afterDays !== undefined))
    throw unclear('Midnight could be the start of that day or its end. Write 00:00 or 23:59.');
  // A step of up to an hour is as long in every zone.
  const isAnywhere = everyMinutes !== undefined && everyMinutes <= 60 && !namesDay;
  if (said.repeats || everyMinutes !== undefined)
    return repeating(cronOf(said), zone ?? (isAnywhere ? 'UTC' : null), now);

  const isSpan = said.isSpan && !namesDay && times.length === 0;
  if (afterMs !== undefined && (!isSpan || afterDays !== undefined)) throw mixed();
  const span = afterMs ?? (isSpan && afterDays ? afterDays * DAY_MS : undefined);
  if (span !== undefined) return once(new Date(now.getTime() + span), zone, now);
  const reading = readingOf(said, clockIn(zone ?? 'UTC', now));
  return once(momentOf(known(zone), reading), zone, now);
}

/** `ownZone` is the caller's, and is used if the request names none. */
export async function timingOf(
  { at, cron, when, timezone }: Pick<CreateSchedule, 'at' | 'cron' | 'when' | 'timezone'>,
  ownZone: string | null,
  now: Date,
): Promise<Timing> {
  if ([at, cron, when].filter(Boolean).length !== 1)
    throw new CommonsError('invalid_request', 'Give exactly one of at, cron and when.');
  const zone = timezone ? zoneCalled(timezone, 'timezone: ') : ownZone;
  if (at) return fromIso(at, zone, now);
  return cron ? repeating(cron, zone, now) : fromWords(when?.trim() ?? '', zone, now);
}
