// Finding messages by their words. The chat core keeps each message's words, and this ranks and highlights.
import type { Feature } from '../../feature.ts';
import { search as searchCommand } from './commands.ts';
import { embedderOf } from './embedder.ts';
import { routes } from './routes.ts';
import { tools } from './tools.ts';

export const search = {
  routes: { Messages: routes },
  tools,
  commands: { search: searchCommand },
  start({ ledger, log }) {
    const embedder = embedderOf(ledger);
    embedder.start(log);
    return () => embedder.stop();
  },
} satisfies Feature<'search'>;
