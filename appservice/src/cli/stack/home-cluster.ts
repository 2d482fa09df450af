import { ToolError } from '../../../../bin/launcher/tool-error.js';
import { findPostgres } from './find-postgres.ts';
import type { Home } from './home.ts';
import { clusterVersion } from './postgres.ts';

/** The programs that can run a data folder's cluster: no major version opens another's. */
export function postgresOf(home: Home, signal?: AbortSignal): Promise<string> {
  const major = clusterVersion(home);
  return findPostgres(major, signal).catch((error: unknown) => {
    if (major === undefined || !(error instanceof ToolError)) throw error;
    throw new ToolError(
      `${home.root} was written by PostgreSQL ${major}, and no other version can open it. ${error.message}. ` +
        `To move to a newer one, run \`commons backup\` where ${major} is, and then \`commons restore\``,
    );
  });
}
