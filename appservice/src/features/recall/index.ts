// Promoted patterns reach later work, and members say how that turned out.
import type { Feature } from '../../feature.ts';
import { patternIndexOf } from '../patterns/relevance.ts';
import { allCandidates } from '../patterns/store.ts';
import { decorate, hooks } from './answers.ts';
import { markCommand, pendingLines } from './commands.ts';
import { describeAdvice, recallFor } from './inbox.ts';
import { routes } from './routes.ts';
import { inboxFields } from './schemas.ts';

export const recall = {
  routes: { Patterns: routes },
  commands: { helped: markCommand('helped'), misled: markCommand('misled') },
  pending: { title: 'Patterns up for review', lines: pendingLines },
  hooks,
  jobs: [
    {
      name: 'prepare the patterns for recall',
      seconds: () => 10,
      run: async ({ ledger }) => patternIndexOf(ledger).prepare(await allCandidates(ledger.db)),
    },
  ],
  inbox: { fields: inboxFields, fill: recallFor, describe: () => null, preface: describeAdvice },
  decorate,
} satisfies Feature<'recall'>;
