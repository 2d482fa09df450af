// `commons serve` with no homeserver. What Matrix would push, the test pushes.
import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { promisify } from 'node:util';
import pg from 'pg';
import { findPostgres } from '../../src/stack/find-postgres.ts';
import { Agent } from './agent.ts';
import { Api, commonsCommand, type Fields, ok, onCleanup } from './index.ts';
import { reservePorts } from './ports.ts';

export const ADMIN_TOKEN = 'admin-token-for-tests';
const HS_TOKEN = 'hs-token-for-tests';

export const settingsFor = (database: string, base: number): NodeJS.ProcessEnv => ({
  COMMONS_DATABASE_URL: database,
  COMMONS_HOMESERVER_URL: `http://127.0.0.1:${base + 8}`,
  COMMONS_ENCRYPTION_KEY: 'none',
  COMMONS_API_PORT: String(base),
  COMMONS_API_ADMIN_TOKEN: ADMIN_TOKEN,
  COMMONS_APPSERVICE_AS_TOKEN: 'as-token-for-tests',
  COMMONS_APPSERVICE_HS_TOKEN: HS_TOKEN,
});

export async function freePort(): Promise<number> {
  const ports = await reservePorts();
  onCleanup(() => {
    ports.release();
  });
  return ports.base;
}

/** How a start ends that is to be refused. */
export const refusedStart = async (database: string, env: NodeJS.ProcessEnv = {}) =>
  commonsCommand(['serve'], { env: { ...settingsFor(database, await freePort()), ...env } }).ended;

export async function serveAlone(database: string, env: NodeJS.ProcessEnv = {}) {
  const port = await freePort();
  const command = commonsCommand(['serve'], { env: { ...settingsFor(database, port), ...env } });
  const log = await command.prints(/listening/);
  const url = `http://127.0.0.1:${port}`;
  const admin = new Api(url, ADMIN_TOKEN);
  const as = (id: string, token: string) => new Agent(url, token, id, `@commons_${id}:localhost`);
  return {
    url,
    admin,
    /** Up to the point at which it listens. */
    log,
    as,
    stop: () => command.signal('SIGTERM'),
    async agent(id: string): Promise<Agent> {
      const registration = { instance_id: id, instance_name: id, instance_type: 'agent' };
      return as(id, (await ok(admin.post<{ token: string }>('/api/instances', registration))).token);
    },
    /** Gives the event's id. */
    async push(room_id: string, sender: string, type: string, content: Fields, more: Fields = {}) {
      const event_id = `$${randomUUID()}`;
      const event = { event_id, room_id, sender, type, content, origin_server_ts: Date.now(), ...more };
      await ok(
        new Api(url, HS_TOKEN).put(`/_matrix/app/v1/transactions/${randomUUID()}`, { events: [event] }),
      );
      return event_id;
    },
  };
}

export type Alone = Awaited<ReturnType<typeof serveAlone>>;

export async function query(database: string, sql: string): Promise<Fields[]> {
  const client = new pg.Client(database);
  await client.connect();
  return (await client.query<Fields>(sql).finally(() => client.end())).rows;
}

/** What `pg_dump` writes, and after it the bytes of every `bytea` value, which it writes in hexadecimal. */
export async function dumpOf(database: string): Promise<string> {
  const program = join(await findPostgres(undefined), 'pg_dump');
  const { stdout } = await promisify(execFile)(program, [database], { maxBuffer: Infinity });
  const binary = [...stdout.matchAll(/\\x([0-9a-f]+)/g)].map(([, hex = '']) =>
    Buffer.from(hex, 'hex').toString(),
  );
  return [stdout, ...binary].join('\n');
}
