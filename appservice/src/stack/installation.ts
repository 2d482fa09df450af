import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { z } from 'zod';
import { serverName as serverNameSchema } from '../config/schema.ts';
import { StartError } from '../config/start-error.ts';
import { type Home, readJson } from './home.ts';
import { newSecret, writePrivateFile } from './private-file.ts';
import { assertNotNewer, versionsOf } from './versions.ts';

const installationSchema = z.object({
  server_name: z.string(),
  /** Null until the first start has fixed the prefix. */
  prefix: z.string().nullable(),
  admin_token: z.string(),
  as_token: z.string(),
  hs_token: z.string(),
  database_password: z.string(),
  /** The key is null in a folder from before there was one, until its next start. */
  encryption: z
    .object({ key: z.string().nullable(), other_keys: z.array(z.string()) })
    .default(() => ({ key: null, other_keys: [] })),
  synapse: z.object({
    signing_key: z.string(),
    registration_shared_secret: z.string(),
    macaroon_secret_key: z.string(),
    form_secret: z.string(),
  }),
  // Both passwords are saved before their accounts exist, so a start that is killed between the two can go on.
  synapse_admin: z.object({ password: z.string(), token: z.string().nullable() }),
  first_person: z.object({ password: z.string(), joined: z.boolean() }),
});

/** The names and the secrets that the first start fixes. */
export type Installation = z.output<typeof installationSchema>;

/** The password is short enough to type on a phone. */
export const newPassword = () => randomBytes(12).toString('hex');

export function newInstallation(serverName: string): Installation {
  const seed = randomBytes(32).toString('base64').replace(/=+$/, '');
  return {
    server_name: serverName,
    prefix: null,
    admin_token: newSecret(),
    as_token: newSecret(),
    hs_token: newSecret(),
    database_password: newSecret(),
    encryption: { key: newSecret(), other_keys: [] },
    synapse: {
      signing_key: `ed25519 a_${randomBytes(2).toString('hex')} ${seed}`,
      registration_shared_secret: newSecret(),
      macaroon_secret_key: newSecret(),
      form_secret: newSecret(),
    },
    synapse_admin: { password: newSecret(), token: null },
    first_person: { password: newPassword(), joined: false },
  };
}

/** It refuses a folder that a restore has left unfinished, which would otherwise pass for a new one. */
export function readInstallation(home: Home): Installation | undefined {
  if (existsSync(home.swap))
    throw new StartError(
      `a restore into ${home.root} has not ended; if it was interrupted, \`commons up\` finishes it`,
    );
  const installation = readJson(home.installation, installationSchema);
  if (installation || !existsSync(home.restoring)) return installation;
  throw new StartError(
    `a restore into ${home.root} has not ended; if it was interrupted, run it again, or for a new Commons delete ${home.restoring}`,
  );
}

/**
 * Returns the folder's installation, or a new one. A new one is not saved yet, so a start that fails early
 * fixes no name.
 */
export function openInstallation(home: Home, serverName: string | undefined): Installation {
  const problem = serverNameSchema.optional().safeParse(serverName).error?.issues[0];
  if (problem) throw new StartError(`--server-name ${problem.message}`);

  assertNotNewer(versionsOf(home), home.root);
  const installation = readInstallation(home);
  if (!installation) {
    if (!existsSync(home.postgres)) return newInstallation(serverName ?? 'localhost');
    throw new StartError(
      `${home.installation} is missing, and holds the keys to this folder's data; restore it`,
    );
  }
  if (serverName !== undefined && serverName !== installation.server_name) {
    throw new StartError(
      `${home.root} belongs to the server name ${installation.server_name}, which can never change; ` +
        `leave out --server-name, or give ${serverName} another --home`,
    );
  }
  if (installation.encryption.key === null) {
    installation.encryption.key = newSecret();
    saveInstallation(home, installation);
  }
  return installation;
}

export function saveInstallation(home: Home, installation: Installation): void {
  writePrivateFile(home.installation, `${JSON.stringify(installation, null, 2)}\n`);
}
