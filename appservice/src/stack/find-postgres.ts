import { spawnSync } from 'node:child_process';
import { existsSync, globSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { installFromCondaForge, isInstalled } from '../../../bin/launcher/install.js';
import { onPath, toolCache } from '../../../bin/launcher/paths.js';
import { StartError } from '../config/start-error.ts';

const OLDEST = 14;
const FETCHED = 17;

/** Where Debian, Fedora and Homebrew keep servers that are not on the PATH. */
const USUAL_PLACES = [
  '/usr/lib/postgresql/*/bin',
  '/usr/pgsql-*/bin',
  '/{opt/homebrew,usr/local}/opt/postgresql@*/bin',
];

/** PostgreSQL refuses to run as root, so for root it runs as `nobody`. */
export const postgresUser = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : undefined;

/** The folder of PostgreSQL's programs. Existing data needs the major version that wrote it. */
export async function findPostgres(major: number | undefined, signal?: AbortSignal): Promise<string> {
  if (postgresUser && process.platform !== 'linux') {
    throw new StartError('PostgreSQL can be started by root only on Linux; run this as an ordinary user');
  }
  const suits = (bin: string) => {
    const found = majorVersionIn(bin);
    return major === undefined ? found >= OLDEST : found === major;
  };
  const found = [
    ...onPath('postgres').map((file) => dirname(realpathSync(file))),
    ...globSync(USUAL_PLACES).sort().reverse(),
  ].find(suits);
  if (found) return found;

  const version = major ?? FETCHED;
  // `nobody` cannot enter root's own cache.
  const cache = postgresUser ? '/var/cache/consciousness-commons' : toolCache();
  const folder = join(cache, `postgresql-${version}`);
  if (!isInstalled(folder)) {
    const umask = process.umask(0o022);
    await installFromCondaForge(folder, {
      title: `PostgreSQL ${version}`,
      spec: `postgresql=${version}`,
      byHand:
        process.platform === 'darwin'
          ? `brew install postgresql@${version}`
          : `sudo apt install postgresql${major === undefined ? '' : `-${major}`}`,
      signal,
    }).finally(() => process.umask(umask));
  }
  return join(folder, 'bin');
}

/** Returns NaN if the folder has no server that PostgreSQL's user can run. */
export function majorVersionIn(bin: string): number {
  if (!existsSync(join(bin, 'initdb'))) return NaN;
  const { stdout } = spawnSync(join(bin, 'postgres'), ['--version'], { ...postgresUser, cwd: '/' });
  return Number(/\(PostgreSQL\) (\d+)/.exec(String(stdout))?.[1]);
}
