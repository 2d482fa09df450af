// Which keys the database's private rows are under, and bringing them all under the current one.
import type { Logger } from 'pino';
import { StartError } from '../config/start-error.ts';
import { type Db, rows, transaction } from './database.ts';
import { KEY_ID_BYTES } from './keyring.ts';
import { sealBy, type Sealing } from './sealing.ts';
import { getSetting, putSetting } from './settings.ts';

const BATCH = 100;
const PLAIN = '';

/** As each table's `sealed` index has it. */
const KEY_ID = `coalesce(encode(substring(sealed FOR ${KEY_ID_BYTES}), 'hex'), '${PLAIN}')`;

export interface KeyUse {
  /** Null for the rows that are not encrypted. */
  key_id: string | null;
  records: number;
}

export function keysInUse(db: Db): Promise<KeyUse[]> {
  const each = Object.entries(db.shared.sealings).map(
    ([table, { where }]) => `SELECT ${KEY_ID} AS id FROM ${table} WHERE ${where}`,
  );
  return rows(
    db,
    `SELECT nullif(id, '${PLAIN}') AS key_id, count(*) AS records
     FROM (${each.join(' UNION ALL ')}) private GROUP BY id ORDER BY id`,
  );
}

/** Refuses a process that could not read what is there. */
export async function assertReadable(db: Db): Promise<void> {
  const { ids } = db.keyring;
  const lacking = (await keysInUse(db)).find(({ key_id }) => key_id !== null && !ids.includes(key_id));
  if (lacking) {
    const held = `the database holds ${lacking.records} records encrypted with the key ${String(lacking.key_id)}`;
    throw new StartError(
      ids.length === 0
        ? `${held}, and encryption.key is not set; set it to that key`
        : `${held}, and the config has only ${ids.join(', ')}; put that key in encryption.key or encryption.other_keys`,
    );
  }
}

/** Deletes the rows that are under a key which this process lacks. */
export async function discardUnreadable(db: Db, table: string): Promise<void> {
  await rows(db, `DELETE FROM ${table} WHERE ${KEY_ID} <> ALL (?)`, [[PLAIN, ...db.keyring.ids]]);
}

/** If this process can read what is there, its key becomes the one to re-encrypt with. */
export async function adoptKey(db: Db, log: Pick<Logger, 'warn'>): Promise<void> {
  await assertReadable(db);
  const { currentId } = db.keyring;
  if (currentId !== null) await putSetting(db, 'key_id', currentId);
  else
    log.warn(
      'direct messages are stored unencrypted, and so are the rooms that people encrypt; set encryption.key, which `openssl rand -hex 32` makes',
    );
}

/** It waits for no row, so it cannot deadlock with the ledger. What it skips is left for the next round. */
function resealSome(db: Db, table: string, sealing: Sealing, stale: string[]): Promise<number> {
  const { where, identity, columns } = sealing;
  return transaction(db, async (trx) => {
    const found = await rows<{ place: string[] }>(
      trx,
      `SELECT ARRAY[${identity.map((column) => `${column}::text`).join()}] AS place, ${columns.join()}, sealed
       FROM ${table} WHERE ${where} AND ${KEY_ID} = ANY (?) LIMIT ? FOR UPDATE SKIP LOCKED`,
      [stale, BATCH],
    );
    for (const { place, ...plain } of found) {
      await trx
        .table(table)
        .where(Object.fromEntries(identity.map((column, index) => [column, place[index]])))
        .update(sealBy(trx, sealing, plain));
    }
    return found.length;
  });
}

/**
 * Encrypts what is plain or under another key. While replicas disagree on the key, only those that
 * have the key of the latest start do so, or they would undo each other's work.
 */
export async function reseal(db: Db): Promise<void> {
  const { ids, currentId } = db.keyring;
  if (currentId === null) return;
  const stale = [PLAIN, ...ids.filter((id) => id !== currentId)];
  for (const [table, sealing] of Object.entries(db.shared.sealings)) {
    do if ((await getSetting(db, 'key_id')) !== currentId) return;
    while ((await resealSome(db, table, sealing, stale)) === BATCH);
  }
}
