// What became of a message: whether it is stored and in Matrix, and how far it has come with each addressee.
import type { Feature } from '../../feature.ts';
import { trace as traceCommand } from './commands.ts';
import { hooks } from './hooks.ts';
import { routes } from './routes.ts';

export const trace = {
  routes: { Messages: routes },
  commands: { trace: traceCommand },
  hooks,
  tables: { trace_records: { noText: 'It holds ids and the names of rules, and goes with its message.' } },
} satisfies Feature<'trace'>;
