// Finding messages by their words. The chat core keeps each message's words, and this ranks and highlights.
import type { Feature } from '../../feature.ts';
import { search as searchCommand } from './commands.ts';
import { routes } from './routes.ts';
import { tools } from './tools.ts';

export const search = {
  routes: { Messages: routes },
  tools,
  commands: { search: searchCommand },
} satisfies Feature<'search'>;
