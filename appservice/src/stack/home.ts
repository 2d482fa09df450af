import { accessSync, constants, existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { z } from 'zod';
import { StartError } from '../config/start-error.ts';

/** The layout of a data folder. */
export function homeAt(folder: string) {
  const root = resolve(folder);
  return {
    root,
    config: join(root, 'config.yaml'),
    /** The operator may write it. The Commons only reads it. */
    keys: join(root, 'keys.env'),
    connection: join(root, 'connection.json'),
    installation: join(root, 'installation.json'),
    /** It exists while a process holds the folder's lock. */
    owner: join(root, 'owner.json'),
    versions: join(root, 'versions.json'),
    backups: join(root, 'backups'),
    /** A restore prepares the folder's new contents here. */
    restoring: join(root, 'restoring'),
    /** It exists while a restore swaps them in. */
    swap: join(root, 'restoring.json'),
    postgres: join(root, 'postgres'),
    synapse: join(root, 'synapse'),
    synapseConfig: join(root, 'synapse/homeserver.yaml'),
    certificate: join(root, 'synapse/loopback.crt'),
    certificateKey: join(root, 'synapse/loopback.key'),
    proxy: join(root, 'proxy'),
    units: join(root, 'units'),
    /** This folder exists only in the containers' volume. */
    databaseSecret: join(root, 'database-secret'),
    logs: join(root, 'logs'),
    run: join(root, 'run'),
    serviceConfig: join(root, 'run/service.yaml'),
    /** The lists of servers that the running stack has last finished applying. */
    appliedLists: join(root, 'run/server-lists.json'),
    lock: join(root, 'run/lock'),
  };
}

export type Home = ReturnType<typeof homeAt>;

export function makeHome(folder: string): Home {
  const home = homeAt(folder);
  try {
    for (const part of [home.synapse, home.logs, home.run]) mkdirSync(part, { recursive: true, mode: 0o700 });
    accessSync(home.run, constants.W_OK);
  } catch (error) {
    const { code = 'unknown error' } = error as NodeJS.ErrnoException;
    throw new StartError(`cannot use ${home.root} as the data folder (${code}); choose another with --home`);
  }
  return home;
}

/** Reads a JSON file that this program wrote, or gives undefined if there is none. */
export function readJson<Schema extends z.ZodType>(
  file: string,
  schema: Schema,
): z.output<Schema> | undefined {
  try {
    return schema.parse(JSON.parse(readFileSync(file, 'utf8')));
  } catch (error) {
    const { code = 'it is damaged' } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT') return undefined;
    throw new StartError(`cannot read ${file} (${code})`);
  }
}

/** Whether the folder is the volume of docker-compose.yml, which has no supervisor and no lock. */
export const inContainers = (home: Home): boolean => existsSync(home.databaseSecret);
