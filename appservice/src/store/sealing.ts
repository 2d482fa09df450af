// Encryption at rest. A private row keeps its text in the column `sealed`, and blanks in the text's own columns.
// A query that selects `sealed` gets the text back in those of them that it selects, and no `sealed`.
import type { Operation } from '../domain/outbox.ts';
import type { Keyring } from './keyring.ts';

type Row = Record<string, unknown>;

export interface Sealing {
  /** The rows that are private. The table's `sealed` index has the same condition. */
  where: string;
  /** The columns that tell one row from another. */
  identity: string[];
  columns: string[];
  /** What stands in those columns instead. */
  blanks: (row: Row, keyring: Keyring) => Row;
}

export const SEALINGS = {
  channel_messages: {
    where: 'search IS NULL AND deleted_at IS NULL',
    identity: ['id'],
    columns: ['content', 'metadata', 'attachment'],
    blanks: () => ({ content: '', metadata: {}, attachment: null }),
  },
  // The rest are sealed in any channel: none is searched, and an edit can arrive before its message.
  message_revisions: {
    where: 'true',
    identity: ['id'],
    columns: ['content', 'metadata'],
    blanks: () => ({ content: '', metadata: null }),
  },
  message_files: { where: 'true', identity: ['id'], columns: ['mxc'], blanks: () => ({ mxc: '' }) },
  agent_failures: {
    where: 'reason IS NOT NULL',
    identity: ['instance_id'],
    columns: ['reason'],
    blanks: () => ({ reason: '' }),
  },
  parked_facts: { where: 'true', identity: ['id'], columns: ['fact'], blanks: () => ({ fact: {} }) },
  devices: { where: 'true', identity: ['instance_id'], columns: ['store'], blanks: () => ({ store: '' }) },
  room_keys: { where: 'true', identity: ['id'], columns: ['session'], blanks: () => ({ session: '' }) },
  outbox: {
    where: "errand ->> 'op' = 'aside'",
    identity: ['id'],
    columns: ['errand'],
    blanks: ({ errand }) => ({ errand: { ...(errand as Operation), text: '' } }),
  },
  // Both can be plain hashes of a request, which would confirm a guess at its text.
  idempotency_keys: {
    where: 'true',
    identity: ['instance_id', 'key'],
    columns: ['key', 'request_hash'],
    blanks: ({ key }, keyring) => ({ key: keyring.digest(key as string), request_hash: '' }),
  },
} satisfies Record<string, Sealing>;

export type SealedTable = keyof typeof SEALINGS;

/** A private row as it is to be written. It must have all of the table's sealed columns. */
export const seal = <Plain extends object>(db: { keyring: Keyring }, table: SealedTable, plain: Plain) =>
  sealBy(db, SEALINGS[table], plain);

/** The same for a feature's table, whose sealing the feature declares. */
export function sealBy<Plain extends object>(
  { keyring }: { keyring: Keyring },
  { columns, blanks }: Sealing,
  plain: Plain,
): Plain & { sealed: Buffer | null } {
  const row = plain as Row;
  const sealed = keyring.seal(Object.fromEntries(columns.map((column) => [column, row[column]])));
  return { ...plain, ...(sealed ? blanks(row, keyring) : {}), sealed };
}

function unseal(keyring: Keyring, found: unknown): unknown {
  if (typeof found !== 'object' || found === null || !('sealed' in found)) return found;
  const { sealed, ...row } = found as Row & { sealed: Buffer | null };
  for (const [column, value] of Object.entries(sealed ? keyring.open(sealed) : {})) {
    if (column in row) row[column] = value;
  }
  return row;
}

/** Opens the rows of a query's result, which is a list, one row, or the driver's own result. */
export function unsealResult(keyring: Keyring, result: unknown): unknown {
  const open = (row: unknown) => unseal(keyring, row);
  if (Array.isArray(result)) return result.map(open);
  const raw = result as { rows?: unknown } | null | undefined;
  return raw && Array.isArray(raw.rows) ? Object.assign(raw, { rows: raw.rows.map(open) }) : open(result);
}
