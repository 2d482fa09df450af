// Retention, the export of one instance's data, and erasure.
import type { Feature, Features } from '../../feature.ts';
import { everySecond, everySweep } from '../../ledger/batches.ts';
import { closeAccounts, repeatAfterRestore } from './after-restore.ts';
import { carryOutErasures } from './erase-rooms.ts';
import { expireDirectMessages, expireMessages } from './retention.ts';
import { routesFor } from './routes.ts';

/** `others` are the features whose tables it exports and erases too. */
export const privacy = <List extends Features>(others: List) =>
  ({
    routes: { Privacy: routesFor(others) },
    needsOwnToken: ['exportData'],
    hooks: { started: repeatAfterRestore },
    jobs: [
      {
        name: 'close accounts again after a restore',
        seconds: () => 10,
        run: ({ ledger }) => closeAccounts(ledger),
      },
      { name: 'carry out erasures', seconds: everySecond, run: carryOutErasures },
      { name: 'expire messages', seconds: everySweep, run: ({ ledger }) => expireMessages(ledger) },
      {
        name: 'expire direct messages',
        seconds: everySweep,
        run: ({ ledger }) => expireDirectMessages(ledger),
      },
    ],
    tables: {
      erasures: { noText: "It holds someone's former names only until their erasure has finished." },
    },
  }) satisfies Feature<'privacy'>;
