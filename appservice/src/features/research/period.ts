// Reads dates as people type them. Whatever could mean two things is refused.
import { CommonsError, quoted } from '../../domain/errors.ts';

/** From `start` up to, but not including, `end`. */
export interface Period {
  start: Date | null;
  end: Date | null;
}

const MONTHS = 'january february march april may june july august september october november december'.split(
  ' ',
);
const UNITS = { minute: 60_000, hour: 3_600_000, day: 86_400_000, week: 604_800_000 };

const AGO = /^(\d{1,4}) ?(minute|hour|day|week|min|h|d|w)s?(?: ago)?$/;
// In a URL, a plus that was not escaped arrives as a space.
const TIME = String.raw`(?:(?:t|,? )(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d(?:\.\d+)?))?(?: ?(?:z|utc)|(?: ?(?<sign>[+-])| )(?<east>\d\d):?(?<eastMinutes>\d\d)?)?)?`;
const DAY = String.raw`(?<day>\d\d?)(?:st|nd|rd|th)?`;
const FORMS = [
  String.raw`(?<year>\d{4})(?:[-/.](?<month>\d\d?)(?:[-/.]${DAY}${TIME})?)?`,
  String.raw`(?<year>\d{4})(?<month>\d\d)(?<day>\d\d)`,
  String.raw`${DAY}\.?[ -](?<month>[a-z]{3,})\.?,?[ -](?<year>\d{4})${TIME}`,
  String.raw`(?<month>[a-z]{3,})\.? ${DAY},? (?<year>\d{4})${TIME}`,
  String.raw`(?<month>[a-z]{3,})\.? (?<year>\d{4})`,
].map((form) => new RegExp(`^${form}$`));

/** The first millisecond of what a text names and the one after its last, or why it names nothing. */
function spanOf(text: string, now: number): [number, number] | string {
  if (text === 'now') return [now, now + 1];
  const daysBack = ['today', 'yesterday'].indexOf(text);
  if (daysBack >= 0) {
    const midnight = now - (now % UNITS.day) - daysBack * UNITS.day;
    return [midnight, midnight + UNITS.day];
  }
  const [, count, unit = ''] = AGO.exec(text) ?? [];
  const length = count && Object.entries(UNITS).find(([name]) => name.startsWith(unit))?.[1];
  if (length) return [now - Number(count) * length, now - Number(count) * length + 1];

  if (/^\d\d?[-/.]\d\d?[-/.]\d{2,4}\b/.test(text))
    return 'could have the day or the month first. Begin with the year, as in 2025-10-04';
  const parts: Partial<Record<string, string>> | undefined = FORMS.map(
    (form) => form.exec(text)?.groups,
  ).find(Boolean);
  if (!parts)
    return 'is no date. Write it as 2025-10-04, 2025-10-04 14:30, 4 Oct 2025, yesterday or 7 days ago';
  const number = (name: string, otherwise = 0) => Number(parts[name] ?? otherwise);
  const [year, day] = [number('year'), number('day', 1)];
  const month =
    (number('month', 1) || MONTHS.findIndex((name) => name.startsWith(parts.month ?? '')) + 1) - 1;
  const midnight = Date.UTC(year, month, day);
  const date = new Date(midnight);
  if (year < 1000 || year > 9000 || date.getUTCMonth() !== month || date.getUTCDate() !== day)
    return 'is not in the calendar';
  if (parts.month === undefined) return [midnight, Date.UTC(year + 1, 0)];
  if (parts.day === undefined) return [midnight, Date.UTC(year, month + 1)];
  if (parts.hour === undefined) return [midnight, midnight + UNITS.day];

  if (number('hour') > 23 || number('minute') > 59 || number('second') >= 60)
    return 'has a time that no clock shows';
  if (number('east') > 14 || number('eastMinutes') > 59) return 'has an offset that no time zone has';
  const offset = (number('east') * 60 + number('eastMinutes')) * (parts.sign === '-' ? -1 : 1);
  const minutes = number('hour') * 60 + number('minute') - offset;
  const time = midnight + minutes * UNITS.minute + Math.round(number('second') * 1000);
  return [time, time + 1];
}

/** Both ends are included, so the same day for both is that whole day. */
export function periodOf(typed: { since?: string; until?: string }, now = Date.now()): Period {
  const read = (name: 'since' | 'until', edge: 0 | 1): Date | null => {
    const text = typed[name];
    if (text === undefined) return null;
    const span = spanOf(text.trim().toLowerCase().replaceAll(/\s+/g, ' '), now);
    if (typeof span === 'string')
      throw new CommonsError('invalid_request', `${name}: ${quoted(text)} ${span}.`);
    return new Date(span[edge]);
  };
  const [start, end] = [read('since', 0), read('until', 1)];
  if (start && end && start >= end)
    throw new CommonsError('invalid_request', 'since: is later than until, so the period is empty.');
  return { start, end };
}
