// Flat data for analysis: exports under the reader's access, and views for read-only SQL logins.
import type { Feature } from '../../feature.ts';
import { routes } from './routes.ts';
import { setViewsAside } from './views.ts';

export const research = {
  routes: { Research: routes },
  aroundMigrations: setViewsAside,
} satisfies Feature<'research'>;
