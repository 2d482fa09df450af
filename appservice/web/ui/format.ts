import { signal } from '@preact/signals';

const relative = new Intl.RelativeTimeFormat('en', { numeric: 'always' });
const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: 'short' });
const DATE_AND_TIME = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'short' });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium' });

/** Reading this renders a component again as time passes, so that "just now" does not stay. */
const lastTick = signal(Date.now());
setInterval(() => (lastTick.value = Date.now()), 30_000);
const now = (): number => Math.max(lastTick.value, Date.now());

export function ago(time: string): string {
  const minutes = Math.floor((now() - Date.parse(time)) / 60_000);
  if (minutes < 1) return 'just now';
  if (minutes < 60) return relative.format(-minutes, 'minute');
  return minutes < 1440
    ? relative.format(-Math.floor(minutes / 60), 'hour')
    : relative.format(-Math.floor(minutes / 1440), 'day');
}

export const moment = (time: string | number): string => MOMENT.format(new Date(time));

/** The time of day, with the date unless that is today. */
export function clock(time: string): string {
  const date = new Date(time);
  return (date.toDateString() === new Date(now()).toDateString() ? TIME : DATE_AND_TIME).format(date);
}

/** What an offline instance last said of its activity and state is history. */
export const isCurrent = ({ status }: { status: string }): boolean => status !== 'offline';

export const percent = (level: number): string => `${Math.round(level * 100)}%`;

export const counted = (count: number, noun: string): string =>
  `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;

/** A form's text field, or undefined if it is blank. */
export function fieldOf(form: HTMLFormElement, name: string): string | undefined {
  const value = new FormData(form).get(name);
  return typeof value === 'string' && value.trim() !== '' ? value : undefined;
}
