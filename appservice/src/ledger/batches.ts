// Long or periodic work, done in many small jobs.
import type { Config } from '../config/schema.ts';
import type { Db } from '../store/database.ts';
import { isOutage } from '../store/pool.ts';
import type { Ledger } from './ledger.ts';
import type { Tx } from './tx.ts';

/** Jobs per turn. Kept small, so that a long piece of work cannot delay agents' writes. */
const AT_ONCE = 10;

/** Does the work for each item in a job of its own. One that fails stops none of the others, and is thrown at the end. */
export async function writeEach<Item>(
  ledger: Ledger,
  items: readonly Item[],
  work: (tx: Tx, item: Item) => Promise<unknown>,
): Promise<void> {
  const turns = Array.from({ length: Math.ceil(items.length / AT_ONCE) }, (_, turn) =>
    items.slice(turn * AT_ONCE, (turn + 1) * AT_ONCE),
  );
  await tryEach(turns, async (some) => {
    const outcomes = await Promise.allSettled(some.map((item) => ledger.write((tx) => work(tx, item))));
    const failed = outcomes.find((outcome) => outcome.status === 'rejected');
    if (failed) throw failed.reason;
  });
}

/** Goes through all the items, and then throws the first error. Only an outage ends it early. */
export async function tryEach<Item>(
  items: Iterable<Item>,
  work: (item: Item) => Promise<unknown>,
): Promise<void> {
  const errors: unknown[] = [];
  for (const item of items) {
    await work(item).catch((error: unknown) => {
      if (isOutage(error)) throw error;
      errors.push(error);
    });
  }
  if (errors.length > 0) throw errors[0];
}

/**
 * Acts on the rows whose time has come. They are found without the ledger's lock, since there are seldom any. Each is
 * then read again under the lock, by passing it to `due` as `one`, since it may have changed meanwhile.
 */
export async function forEachDue<Row>(
  ledger: Ledger,
  due: (db: Db, now: Date, one?: Row) => Promise<Row[]>,
  act: (tx: Tx, row: Row) => Promise<void>,
): Promise<void> {
  await writeEach(ledger, await due(ledger.db, new Date()), async (tx, found) => {
    for (const row of await due(tx.db, tx.now, found)) await act(tx, row);
  });
}

export const everySecond = (): number => 1;
export const everySweep = (config: Config): number => config.retention.sweep_seconds;
export const hoursAgo = (hours: number): Date => new Date(Date.now() - hours * 3_600_000);
