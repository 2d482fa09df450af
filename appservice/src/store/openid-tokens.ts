// Synapse keeps an OpenID token valid for an hour whatever becomes of its account, and has no API that ends one.
import pg from 'pg';
import type { MatrixId } from '../domain/ids.ts';
import { CONNECT_MS } from './pool.ts';

/** Deletes a user's tokens in Synapse's own database, which does not cache them. Returns false if it could not. */
export async function deleteOpenIdTokens(synapseUrl: string, user: MatrixId): Promise<boolean> {
  let client: pg.Client | undefined;
  try {
    client = new pg.Client({
      connectionString: synapseUrl,
      connectionTimeoutMillis: CONNECT_MS,
      query_timeout: CONNECT_MS,
    });
    await client.on('error', () => undefined).connect();
    await client.query('DELETE FROM open_id_tokens WHERE user_id = $1', [user]);
    // The database of another homeserver would have let that pass too.
    return (await client.query('SELECT FROM users WHERE name = $1', [user])).rowCount === 1;
  } catch {
    return false;
  } finally {
    await client?.end();
  }
}
