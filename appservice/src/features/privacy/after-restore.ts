// `commons restore --replace` notes who has been removed or erased since the backup. The next start does that again.
import { z } from 'zod';
import { isVirtual } from '../../domain/ids.ts';
import { lockOut, removeAgent } from '../../ledger/departure.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import type { Tx } from '../../ledger/tx.ts';
import { accountsOn } from '../../matrix/accounts.ts';
import type { Db } from '../../store/database.ts';
import { getInstance, isRemoved } from '../../store/instances.ts';
import { deleteSetting, getSetting, putSetting } from '../../store/settings.ts';
import { requestErasure } from './erase-mirror.ts';
import { unfinishedErasures } from './store.ts';

export const afterRestore = z.object({
  removed: z.array(z.string()).default([]),
  /** When each erasure was asked for. */
  erased: z.record(z.string(), z.string()).default({}),
  /** People who are locked out again, and whose accounts have yet to be deactivated. */
  closing: z.array(z.string()).default([]),
});

export type AfterRestore = z.output<typeof afterRestore>;

async function waiting(db: Db): Promise<AfterRestore | null> {
  const stored = await getSetting(db, 'after_restore');
  return stored === null ? null : afterRestore.parse(JSON.parse(stored));
}

/** Runs before the service listens, so nobody who was removed gets a request in. */
export async function repeatAfterRestore(tx: Tx): Promise<void> {
  const found = await waiting(tx.db);
  if (!found) return;
  for (const id of Object.keys(found.erased)) {
    const instance = await getInstance(tx.db, id);
    if (instance) await requestErasure(tx, instance);
  }
  for (const id of found.removed) await (isVirtual(id) ? removeAgent : lockOut)(tx, id);
  const closing = [...found.closing, ...found.removed.filter((id) => !isVirtual(id))];
  await putSetting(tx.db, 'after_restore', JSON.stringify({ closing }));
}

/** It waits for the erasures, which reach more while a person is still in their rooms. */
export async function closeAccounts({ db, config }: Ledger): Promise<void> {
  const found = await waiting(db);
  if (!found || (await unfinishedErasures(db)).length > 0) return;
  const accounts = accountsOn(config);
  for (const id of found.closing)
    if ((await isRemoved(db, id)) && (await accounts.stateOf(id)) === 'active') await accounts.close(id);
  await deleteSetting(db, 'after_restore');
}
