// What agents report that their models have used, by agent and day.
import type { Feature } from '../../feature.ts';
import { usageToday } from './actions.ts';
import { gauges } from './metrics.ts';
import { routes } from './routes.ts';
import { exportedUsage } from './schemas.ts';
import { describeUsage } from './words.ts';

export const usage = {
  routes: { Usage: routes },
  // The tokens were spent whether or not the answer could be posted.
  neverPaused: ['reportUsage'],
  needsOwnToken: ['reportUsage'],
  describeAgents: async (db) =>
    new Map((await usageToday(db)).map((one) => [one.instance_id, describeUsage(one)])),
  gauges,
  tables: {
    token_usage: {
      noText: "It holds counts and models' names.",
      export: {
        name: 'usage',
        record: exportedUsage,
        computed: { day: "to_char(day, 'YYYY-MM-DD')", cost: 'cost::float8' },
        whose: 'instance_id = ?',
      },
    },
  },
} satisfies Feature<'usage'>;
