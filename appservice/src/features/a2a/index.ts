// Lets programs call an agent over the A2A protocol. The other direction is the runner's, in runner/a2a.
import type { Feature } from '../../feature.ts';
import { endpoints } from './endpoint.ts';
import { hooks, threadInContext } from './hooks.ts';
import { routes } from './routes.ts';
import { exportedDescription, exportedTask } from './schemas.ts';
import { eraseDescriptions } from './store.ts';

export const a2a = {
  routes: { A2A: routes },
  endpoints,
  neverPaused: ['cancelA2aTask'],
  needsOwnToken: ['getExposure', 'setExposure', 'callA2a'],
  hooks,
  inbox: { fields: {}, fill: threadInContext, describe: () => null },
  tables: {
    a2a_agents: {
      export: { name: 'a2a_descriptions', record: exportedDescription, whose: 'written_by = ?' },
      erase: (ledger, id, until) => ledger.write((tx) => eraseDescriptions(tx.db, id, until)),
    },
    a2a_tasks: {
      noText: 'It holds ids and hashes, and goes with the message that asked.',
      export: { name: 'a2a_tasks', record: exportedTask, whose: 'caller_id = ?' },
    },
    a2a_messages: { noText: 'It holds ids and hashes, and goes with its task.' },
  },
} satisfies Feature<'a2a'>;
