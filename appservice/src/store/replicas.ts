import pg from 'pg';
import { only } from './database.ts';
import { backendOf, CONNECT_MS, STALL_MS } from './pool.ts';

const CHANNEL = 'commons';
/** With 1 or 2, the key of an advisory lock: every replica shares the first, and the leader holds the second. */
export const LOCKS = "hashtext('commons replicas')";

/** A replica's own connection. Its locks go with it, and PostgreSQL ends it once it has been idle for `STALL_MS`. */
export class ReplicaSession {
  readonly #client: pg.Client;
  #backend: number | undefined;
  #leads = false;

  /** `hear` gets what the other sessions say. */
  constructor(url: string, hear: (text: string) => void, lost: () => void) {
    this.#client = new pg.Client({ connectionString: url, connectionTimeoutMillis: CONNECT_MS });
    this.#client.on('error', lost).on('end', lost);
    this.#client.on('notification', ({ processId, payload }) => {
      if (processId !== this.#backend && payload) hear(payload);
    });
  }

  async open(): Promise<void> {
    await this.#client.connect();
    this.#backend = await backendOf(this.#client);
    await this.#client.query(
      `SET idle_session_timeout = ${STALL_MS}; SELECT pg_advisory_lock_shared(${LOCKS}, 1); LISTEN ${CHANNEL}`,
    );
  }

  /** Takes the lead if nobody has it, and counts the replicas. */
  async beat(): Promise<{ leads: boolean; replicas: number }> {
    const { rows } = await this.#client.query<{ leads: boolean; replicas: number }>({
      name: 'beat',
      text: `SELECT CASE WHEN $1 THEN true ELSE pg_try_advisory_lock(${LOCKS}, 2) END AS leads, count(*)::int AS replicas
        FROM pg_locks WHERE locktype = 'advisory' AND classid = ${LOCKS}::oid AND objid = 1
          AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`,
      values: [this.#leads],
    });
    this.#leads = only(rows).leads;
    return only(rows);
  }

  /** Each text is under 8,000 bytes. Equal texts of one call arrive once. */
  async say(texts: string[]): Promise<void> {
    await this.#client.query(`SELECT pg_notify('${CHANNEL}', text) FROM unnest($1::text[]) text`, [texts]);
  }

  /** Does not wait for a database that is not answering. */
  close(): void {
    this.#client.connection.stream.destroy();
  }
}
