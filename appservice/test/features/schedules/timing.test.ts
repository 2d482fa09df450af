import { expect, test } from '@jest/globals';
import type { CommonsError } from '../../../src/domain/errors.ts';
import { timeAndText } from '../../../src/features/schedules/commands.ts';
import { runsOf } from '../../../src/features/schedules/cron.ts';
import { timingOf } from '../../../src/features/schedules/timing.ts';
import { findZone } from '../../../src/features/schedules/zones.ts';

/** A Wednesday, at 11:00 in Berlin. */
const NOW = new Date('2027-03-24T10:00:00Z');

const read = (when: string, zone: string | null = 'Europe/Berlin') => timingOf({ when }, zone, NOW);
const refusalOf = (timing: Promise<unknown>) =>
  timing.then(JSON.stringify, (error: unknown) => (error as CommonsError).forPeople);

test.each([
  ['every weekday at 9', '0 9 * * 1-5'],
  ['every Monday and Thursday at 9am', '0 9 * * 1,4'],
  ['  EVERY   mon, Wed & fri @ 9.30 A.M. please!', '30 9 * * 1,3,5'],
  ['at 17:45 on Tuesdays', '45 17 * * 2'],
  ['Mon–Fri 08:15', '15 8 * * 1-5'],
  ['every Friday to Monday at noon', '0 12 * * 0,1,5,6'],
  ['every tue/thu at 7pm', '0 19 * * 2,4'],
  ['weekends at ten o’clock', '0 10 * * 0,6'],
  ['daily at 9:00 and 17:00', '0 9,17 * * *'],
  ['every day at 9, 15 in Berlin', '0 9,15 * * *'],
  ['everyday at midnight', '0 0 * * *'],
  ['every evening at 6', '0 18 * * *'],
  ['every Monday morning at 6', '0 6 * * 1'],
  ['weekly on Sunday at 12am', '0 0 * * 0'],
  ['every 15 minutes', '*/15 * * * *'],
  ['every half hour on weekdays', '*/30 * * * 1-5'],
  ['nightly at 2', '0 2 * * *'],
  ['every night at 11', '0 23 * * *'],
  ['every 2nd day of the month at 9', '0 9 2 * *'],
  ['0 9 ? * MON-FRI', '0 9 ? * MON-FRI'],
  ['@daily', '@daily'],
  ['hourly', '0 * * * *'],
  ['every two hours', '0 */2 * * *'],
  ['every month on the 1st at 9', '0 9 1 * *'],
  ['last Friday of the month at 16:00', '0 16 * * 5L'],
  ['the first Monday of every month at 9', '0 9 * * 1#1'],
  ['last day of every month at 18:00', '0 18 L * *'],
  ['every year on March 3rd at 9', '0 9 3 3 *'],
  ['*/30  9-17 * * 1-5', '*/30 9-17 * * 1-5'],
])('"%s" repeats as %s', async (when, cron) => {
  expect(await read(when)).toMatchObject({ cron, timezone: 'Europe/Berlin' });
});

test.each([
  ['in 2 hours', '2027-03-24T12:00'],
  ['in an hour and 30 mins', '2027-03-24T11:30'],
  ['in 1h30m', '2027-03-24T11:30'],
  ['in half an hour', '2027-03-24T10:30'],
  ['10 minutes from now', '2027-03-24T10:10'],
  ['in twenty minutes', '2027-03-24T10:20'],
  ['2030-03-03T09:00Z', '2030-03-03T09:00'],
  ['in 2 days', '2027-03-26T10:00'],
  ['in 5 days at 9', '2027-03-29T07:00'],
  ['tomorrow 14:30', '2027-03-25T13:30'],
  ['Tomorrow, at 2:30 PM.', '2027-03-25T13:30'],
  ['tomorrow at 9 in the morning', '2027-03-25T08:00'],
  ['tonight at 8', '2027-03-24T19:00'],
  ['at 9', '2027-03-25T08:00'],
  ['Wednesday at 9', '2027-03-31T07:00'],
  ['Friday at 4pm', '2027-03-26T15:00'],
  ['next Monday 9am', '2027-03-29T07:00'],
  ['3 March at noon', '2028-03-03T11:00'],
  ['Thursday, April 1, 2027 at 9', '2027-04-01T07:00'],
  ['2030-03-03 09:00', '2030-03-03T08:00'],
  ['2030-03-03T09:00:00+05:30', '2030-03-03T03:30'],
  ['tomorrow at 9 America/New_York', '2027-03-25T13:00'],
  ['tomorrow at 9 New York time', '2027-03-25T13:00'],
  ['tomorrow 9am Tokyo time', '2027-03-25T00:00'],
  ['tomorrow at 9 (UTC+5:30)', '2027-03-25T03:30'],
])('"%s" is once, at %s UTC', async (when, at) => {
  expect(await read(when)).toMatchObject({ cron: null, next_run_at: new Date(`${at}Z`) });
});

