import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { gunzipSync, gzipSync } from 'node:zlib';
import { beforeAll, expect, test } from '@jest/globals';
import { ExportFile, writeExport } from '../../../src/operations/moving/file.ts';
import { scratchFolder } from '../../support/index.ts';

const RECORDS = Array.from({ length: 300 }, (_, index) => ({
  type: 'left_behind',
  what: `é\u2028\n${'x'.repeat(index)}`,
}));
let file: string;
let packed: Buffer;

beforeAll(async () => {
  file = join(scratchFolder(), 'export');
  await writeExport(file, 'old.example', Readable.from(RECORDS));
  packed = readFileSync(file);
});

const read = (path: string) => Array.fromAsync(new ExportFile(path).records());
const edited = (change: (text: string) => string) => gzipSync(change(gunzipSync(packed).toString()));

test('what is written is read back', async () => {
  expect(await read(file)).toEqual(RECORDS);
});

test('a file that has been unpacked is read too', async () => {
  writeFileSync(`${file}.jsonl`, gunzipSync(packed));
  expect(await read(`${file}.jsonl`)).toEqual(RECORDS);
});

test.each<[string, () => Buffer, RegExp]>([
  ['unpacked and cut short', () => gunzipSync(packed).subarray(0, -200), /damaged: it is cut short/],
  ['empty', () => Buffer.alloc(0), /not a file that `commons export` wrote/],
  ['not gzipped', () => Buffer.from('{"hello":1}\n'), /not a file that/],
  ['another gzipped file', () => gzipSync('hello\n'), /not a file that/],
  [
    'newer',
    () => edited((text) => text.replace('"version":1,"server_name"', '"version":2,"host"')),
    /version 2 .* upgrade/,
  ],
  ['cut short', () => packed.subarray(0, -20), /damaged: it is cut short/],
  ['without its end', () => edited((text) => text.replace(/.*"end".*\n/, '')), /cut short/],
  [
    'with a flipped bit',
    () => Buffer.from(packed.map((byte, at) => (at === packed.length - 6 ? byte ^ 1 : byte))),
    /does not unpack/,
  ],
  ['edited', () => edited((text) => text.replace('xxx', 'xyx')), /checksum/],
  ['with a wrong field', () => edited((text) => text.replace('"what"', '"that"')), /line 2 has a wrong what/],
  ['with more after its end', () => Buffer.concat([packed, packed]), /goes on after its end/],
  ['with an endless line', () => gzipSync(Buffer.alloc(20_000_000, 'x')), /a line is longer/],
])('a file that is %s is refused with the cause', async (_, bytes, cause) => {
  writeFileSync(`${file}.bad`, bytes());
  await expect(read(`${file}.bad`)).rejects.toThrow(cause);
});

test('a file that is missing, or cannot be written, is named', async () => {
  await expect(read(`${file}.none`)).rejects.toThrow(/cannot read .*ENOENT/);
  await expect(writeExport(join(`${file}.none`, 'x'), 'old', Readable.from([]))).rejects.toThrow(
    /cannot write .*ENOENT/,
  );
});
