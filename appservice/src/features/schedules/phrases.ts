// Finds the phrases in a time that a person has written. Every word has to belong to one.
import { CommonsError, quoted } from '../../domain/errors.ts';
import { findZone, zoneCalled } from './zones.ts';

export const unclear = (why: string): CommonsError => new CommonsError('invalid_request', why);

export interface Phrases {
  zone?: string;
  /** It has a word such as "every" or "daily". */
  repeats: boolean;
  /** "in 2 hours", in milliseconds, and "in 3 days", in days. */
  isSpan?: boolean;
  afterMs?: number;
  afterDays?: number;
  /** "every 15 minutes" */
  everyMinutes?: number;
  period?: 'day' | 'week' | 'month' | 'year';
  /** Sunday is 0. */
  weekdays: number[];
  isNext?: boolean;
  /** "the first Monday", as cron writes that after the day: `#1`, or `L` for the last. */
  nth?: string;
  dayOfMonth?: number | 'L';
  /** January is 1. */
  month?: number;
  year?: number;
  times: { hour: number; minute: number }[];
  hasMidnight?: boolean;
}

const WEEKDAYS = ['sun', 'mon', 'tue', 'wed', 'thu', 'fri', 'sat'];
export const WEEKDAY =
  '(?:(?:sun|mon|tues|wednes|thurs|fri|satur)days?|sun|mon|tues?|weds?|thu|thurs?|fri|sat)';
