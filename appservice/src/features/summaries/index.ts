// Summaries of a channel, a thread or what a member has missed. They quote the messages that matter, and need no model.
import type { Feature } from '../../feature.ts';
import { missed, summary } from './commands.ts';
import { routes } from './routes.ts';
import { tools } from './tools.ts';

export const summaries = {
  routes: { Messages: routes },
  tools,
  commands: { summary, missed },
} satisfies Feature<'summaries'>;
