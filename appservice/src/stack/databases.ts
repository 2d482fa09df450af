import pg from 'pg';
import type { Address } from './addresses.ts';

export const DATABASE_USER = 'commons';

export interface DatabaseServer extends Address {
  password: string;
}

export const databaseUrl = ({ host, port, password }: DatabaseServer, database: string) =>
  `postgres://${DATABASE_USER}:${password}@${host}:${port}/${database}`;

/** Runs one statement on the server of this URL, outside any database of ours. */
export async function administer(url: string, sql: string, values?: unknown[]): Promise<pg.QueryResult> {
  const connectionString = new URL('/postgres', url).href;
  const client = new pg.Client({ connectionString, ssl: false, connectionTimeoutMillis: 60_000 });
  // The query's own rejection reports a lost connection.
  client.on('error', () => undefined);
  await client.connect();
  try {
    return await client.query(sql, values);
  } finally {
    await client.end();
  }
}

const databaseName = (url: string) => new URL(url).pathname.slice(1);

async function ensureDatabase(url: string, characterLocale: string): Promise<void> {
  const name = databaseName(url);
  const { rowCount } = await administer(url, 'SELECT FROM pg_database WHERE datname = $1', [name]);
  if (rowCount) return;
  await administer(
    url,
    `CREATE DATABASE ${pg.escapeIdentifier(name)} TEMPLATE template0 ENCODING 'UTF8'
     LC_COLLATE 'C' LC_CTYPE ${pg.escapeLiteral(characterLocale)}`,
  );
}

/** Synapse refuses any locale but C. */
export const ensureSynapseDatabase = (url: string) => ensureDatabase(url, 'C');

/** Under C, `lower()` and text search would know only ASCII letters. */
export const ensureCommonsDatabase = (url: string) =>
  ensureDatabase(url, process.platform === 'darwin' ? 'en_US.UTF-8' : 'C.UTF-8');
