// node-postgres and libpq read a URL differently: each has parameters that the other refuses, and they disagree on
// what `sslmode` verifies. So PostgreSQL's programs never see the URL. They are told how the driver has connected.
import { join } from 'node:path';
import { getCACertificates } from 'node:tls';
import type pg from 'pg';
import { z } from 'zod';
import { writePrivateFile } from '../../stack/private-file.ts';

const tlsOptions = z.object({
  rejectUnauthorized: z.boolean().optional(),
  checkServerIdentity: z.unknown().optional(),
  ca: z.string().optional(),
  cert: z.string().optional(),
  key: z.string().optional(),
});

const connected = z.object({
  connectionParameters: z.object({
    options: z.string().optional(),
    ssl: z.union([
      tlsOptions,
      z.unknown().transform((on): z.output<typeof tlsOptions> | null => (on ? {} : null)),
    ]),
  }),
});

function tlsVariables(tls: z.output<typeof tlsOptions>, folder: string): NodeJS.ProcessEnv {
  // A file that is named and missing counts as none, and keeps libpq from reading its own in ~/.postgresql.
  const file = (name: string, text: string | undefined) => {
    if (text !== undefined) writePrivateFile(join(folder, name), text);
    return join(folder, name);
  };
  const verifies = tls.rejectUnauthorized ?? process.env.NODE_TLS_REJECT_UNAUTHORIZED !== '0';
  return {
    PGSSLMODE: !verifies ? 'require' : tls.checkServerIdentity ? 'verify-ca' : 'verify-full',
    PGSSLROOTCERT: file('root.crt', verifies ? (tls.ca ?? getCACertificates().join('\n')) : undefined),
    PGSSLCERT: file('client.crt', tls.cert),
    PGSSLKEY: file('client.key', tls.key),
  };
}

/**
 * The environment in which a program of libpq's connects as this client has, and verifies as much. Certificates and
 * keys are written into `folder`. A command line would not do, because anyone on the machine can read it.
 */
export function libpqEnvironment(client: pg.Client, folder: string): NodeJS.ProcessEnv {
  const { options, ssl } = connected.parse(client).connectionParameters;
  return {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('PG'))),
    PGHOST: client.host,
    PGPORT: String(client.port),
    PGUSER: client.user,
    PGPASSWORD: client.password ?? undefined,
    PGDATABASE: client.database,
    PGOPTIONS: options,
    ...(ssl ? tlsVariables(ssl, folder) : { PGSSLMODE: 'disable' }),
  };
}