const MONTHS = 'january february march april may june july august september october november december'.split(
  ' ',
);
const MONTH = `(?:${MONTHS.flatMap((name) => [name, name.slice(0, 3)]).join('|')}|sept)`;
const NUMBERS = 'one two three four five six seven eight nine ten eleven twelve'.split(' ');
const MINUTES: Record<string, string> = { fifteen: '15', twenty: '20', thirty: '30', forty: '40' };
const ORDINALS = ['first', 'second', 'third', 'fourth'];
const UNIT = '(?:s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?)';
const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000 };
const AMOUNT = `(\\d{1,6}(?:\\.\\d+)?) ?(${UNIT})`;
const CLOCK = '(?:at )?(?:\\d[\\d:.h]*(?: ?[ap]m)?|noon)';
const FILLER = /^(?:at|on|the|of|and|please|sharp|o'?clock|¦)$/;

function tidied(words: string): string {
  return words
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[‘’]/g, "'")
    .replace(/\s+/g, ' ')
    .replace(/(?<![a-z])([ap])\. ?m\b\.?/g, '$1m')
    .replace(/(?<=\d), ?(?=\d\d?\b)/g, ' and ')
    .replace(/[,;!?()"“”`*]|\.(?!\d)/g, ' ')
    .replace(/@/g, ' at ')
    .replace(/[&+](?!\d)|(?<=[a-z])\/(?=(?:sun|mon|tue|wed|thu|fri|sat)(?:[a-z]{0,3}day)?s?\b)/g, ' and ')
    .replace(/[–—]/g, '-')
    .replace(/ +/g, ' ')
    .replace(/\beveryday\b/g, 'every day')
    .replace(/\bnightly\b/g, 'every night')
    .replace(/(?<=:\d\d)z\b/, ' utc')
    .replace(/\b(?:fifteen|twenty|thirty|forty)(?= min)/g, (word) => MINUTES[word] ?? word)
    .replace(/\b(?:half an|a half|half) hour\b/g, '30 minutes')
    .replace(new RegExp(`\\b(?:${NUMBERS.join('|')})\\b`, 'g'), (word) => String(NUMBERS.indexOf(word) + 1))
    .replace(new RegExp(`\\ban? (?=${UNIT}\\b)`, 'g'), '1 ')
    .replace(/(?<=\d{4}-\d\d-\d\d)t(?=\d)/, ' ');
}

/** A text from which phrases are taken out, one kind after another. */
class Reader {
  readonly found: Phrases = { repeats: false, weekdays: [], times: [] };
  #rest: string;

  constructor(words: string) {
    this.#rest = tidied(words);
  }

  /** Takes out each match of whole words, unless `use` returns false for it. */
  take(pattern: string, use: (...groups: (string | undefined)[]) => unknown): void {
    const matches = [...this.#rest.matchAll(new RegExp(`(?<![^ ])(?:${pattern})(?![^ ])`, 'g'))];
    const taken = matches.filter((match) => use(...match.slice(1)) !== false);
    for (const { index, 0: text } of taken.reverse())
      this.#rest = `${this.#rest.slice(0, index)}¦${this.#rest.slice(index + text.length)}`;
  }

  refuse(pattern: string, why: string): void {
    this.take(pattern, () => {
      throw unclear(why);
    });
  }

  set(parts: Partial<Phrases>): void {
    for (const [name, value] of Object.entries(parts)) {
      if ((this.found[name as keyof Phrases] ?? value) !== value)
        throw unclear('That names several times. Make a schedule for each.');
    }
    Object.assign(this.found, parts);
  }

  get unread(): string[] {
    return this.#rest.split(' ').filter((word) => word !== '' && !FILLER.test(word));
  }
}

function takeZone(reader: Reader): void {
  reader.take('(?:in )?([a-z]+(?:/[a-z][\\w+-]*)+|(?:utc|gmt)(?: ?[+-][\\d:]+)?)(?: time)?', (name = '') => {
    reader.set({ zone: zoneCalled(name) });
  });
  // A city's name may have two words.
  for (const city of ['[a-z]+ [a-z]+', '[a-z]+']) {
    reader.take(`(?:in )?(${city}) time|in (${city})`, (before, after) => {
      const zone = findZone(before ?? after ?? '');
      if (zone !== null) reader.set({ zone });
      return zone !== null;
    });
  }
  reader.take('[ecmp][sd]?t|[cew]es?t|[bijk]st|ae[sd]t', () => {
    throw unclear(
      'An abbreviation can mean several time zones. Write one such as Europe/Berlin or America/New_York.',
    );
  });
}

function takeSpans(reader: Reader): void {
  const amounts = `(?:${AMOUNT.replace(/\((?!\?)/g, '(?:')}(?: and | )?)+`;
  reader.take(`in (${amounts})(?<! )(?: from now)?|(${amounts})from now`, (one, other) => {
    reader.set({ isSpan: true });
    let [ms, days] = [0, 0];
    for (const [, count, unit = ''] of (one ?? other ?? '').matchAll(new RegExp(`${AMOUNT}(?![a-z])`, 'g'))) {
      const size = UNIT_MS[unit.charAt(0)];
      if (size) ms += Number(count) * size;
      else days += Number(count) * (unit.startsWith('w') ? 7 : 1);
    }
    reader.set(
      ms === 0 && days > 0 && Number.isInteger(days)
        ? { afterDays: days }
        : { afterMs: ms + days * 86_400_000 },
    );
  });
  reader.take(
    '(?:every|each) (?:(\\d{1,4}) ?)?(m|mins?|minutes?|h|hrs?|hours?)|hourly',
    (count = '1', unit = 'h') => {
      reader.set({ everyMinutes: Number(count) * (unit.startsWith('h') ? 60 : 1) });
    },
  );
  const count = '\\d+ ?|(?:second|third|\\d+(?:nd|rd|th)) ';
  reader.refuse(
    `(?:every|each) (?:other|(?:${count})(?:day|week|month|year)s?(?! of))|fortnightly|biweekly`,
    'A schedule repeats by the calendar, so it cannot count days or weeks. Name days of the week or of the month.',
  );
  reader.refuse(
    `every (?:\\d+ ?)?(?:s|secs?|seconds?)(?! ${WEEKDAY})`,
    'A schedule can repeat once a minute at most.',
  );
  reader.refuse(
    '(?:in (?:\\d+|a)|next) (?:months?|years?)|next week',
    'Name the day, as in "3 March at 9" or "in 30 days".',
  );
}

function takeDates(reader: Reader): void {
  const monthOf = (name = '') => MONTHS.findIndex((one) => one.startsWith(name)) + 1;
  const date = (day?: string, month = 0, year?: string) => {
    reader.set({ dayOfMonth: Number(day), month, ...(year !== undefined && { year: Number(year) }) });
  };
  const day = '(\\d\\d?)(?:st|nd|rd|th)?';
  reader.take('(\\d{4})-(\\d\\d)-(\\d\\d)', (year, month, number) => {
    date(number, Number(month), year);
  });
  // In "at 9 March 3", the first number is the time.
  reader.take(`(?<!at )${day} (?:of )?(${MONTH})(?: (20\\d\\d))?`, (number, month, year) => {
    date(number, monthOf(month), year);
  });
  reader.take(`(${MONTH}) (?:the )?${day}(?: (20\\d\\d))?`, (month, number, year) => {
    date(number, monthOf(month), year);
  });
  reader.refuse(
    '\\d+/\\d+(?:/\\d+)?|\\d+[.-]\\d+[.-]\\d+|on \\d+\\.\\d+',
    'A date in numbers can be read in two ways. Write the name of the month, as in "3 March".',
  );
  reader.take('(?:the )?day after tomorrow|(today)|(tomorrow|tmrw?)', (today, tomorrow) => {
    reader.set({ afterDays: today ? 0 : tomorrow ? 1 : 2 });
  });
}

function takeDays(reader: Reader): void {
  const { found } = reader;
  const day = `(?:on |every )?${WEEKDAY}`;
  reader.refuse(
    `${day} ${CLOCK} (?:and )?${day} ${CLOCK}|${CLOCK} ${day} (?:and )?${CLOCK} ${day}`,
    'That gives each day a time of its own. Make a schedule for each, or name the days first and then the time.',
  );
  const dayOf = (name = '') => WEEKDAYS.indexOf(name.slice(0, 3));
  reader.take(`(${ORDINALS.join('|')}|1st|2nd|3rd|4th|last) (${WEEKDAY})`, (nth = '', name) => {
    reader.set({ nth: nth === 'last' ? 'L' : `#${parseInt(nth) || ORDINALS.indexOf(nth) + 1}` });
    found.weekdays.push(dayOf(name));
  });
  reader.take('(?:(\\d\\d?)(?:st|nd|rd|th)|(first))(?: day)?|last day', (number, first) => {
    reader.set({ dayOfMonth: first ? 1 : number === undefined ? 'L' : Number(number) });
  });
  reader.take(`(?:from )?(${WEEKDAY})(?: ?- ?| to | through | thru )(${WEEKDAY})`, (from, to) => {
    const count = ((dayOf(to) - dayOf(from) + 7) % 7) + 1;
    found.weekdays.push(...Array.from({ length: count }, (_, step) => (dayOf(from) + step) % 7));
    found.repeats = true;
  });
  reader.take('(?:week ?|work ?|working |business )days?|(weekend(s)?)', (weekend, plural) => {
    found.weekdays.push(...(weekend ? [6, 0] : [1, 2, 3, 4, 5]));
    found.repeats ||= !weekend || plural !== undefined;
  });
  reader.take(`(?:(next) |this |(?:this )?coming )?(${WEEKDAY})`, (next, name = '') => {
    found.weekdays.push(dayOf(name));
    found.repeats ||= name.endsWith('days');
    if (next) found.isNext = true;
  });
  reader.take(
    '(?:every|each|once 1|once a|of the) (day|week|month|year)|(dai|week|month|year)ly',
    (noun, stem) => {
      reader.set({ period: (noun ?? stem?.replace('dai', 'day')) as Phrases['period'] });
      found.repeats = true;
    },
  );
}

interface Written {
  digits: string;
  minute: number;
  half: string | undefined;
}

/** A bare hour is on the 24-hour clock, except where people would as likely mean the afternoon. */
function hourOf({ digits, minute, half }: Written, isBesideHalf: boolean): number {
  const hour = Number(digits);
  if (hour > 23 || (half === 'am' && hour > 12) || (half === 'pm' && hour === 0))
    throw unclear(`${digits}${half ?? ''} is no hour of the day.`);
  if (half !== undefined) return (hour % 12) + (half === 'pm' ? 12 : 0);
  if (digits.startsWith('0') || hour > (isBesideHalf ? 11 : 6)) return hour;
  const time = minute === 0 ? hour : `${hour}:${String(minute).padStart(2, '0')}`;
  throw unclear(`${time} could be in the morning or later. Write ${time}am or ${time}pm.`);
}

/** The hours that each part of the day can mean. A night's small hours belong to the next day. */
const HOURS_OF: Record<string, [from: number, to: number]> = {
  morning: [1, 11],
  afternoon: [12, 19],
  evening: [16, 23],
  night: [18, 23],
};

function takeTimes(reader: Reader): void {
  const { found } = reader;
  const written: Written[] = [];
  const parts = new Set<string>();
  reader.refuse(
    '(?:every|each) \\d+(?! [ap]m)',
    'Say what is counted, as in "every 15 minutes", or write "every day at 15:00".',
  );
  reader.refuse(
    '\\d\\d? \\d\\d',
    'Put a colon between the hour and the minutes, or "and" between two times.',
  );
  reader.take(
    '(?:(every|each) |(this) |in the )?(morning|afternoon|evening|(?:to)?night)',
    (every, today, part = '') => {
      parts.add(part.replace('tonight', 'night'));
      if (today ?? part === 'tonight') reader.set({ afterDays: 0 });
      if (every) reader.set({ period: 'day' });
      if (every) found.repeats = true;
    },
  );
  reader.take('(?:12 )?(?:noon|midday|(midnight))', (midnight) => {
    found.times.push({ hour: midnight ? 0 : 12, minute: 0 });
    if (midnight) found.hasMidnight = true;
  });
  reader.take('(\\d\\d?)(?:[:.h](\\d\\d)(?::00)?|h)? ?(am|pm)?(?<! )', (digits = '', minutes = '0', half) => {
    if (Number(minutes) > 59) throw unclear(`${digits}:${minutes} is no time of day.`);
    written.push({ digits, minute: Number(minutes), half });
  });
  reader.take('every|each', () => (found.repeats = true));

  // Of "in umpteen minutes", it is not "in" that is at fault.
  const word = reader.unread.find((one) => one !== 'in') ?? reader.unread[0];
  if (word !== undefined) throw unclear(`The time has ${quoted(word)} in it, which is not understood.`);
  if (parts.size > 1) throw unclear('That names several parts of the day. Write each time with am or pm.');
  const [part] = parts;
  if (part && written.length + found.times.length === 0)
    throw unclear(`Give a time of day for the ${part}, such as "at 8".`);
  const [from, to] = HOURS_OF[part ?? ''] ?? [0, 23];
  const isBesideHalf = written.some((one) => one.half);
  // If it is every night, it does not matter to which day the small hours belong.
  const isNightly = part === 'night' && found.period === 'day' && found.weekdays.length === 0;
  for (const time of written) {
    const isSmallHour = isNightly && Number(time.digits) % 12 < 6 && Number(time.digits) <= 12;
    const implied = part && (part === 'morning' || isSmallHour ? 'am' : 'pm');
    const hour = hourOf({ ...time, half: time.half ?? implied }, isBesideHalf);
    if (isSmallHour ? hour > 5 : hour < from || hour > to)
      throw unclear(
        'That hour and that part of the day do not go together. Name the day, and write am or pm.',
      );
    found.times.push({ hour, minute: time.minute });
  }
}

export function phrasesIn(words: string): Phrases {
  const reader = new Reader(words);
  for (const take of [takeZone, takeSpans, takeDates, takeDays, takeTimes]) take(reader);
  return { ...reader.found, weekdays: [...new Set(reader.found.weekdays)].sort() };
}
