// Connections to PostgreSQL, and telling when the database is away.
import pg from 'pg';
import { isDiskFull, StartError, unusableDatabase } from '../config/start-error.ts';
import { MissingKey } from './keyring.ts';

export const CONNECT_MS = 5_000;
/** A replica that is silent for so long loses the ledger's lock and the lead, so that it cannot hold up the rest. */
export const STALL_MS = 4_000;
const IDLE_TRANSACTION_MS = 30_000;
/** How long a statement waits for a connection of a pool that is full. */
const QUEUE_MS = 10_000;
const POOL_SIZE = 5;

/** The SQLSTATE classes that are about the server or the session, and not about one statement. */
const OUTAGE_CODES = /^(08|25(?!P02)|28|3D|40|53|55|57|58)/;

/** The driver gives no code for a lost connection, so such errors are noted where they leave it. */
const outages = new WeakSet<Error>();

let diskFullAt = -Infinity;

/** When PostgreSQL last told this process that it has no space, by `performance.now()`. */
export const lastDiskFull = (): number => diskFullAt;

export function noteOutage(error: unknown): unknown {
  if (isDiskFull(error)) diskFullAt = performance.now();
  if (error instanceof Error) outages.add(error);
  return error;
}

/** A full disk is noted too. Of a statement's errors, only a broken connection is a plain `Error`. A value that cannot be sent is a `TypeError`. */
export const noteIfDisconnected = (error: unknown): unknown =>
  error instanceof Error && (error.constructor === Error || isDiskFull(error)) ? noteOutage(error) : error;

/** Whether an error is the database being away or overloaded, so that the same work may succeed later. */
export function isOutage(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  if (outages.has(error) || error instanceof MissingKey) return true;
  return error instanceof pg.DatabaseError && OUTAGE_CODES.test(error.code ?? '');
}

/** The pool has one time limit for both its queue and connecting. This gives connecting a shorter one. */
class Client extends pg.Client {
  constructor(config?: pg.ClientConfig) {
    super({ ...config, connectionTimeoutMillis: CONNECT_MS });
  }
}

/** The id of the server's process. A pooler makes up the one that it announces at the start of a connection. */
export async function backendOf(client: pg.Client): Promise<number | undefined> {
  return (await client.query<{ pid: number }>('SELECT pg_backend_pid() AS pid')).rows[0]?.pid;
}

/**
 * Locks, notifications and prepared statements belong to a session, so a pooler must not share sessions out. One that
 * does either moves a connection to another session, or gives the same session to two connections.
 */
export async function sharesSessions(url: string): Promise<boolean> {
  const [one, other] = [new Client({ connectionString: url }), new Client({ connectionString: url })];
  try {
    await Promise.all([one, other].map((client) => client.on('error', () => undefined).connect()));
    const first = await backendOf(one);
    return (await backendOf(one)) !== first || (await backendOf(other)) === first;
  } finally {
    await Promise.all([one.end(), other.end()]);
  }
}

/** Call it before anything is set or locked in a session, where a pooler would leave it for its other clients. */
export async function refuseSharedSessions(url: string): Promise<void> {
  if (!(await sharesSessions(url).catch(unusableDatabase))) return;
  throw new StartError(
    'database.url leads to a pooler in transaction mode, and the Commons needs whole sessions; ' +
      'set its pool_mode to session, or connect to PostgreSQL itself',
  );
}

export class Pool extends pg.Pool {
  readonly #open = new Set<pg.PoolClient>();

  /** `settings` are the `SET` statements that each new connection runs. */
  constructor(url: string, settings: string) {
    const types = new pg.TypeOverrides();
    types.setTypeParser(pg.types.builtins.INT8, Number);
    super({
      connectionString: url,
      Client,
      types,
      max: POOL_SIZE,
      idleTimeoutMillis: 30_000,
      connectionTimeoutMillis: QUEUE_MS,
      // A statement may be sent before the one ahead of it is answered.
      pipeline: true,
      verify: (client, done) => {
        // PgBouncer refuses a connection that names this setting among its start-up parameters.
        client.query(`SET idle_in_transaction_session_timeout = ${IDLE_TRANSACTION_MS}; ${settings}`, done);
      },
    });
    // Whoever uses a connection learns of its loss from their statement. An idle one is simply replaced.
    this.on('error', () => undefined);
    this.on('connect', (client) => {
      this.#open.add(client.on('error', () => undefined).once('end', () => this.#open.delete(client)));
    });
  }

  override connect(): Promise<pg.PoolClient> {
    return super.connect().catch((error: unknown) => {
      throw noteOutage(error);
    });
  }

  /** Fails every statement that is under way. The pool makes new connections. */
  cut(): void {
    for (const client of this.#open) client.connection.stream.destroy();
  }
}