test.each([
  ['tomorrow', /time of day/],
  ['every morning', /time of day/],
  ['tomorrow in Berlin', /time of day/],
  ['every hour in the morning', /time of day/],
  ['every 15', /what is counted/],
  ['every day at 9 15', /colon between/],
  ['tomorrow at 5', /5am or 5pm/],
  ['every day at 8 and 10pm', /8am or 8pm/],
  ['every day at 9 except Sunday', /"except"/],
  ['every Monday at 9 until June', /"until"/],
  ['every Mondya at 9', /"mondya"/],
  ['every other week', /cannot count/],
  ['every second Tuesday at 9', /cannot count/],
  ['every 2nd day at 9', /cannot count/],
  ['every second week', /cannot count/],
  ['every Monday at 9 and Friday at 17', /time of its own/],
  ['at 9 on Mondays and at 5pm on Fridays', /time of its own/],
  ['tomorrow evening at 12', /do not go together/],
  ['every Friday night at 2', /do not go together/],
  ['at 5:30', /5:30am or 5:30pm/],
  ['in umpteen minutes', /"umpteen"/],
  ['in a month', /Name the day/],
  ['0 9 * *', /five fields/],
  ['0 0 9 * * *', /five fields/],
  ['every 7 minutes', /divide an hour/],
  ['every 0 minutes', /divide an hour/],
  ['every 10 seconds', /once a minute/],
  ['every week at 9', /which day/],
  ['every month on the 31st at 9', /Not every month/],
  ['daily at 9:00 and 17:30', /same minutes/],
  ['Monday and Thursday at 9', /Begin with "every"/],
  ['next Friday at 9', /this week or the week after/],
  ['tomorrow at midnight', /start of that day/],
  ['tonight at 1', /do not go together/],
  ['in 2 hours at 9', /do not go together/],
  ['today tomorrow at 9', /several times/],
  ['3/4 at 9', /two ways/],
  ['30 February at 9', /no such date/],
  ['Monday 1 April at 9', /another day of the week/],
  ['today at 9', /has passed: it is now Wed 24 Mar 2027 at 11:00/],
  ['at 25:00', /no hour/],
  ['at 9 IST', /abbreviation/],
  ['at 9 Mars/Olympus', /no one time zone/],
  ['in 999999 weeks', /5 years/],
  ['28 March at 02:30', /skip that time/],
  ['31 October at 02:30', /twice/],
  ['61 9 * * *', /minute: 61/],
  ['0 0 30 2 *', /no day that will come/],
  [`in ${'1 m '.repeat(48)}x`, /"x"/],
])('"%s" is refused with the reason', async (when, reason) => {
  expect(await refusalOf(read(when))).toMatch(reason);
});

test('with no zone, only a time that needs none is taken', async () => {
  for (const when of ['tomorrow 14:30', 'every weekday at 9', '0 9 * * *', '2030-01-01T09:00:00'])
    expect(await refusalOf(read(when, null))).toContain('I do not know your time zone');
  for (const when of ['in 2 hours', 'every 5 minutes', 'at 9 UTC'])
    expect(await read(when, null)).toMatchObject({ timezone: 'UTC' });
  expect(['europe/berlin', 'kyiv', 'GMT-3', 'EST', 'west'].map(findZone)).toEqual([
    'Europe/Berlin',
    'Europe/Kyiv',
    '-03:00',
    null,
    null,
  ]);
});

test.each([
  ['tomorrow 14:30: 5 things: a, b', ['tomorrow 14:30', '5 things: a, b']],
  ['every day at 9:Stand-up', ['every day at 9', 'Stand-up']],
  ['Monday - Friday at 9 - Stand-up', ['Monday - Friday at 9', 'Stand-up']],
  ['every day @ 9 @scout: news?', ['every day @ 9', '@scout: news?']],
  ['in 2 hours “Stretch”', ['in 2 hours', 'Stretch']],
  ['in 2 hours\nOne\nTwo', ['in 2 hours', 'One\nTwo']],
])('the time and the text are told apart in %j', (rest, parts) => {
  expect(timeAndText(rest)).toEqual(parts);
});

test('a time of day runs once on each day that the clocks change, and a step goes by the time that passes', async () => {
  const runs = async (cron: string, from: string) => {
    const nextRun = await runsOf(cron, 'Europe/Berlin');
    let at: Date | null = new Date(from);
    return [1, 2, 3].map(() => (at = at && nextRun(at))?.toISOString().slice(8, 16));
  };
  expect(await runs('30 2,14 * * *', '2027-03-27T20:00Z')).toEqual(['28T01:00', '28T12:30', '29T00:30']);
  expect(await runs('30 2,14 * * *', '2027-10-30T20:00Z')).toEqual(['31T00:30', '31T13:30', '01T01:30']);
  expect(await runs('0 * * * *', '2027-10-30T23:30Z')).toEqual(['31T00:00', '31T01:00', '31T02:00']);
});
