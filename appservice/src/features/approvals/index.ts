// An agent asks named people for permission, and they answer with one click.
import type { Feature } from '../../feature.ts';
import { everySecond, forEachDue } from '../../ledger/batches.ts';
import { getApproval } from './actions.ts';
import { pendingLines } from './commands.ts';
import { approvalAskedBy, hooks, isQuestion } from './hooks.ts';
import { closeApproval, isUndecided, statusOf } from './ledger.ts';
import { routes } from './routes.ts';
import { approval, approvalFrame, exportedDecision } from './schemas.ts';
import { overdueApprovals } from './store.ts';
import { describeItem, tools } from './tools.ts';

export const approvals = {
  routes: { Oversight: routes },
  tools,
  pending: { title: 'Approvals asked of you', lines: pendingLines },
  hooks,
  jobs: [
    {
      name: 'expire approvals',
      seconds: everySecond,
      run: ({ ledger }) =>
        forEachDue(ledger, overdueApprovals, (tx, one) =>
          closeApproval(tx, one, isUndecided(tx, one) ? 'withdrawn' : 'expired', null),
        ),
    },
  ],
  tables: {
    approvals: {
      noText: 'Its question is a message.',
      export: { name: 'decisions', record: exportedDecision, whose: 'decided_by = ?' },
    },
  },
  frames: [approvalFrame],
  inbox: {
    fields: { approval: approval.nullable() },
    fill: async (call, item) => ({
      approval: item.kind === 'decision' ? await getApproval(call, item.message_id) : null,
    }),
    describe: describeItem,
  },
  isQuestion,
  async decorate(parts, message) {
    const asked = await approvalAskedBy(parts.db, message);
    return asked && { below: [await statusOf(parts, asked)] };
  },
} satisfies Feature<'approvals'>;
