import { execFileSync } from 'node:child_process';
import type { SearchAnswer } from '../../src/features/search/schemas.ts';
import { type Api, ok } from './api.ts';
import { processOf } from './replica.ts';
import { until } from './until.ts';

export const byMeaning = (reader: Api, q: string, more: Record<string, string> = {}) =>
  ok(
    reader.get<SearchAnswer>(
      `/api/search/messages?${String(new URLSearchParams({ q, match: 'meaning', ...more }))}`,
    ),
  );

/** Waits until the model runs, and has embedded all that a reader can read. */
export async function indexedFor(reader: Api): Promise<void> {
  let answer: SearchAnswer | undefined;
  const isDone = async () => {
    answer = await byMeaning(reader, 'anything');
    return answer.match === 'meaning' && answer.unindexed === 0;
  };
  await until('every message to be embedded', isDone, { timeoutMs: 120_000, seen: () => answer });
}

/** The id of one of the two processes that a service runs for search. */
export function searchProcess(replica: { folder: string }, part: 'index' | 'model'): number {
  const parent = String(processOf(replica, 'service'));
  const found = execFileSync('ps', ['-A', '-ww', '-o', 'pid=,ppid=,args='], { encoding: 'utf8' })
    .split('\n')
    .map((line) => line.trim().split(/\s+/))
    .find(([, ppid, ...args]) => ppid === parent && args.join(' ').includes(`${part}-process`));
  if (!found) throw new Error(`The service runs no ${part} process.`);
  return Number(found[0]);
}
