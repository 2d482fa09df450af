import { expect, test } from '@jest/globals';
import { withoutReport } from '../../client/advice.ts';
import type { InboxItem, Work } from '../../client/index.ts';
import { PATTERNS, REPORTS } from './reports.ts';

const item = { patterns: PATTERNS } as InboxItem;

async function* inPieces(text: string, size: number): AsyncGenerator<string> {
  for (let at = 0; at < text.length; at += size) yield await Promise.resolve(text.slice(at, at + size));
}

async function answered(reply: string | AsyncIterable<string>, to = item) {
  let used: unknown = [];
  const work = { annotate: (metadata) => (used = metadata.patterns_used) && undefined } as Work;
  const left = withoutReport(to, work, reply) ?? '';
  const pieces = typeof left === 'string' ? [left] : await Array.fromAsync(left);
  return { text: pieces.join(''), used };
}

test.each(REPORTS)('the report in %j is read the same, whole or in pieces', async (reply, text, used) => {
  for (const form of [reply, inPieces(reply, 1), inPieces(reply, 7)])
    expect(await answered(form)).toEqual({ text: text ?? reply, used });
});

test('a stream is passed on as it comes, but for what may be the report', async () => {
  const left = withoutReport(item, {} as Work, inPieces('First this.\nPatt', 100)) as AsyncIterable<string>;
  expect(await Array.fromAsync(left)).toEqual(['First this.', '\nPatt']);
});

test('a reply is left alone if its item had no patterns, as with an earlier release', async () => {
  expect(await answered('Patterns used: 1', {} as InboxItem)).toEqual({ text: 'Patterns used: 1', used: [] });
});
