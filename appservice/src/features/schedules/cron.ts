// Cron expressions. Their libraries are loaded when a schedule first needs them.
import { CommonsError, quoted } from '../../domain/errors.ts';

/** Gives the first run after a moment, or null if there is none. */
export type NextRun = (after: Date) => Date | null;

/**
 * As in Vixie cron, a time of day that the clocks skip runs when they have changed, and one that they show twice runs
 * the first time. An expression with `*` or a step in its time goes by the time that passes.
 */
export async function runsOf(cron: string, timezone: string): Promise<NextRun> {
  const { Cron } = await import('croner');
  const rule = new Cron(cron, { timezone, mode: '5-part', fixedTimeRule: 'no-wildcard' });
  return (after) => rule.nextRun(after);
}

/** Such as "at 09:00, Monday through Friday". */
export async function inWords(cron: string): Promise<string> {
  const { default: cronstrue } = await import('cronstrue');
  const words = cronstrue.toString(cron, { use24HourTimeFormat: true }).replace(', only on', ', on');
  const isDaily = /^At [\d:, and]+$/.test(words) && words.includes(':');
  return `${isDaily ? 'every day ' : ''}${words.charAt(0).toLowerCase()}${words.slice(1)}`;
}

const refusal = (cron: string, why: string) =>
  new CommonsError('invalid_request', `cron: ${quoted(cron)} ${why}.`);

/** Refuses an expression that cannot be read, or that never comes round. */
export async function firstRun(cron: string, timezone: string, now: Date): Promise<Date> {
  if (!/^(?:@\w+|[^\s:]+(?: [^\s:]+){4})$/.test(cron))
    throw refusal(cron, 'must have five fields: minute, hour, day of the month, month and day of the week');
  let first: Date | null;
  try {
    first = (await runsOf(cron, timezone))(now);
    await inWords(cron);
  } catch (error) {
    throw refusal(
      cron,
      `cannot be read: ${String(error).replace(/^(?:\w*Error: |CronPattern: )+|\.$/g, '')}`,
    );
  }
  if (first === null) throw refusal(cron, 'names no day that will come');
  return first;
}
