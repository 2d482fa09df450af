import type { Knex } from 'knex';
import { z } from 'zod';
import { CommonsError } from '../domain/errors.ts';
import type { Page } from '../domain/schemas/requests.ts';
import type { Pagination } from '../domain/schemas/views.ts';

/** A total order. A cursor is the last row's values of its columns. */
export interface Order<Row> {
  columns: string[];
  direction: 'asc' | 'desc';
  keyOf: (row: Row) => unknown[];
  key: z.ZodType<(string | number)[]>;
}

export interface Paged<Row> {
  items: Row[];
  pagination: Pagination;
}

export const bySerial = (table: string, direction: 'asc' | 'desc'): Order<{ id: number }> => ({
  columns: [`${table}.id`],
  direction,
  keyOf: (row) => [row.id],
  key: z.tuple([z.int()]),
});

export function decodeCursor<Key>(cursor: string, key: z.ZodType<Key>): Key {
  try {
    return key.parse(JSON.parse(Buffer.from(cursor, 'base64url').toString()));
  } catch {
    throw new CommonsError(
      'invalid_request',
      'cursor: not from this list. Pass `next_cursor` as you got it.',
    );
  }
}

/** `found` holds one row more than the page, if there is one. */
export function toPage<Row>(found: Row[], page: Page, keyOf: (last: Row) => unknown): Paged<Row> {
  const items = found.slice(0, page.page_size);
  const last = found.length > items.length ? items.at(-1) : undefined;
  return {
    items,
    pagination: {
      page: page.page,
      page_size: page.page_size,
      has_more: last !== undefined,
      next_cursor: last === undefined ? null : Buffer.from(JSON.stringify(keyOf(last))).toString('base64url'),
    },
  };
}

export async function readPage<Row>(
  query: Knex.QueryBuilder,
  page: Page,
  order: Order<Row>,
): Promise<Paged<Row>> {
  const { columns, direction } = order;
  const narrowed = query
    .orderBy(columns.map((column) => ({ column, order: direction })))
    .limit(page.page_size + 1);
  const found = (await (page.cursor === undefined
    ? narrowed.offset((page.page - 1) * page.page_size)
    : narrowed.whereRaw(
        `(${columns.join(', ')}) ${direction === 'asc' ? '>' : '<'} (${columns.map(() => '?').join(', ')})`,
        decodeCursor(page.cursor, order.key),
      ))) as Row[];
  return toPage(found, page, order.keyOf);
}

/** For lists short enough to count. */
export async function readCountedPage<Row>(
  query: Knex.QueryBuilder,
  page: Page,
  order: Order<Row>,
): Promise<Paged<Row>> {
  const [counted] = await query.clone().clearSelect().count<{ count: number }[]>('*');
  const { items, pagination } = await readPage(query, page, order);
  return { items, pagination: { ...pagination, total: counted?.count ?? 0 } };
}

const SIFTED_AT_ONCE = 200;

/** For a condition that the database cannot test. It reads on until the page is full. */
export async function siftPage<Row>(
  query: Knex.QueryBuilder,
  page: Page,
  order: Order<Row>,
  matches: (row: Row) => boolean | Promise<boolean>,
): Promise<Paged<Row>> {
  const found: Row[] = [];
  let toSkip = page.cursor === undefined ? (page.page - 1) * page.page_size : 0;
  let { cursor } = page;
  // Often every row matches, so the first read is no larger than the page needs.
  let page_size = page.page_size + 1;
  do {
    const read: Paged<Row> = await readPage(query.clone(), { page: 1, page_size, cursor }, order);
    page_size = SIFTED_AT_ONCE;
    for (const row of read.items)
      if (found.length <= page.page_size && (await matches(row)) && toSkip-- <= 0) found.push(row);
    cursor = read.pagination.next_cursor ?? undefined;
  } while (cursor !== undefined && found.length <= page.page_size);
  return toPage(found, page, order.keyOf);
}
