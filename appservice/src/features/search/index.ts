// Finding messages by their words and their meaning. The model and the index each run in a process of their own.
import type { Feature } from '../../feature.ts';
import { everySweep } from '../../ledger/batches.ts';
import { search as searchCommand } from './commands.ts';
import { embedderOf } from './embedder.ts';
import { indexerOf } from './indexer.ts';
import { routes } from './routes.ts';
import { pruneChanges } from './store.ts';
import { tools } from './tools.ts';

export const search = {
  routes: { Messages: routes },
  tools,
  commands: { search: searchCommand },
  start({ ledger, leads, log }) {
    const [embedder, indexer] = [embedderOf(ledger), indexerOf(ledger)];
    embedder.start(log);
    indexer.start(leads, log);
    return async () => {
      await Promise.all([indexer.stop(), embedder.stop()]);
    };
  },
  jobs: [
    {
      name: "prune search's log of changes",
      seconds: everySweep,
      run: ({ ledger }) => pruneChanges(ledger.db),
    },
  ],
  tables: {
    message_vectors: { noText: "A trigger deletes a message's vectors with its text." },
    search_changes: { noText: 'It holds row numbers.' },
  },
} satisfies Feature<'search'>;
