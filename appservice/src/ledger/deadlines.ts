// What happens when time runs out.
import { SYSTEM } from '../domain/ids.ts';
import { setAside } from '../domain/notices.ts';
import type { InboxItem } from '../domain/work.ts';
import { overdueApprovals } from '../store/approvals.ts';
import type { Db } from '../store/database.ts';
import { lapsedItems, updateItem } from '../store/inbox.ts';
import { endedHolds } from '../store/pauses.ts';
import { streamsToTend } from '../store/streams.ts';
import { lapsedSteps, strandedTasks } from '../store/tasks.ts';
import { closeApproval } from './approvals.ts';
import { passOn, tellOfItem } from './inbox.ts';
import type { Ledger } from './ledger.ts';
import { tellOperator } from './operator.ts';
import { lift } from './pauses.ts';
import { ensureInstance } from './people.ts';
import { silentSince, tendStreams } from './streams.ts';
import { cancel, lapseStep } from './tasks.ts';
import type { Tx } from './tx.ts';

/** Frees an item that was not acknowledged, or sets it aside if it keeps coming back. */
export async function returnItem(tx: Tx, item: InboxItem): Promise<void> {
  const set_aside = item.attempts >= tx.config.agents.attempts;
  await updateItem(tx.db, item.id, {
    lease_id: null,
    leased_until: null,
    attempts: item.attempts,
    set_aside,
  });
  await passOn(tx, item);
  if (set_aside)
    await tellOperator(tx, setAside(item, (await ensureInstance(tx, item.instance_id)).instance_name), item);
  else tellOfItem(tx, item);
}

/** Looks first without the ledger's lock, since there is seldom anything to do. */
async function forEachDue<Row>(
  ledger: Ledger,
  due: (db: Db, now: Date) => Promise<Row[]>,
  act: (tx: Tx, row: Row) => Promise<void>,
): Promise<void> {
  if ((await due(ledger.db, new Date())).length === 0) return;
  await ledger.write(async (tx) => {
    for (const row of await due(tx.db, tx.now)) await act(tx, row);
  });
}

export async function enforceDeadlines(ledger: Ledger): Promise<void> {
  await forEachDue(ledger, lapsedItems, returnItem);
  await forEachDue(ledger, strandedTasks, (tx, task) =>
    cancel(tx, task, SYSTEM, 'its channel was archived.'),
  );
  await forEachDue(ledger, lapsedSteps, lapseStep);
  await forEachDue(ledger, endedHolds, lift);
  await forEachDue(ledger, overdueApprovals, (tx, approval) =>
    closeApproval(tx, approval, approval.expires_at <= tx.now ? 'expired' : 'withdrawn', null),
  );
  if ((await streamsToTend(ledger.db, silentSince(ledger))).length > 0) await ledger.write(tendStreams);
}
