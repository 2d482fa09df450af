// Writes rows as CSV or JSON Lines.
import { stringify } from 'csv-stringify/sync';
import type { Format } from './schemas.ts';

export type Row = Record<string, unknown>;

/** The library escapes a formula at the very start of a text. Some spreadsheets trim a cell first. */
const PADDED_FORMULA = /^\s+[=+\-@＝＋－＠]/;

const csv = (rows: Row[], columns: string[]): string =>
  stringify(
    rows.map((row) => columns.map((name) => row[name])),
    {
      escape_formulas: true,
      // Where a spreadsheet splits at semicolons, one in an unquoted text would start a cell.
      quoted_match: /^(?!(-?\d[\d.e+-]*|true|false)$)./s,
      cast: {
        string: (text) => (PADDED_FORMULA.test(text) ? `'${text}` : text),
        date: (date) => date.toISOString(),
        boolean: String,
      },
    },
  );

const jsonLines = (rows: Row[], columns: string[]): string =>
  rows
    .map((row) => `${JSON.stringify(Object.fromEntries(columns.map((name) => [name, row[name] ?? null])))}\n`)
    .join('');

/**
 * No batch is empty. Each piece but the last ends one character into the next row, with an open quotation mark or
 * brace. So if the pieces stop coming, what has been saved does not parse.
 */
export async function* written(
  format: Format,
  columns: string[],
  batches: AsyncIterable<Row[]> | Iterable<Row[]>,
): AsyncGenerator<string> {
  let held = format === 'csv' ? stringify([columns]) : '';
  for await (const rows of batches) {
    const text = (format === 'csv' ? csv : jsonLines)(rows, columns);
    yield held + text.slice(0, 1);
    held = text.slice(1);
  }
  yield held;
}
