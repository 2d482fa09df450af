import type { Ledger } from './ledger.ts';
import type { Tx } from './tx.ts';

/** Items per job. Kept small, so that a long piece of work cannot delay agents' writes. */
const BATCH = 10;

/** Does a long piece of work in short jobs, between which every other writer gets its turn. */
export async function writeEach<Item>(
  ledger: Ledger,
  items: readonly Item[],
  work: (tx: Tx, item: Item) => Promise<unknown>,
): Promise<void> {
  for (let start = 0; start < items.length; start += BATCH) {
    await ledger.write(async (tx) => {
      for (const item of items.slice(start, start + BATCH)) await work(tx, item);
    });
  }
}
