// Time zones: their names, and their clocks. A reading of a clock is held as the Date that shows it in UTC.
import { CommonsError, quoted } from '../../domain/errors.ts';

export const DAY_MS = 86_400_000;

const REGIONS = ['Africa', 'America', 'Asia', 'Atlantic', 'Australia', 'Europe', 'Indian', 'Pacific'];

function canonical(timeZone: string): string | null {
  try {
    return new Intl.DateTimeFormat('en', { timeZone }).resolvedOptions().timeZone;
  } catch {
    return null;
  }
}

/** Intl calls some zones by an older name, such as Europe/Kiev, and then the name that was given is kept. */
function spelt(name: string): string | null {
  const known = canonical(name);
  if (known === null || known.toLowerCase() === name.toLowerCase()) return known;
  return name.replace(/^us(?=\/)|(?<![a-z])[a-z]/gi, (first) => first.toUpperCase());
}

/** The zone with this name, city or offset from UTC. Abbreviations such as IST mean several zones, so none is taken. */
export function findZone(given: string): string | null {
  const name = given.trim().replace(/\s+/g, '_');
  if (/^(?:utc|gmt|z)$/i.test(name)) return 'UTC';
  const [, sign, hours = '', minutes = '00'] = /^(?:utc|gmt)?_?([+-])(\d\d?)(?::?(\d\d))?$/i.exec(name) ?? [];
  if (sign) return Number(hours) > 14 ? null : canonical(`${sign}${hours.padStart(2, '0')}:${minutes}`);
  if (name.includes('/')) return spelt(name);
  // Australia has zones called North and ACT, which are no cities.
  if (/^(?:north|south|west|act|nsw|lhi|victoria)$/i.test(name)) return null;
  const cities = REGIONS.flatMap((region) => spelt(`${region}/${name}`) ?? []);
  return new Set(cities.map(canonical)).size === 1 ? (cities[0] ?? null) : null;
}

export function zoneCalled(given: string, field = ''): string {
  const zone = findZone(given);
  if (zone !== null) return zone;
  throw new CommonsError(
    'invalid_request',
    `${field}${quoted(given)} names no one time zone. Write one such as Europe/Berlin, America/New_York or UTC.`,
  );
}

/** What the clocks of a zone show at a moment. */
export function clockIn(timeZone: string, moment: Date): Date {
  const text = new Intl.DateTimeFormat('en', { timeZone, timeZoneName: 'longOffset' }).format(moment);
  const [, sign = '+', hours = 0, minutes = 0] = /GMT([+-])(\d\d):(\d\d)/.exec(text) ?? [];
  return new Date(moment.getTime() + Number(`${sign}1`) * (Number(hours) * 60 + Number(minutes)) * 60_000);
}

/** The moment at which a zone's clocks show a reading. One that they skip or show twice is refused. */
export function momentOf(zone: string, reading: Date): Date {
  const shown = reading.getTime();
  const candidates = [shown - DAY_MS, shown + DAY_MS].map(
    (near) => shown - (clockIn(zone, new Date(near)).getTime() - near),
  );
  const [moment, other] = [...new Set(candidates)].filter(
    (one) => clockIn(zone, new Date(one)).getTime() === shown,
  );
  if (moment !== undefined && other === undefined) return new Date(moment);
  throw new CommonsError(
    'invalid_request',
    `The clocks in ${zone} change on that day, and ${moment === undefined ? 'skip that time' : 'show that time twice'}. Choose another time, or give it in UTC.`,
  );
}

/** Such as "Mon 4 Jan 2027 at 09:00 (Europe/Berlin)". */
export function shownIn(zone: string, moment: Date): string {
  const [weekday = '', day, month = '', year = '', time = ''] = clockIn(zone, moment)
    .toUTCString()
    .split(/,? /);
  return `${weekday} ${Number(day)} ${month} ${year} at ${time.slice(0, 5)} (${zone.replace(/^[+-]/, 'UTC$&')})`;
}
