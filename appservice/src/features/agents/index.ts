// Running a team of agents: what each is doing, adding one, and the settings of those that are hosted.
import type { Feature } from '../../feature.ts';
import { routes } from './routes.ts';
import { exportedInstructions } from './schemas.ts';
import { deleteSettings, eraseInstructions } from './store.ts';

export const agents = {
  routes: { Agents: routes },
  neverPaused: ['reportSettings'],
  needsOwnToken: ['addAgent', 'getSettings', 'changeSettings', 'reportSettings'],
  hooks: { instanceRemoved: (tx, id) => deleteSettings(tx.db, id) },
  tables: {
    agent_settings: {
      export: { name: 'agent_instructions', record: exportedInstructions, whose: 'written_by = ?' },
      erase: (ledger, id, until) => ledger.write((tx) => eraseInstructions(tx.db, id, until)),
    },
  },
} satisfies Feature<'agents'>;
