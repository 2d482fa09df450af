import { expect, test } from '@jest/globals';
import { withoutReport } from '../../client/advice.ts';
import type { InboxItem, Work } from '../../client/index.ts';

const patterns = ['Back off', 'Pin versions', 'Rule 2'].map((name, at) => ({ name, pattern_id: 'abc'[at] }));
const item = { patterns } as InboxItem;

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

test.each([
  ['Wait longer.\n\nPatterns used: 1, 3', 'Wait longer.', ['a', 'c']],
  ['Wait longer.\r\n**Patterns used:** #2 and #1.\r\n', 'Wait longer.', ['a', 'b']],
  ['Wait longer. (pattern used: Pattern 2)', 'Wait longer.', ['b']],
  ['Wait longer.\n\n---\n"Patterns used: rule 2"', 'Wait longer.', ['c']],
  ['Wait longer.\nPATTERNS USED: none', 'Wait longer.', []],
  ['Wait longer.\nPatterns used: 7', 'Wait longer.', []],
  ['Wait longer.\n\n**Patterns used:**\n- 1\n  * Pin versions\n', 'Wait longer.', ['a', 'b']],
  ['It is tidy.\nPatterns used:\n- factory\n- observer', null, []],
  ['Patterns used: 1', '', ['a']],
  ['Wait longer, and step', null, []],
  ['It is tidy.\nPatterns used: factory, observer', null, []],
  ['The number of patterns used: 3', null, []],
  ['Patterns used: 1\nThat was an example.', null, []],
])('the report in %j is read the same, whole or in pieces', async (reply, text, used) => {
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
