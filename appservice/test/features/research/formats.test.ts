import { expect, test } from '@jest/globals';
import { parse } from 'csv-parse/sync';
import { type Row, written } from '../../../src/features/research/formats.ts';
import { periodOf } from '../../../src/features/research/period.ts';
import type { Format } from '../../../src/features/research/schemas.ts';

const NOW = Date.parse('2025-10-04T12:00:00Z');

test.each([
  ['2025-10-04', '2025-10-04', '2025-10-05'],
  ['2025/1/4', '2025-01-04', '2025-01-05'],
  ['20251004', '2025-10-04', '2025-10-05'],
  ['4th Oct 2025', '2025-10-04', '2025-10-05'],
  [' October 4,  2025', '2025-10-04', '2025-10-05'],
  ['2024-02', '2024-02-01', '2024-03-01'],
  ['Dec 2025', '2025-12-01', '2026-01-01'],
  ['2025', '2025-01-01', '2026-01-01'],
  ['Yesterday', '2025-10-03', '2025-10-04'],
  ['7 days ago', '2025-09-27T12:00Z', '2025-09-27T12:00:00.001Z'],
  ['2h', '2025-10-04T10:00Z', '2025-10-04T10:00:00.001Z'],
  ['2025-10-04 9:30', '2025-10-04T09:30Z', '2025-10-04T09:30:00.001Z'],
  ['2025-10-04T14:30:05.250Z', '2025-10-04T14:30:05.250Z', '2025-10-04T14:30:05.251Z'],
  ['2025-10-04T14:30-05:30', '2025-10-04T20:00Z', '2025-10-04T20:00:00.001Z'],
  ['2025-10-04T14:30:00 02:00', '2025-10-04T12:30Z', '2025-10-04T12:30:00.001Z'],
])('the period of %s is from %s to %s', (text, start, end) => {
  expect(periodOf({ since: text, until: text }, NOW)).toEqual({ start: new Date(start), end: new Date(end) });
});

test.each([
  ['04/10/2025', 'the day or the month first'],
  ['2025-02-30', 'not in the calendar'],
  ['2025-00-10', 'not in the calendar'],
  ['4 Smarch 2025', 'not in the calendar'],
  ['2025-10-04 25:00', 'no clock'],
  ['2025-10-04 10:00+99', 'no time zone'],
  ['3m', 'is no date'],
  ['', 'is no date'],
])('the date "%s" is refused with its cause', (until, cause) => {
  expect(() => periodOf({ until })).toThrow(new RegExp(`^until: .*${cause}`));
});

const piecesOf = (format: Format, ...batches: Row[][]) =>
  Array.fromAsync(written(format, ['time', 'value'], batches));
const row = (value: unknown) => ({ time: new Date(NOW), value });

test('no text is a formula in CSV, and every other value is as it was', async () => {
  const formulas = ['=1+1', '+1', '-1', '@SUM(A1)', '\t=1', '\r=1', ' =1', '\n@x', '＝1'];
  const others = ['a;=1', 'two\r\n"lines", here', '1e5', '', -0.4, -1e-7, true, false, null, ['=a']];
  const text = (await piecesOf('csv', [...formulas, ...others].map(row))).join('');
  expect(parse<Row>(text, { columns: true }).map(({ value }) => value)).toEqual([
    ...formulas.map((formula) => `'${formula}`),
    ...['a;=1', 'two\r\n"lines", here', '1e5', '', '-0.4', '-1e-7', 'true', 'false', '', '["=a"]'],
  ]);
  expect(text).toContain(',-0.4\n');
  expect(text).toContain(',"a;=1"\n');
});

const READERS: [Format, (text: string) => unknown[]][] = [
  ['csv', (text) => parse(text, { columns: true })],
  [
    'jsonl',
    (text) =>
      text
        .split('\n')
        .filter(Boolean)
        .map((line): unknown => JSON.parse(line)),
  ],
];

test.each(READERS)('%s parses only once its last piece has come', async (format, read) => {
  const pieces = await piecesOf(format, [row(1), row(2)], [row(3)], [row(4)]);
  expect(pieces).toHaveLength(4);
  for (const count of [1, 2, 3]) expect(() => read(pieces.slice(0, count).join(''))).toThrow();
  expect(read(pieces.join(''))).toHaveLength(4);
  expect(read((await piecesOf(format)).join(''))).toEqual([]);
});
