import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { DomUtils, parseDocument } from 'htmlparser2';
import { BLACKBOARD } from '../../../src/domain/ids.ts';
import { decodeMessage } from '../../../src/matrix/codec/decode-message.ts';
import { encodeEdit, encodeMessage, type OutgoingMessage } from '../../../src/matrix/codec/encode.ts';
import { names } from './arbitraries.ts';

const outgoing = (content: string, stream?: 'open'): OutgoingMessage => ({
  message: { nonce: 'n', created_at: new Date(0), message_type: 'text', attachment: null, stream },
  text: { content, metadata: {} },
  mentioned: [],
  direct: false,
  decoration: {},
});

/** What a person's client shows, once it is certain that an agent reads the text unchanged. */
function sent(text: string, stream?: 'open') {
  const { content } = encodeMessage(outgoing(text, stream), null);
  expect(decodeMessage(content, { channelId: BLACKBOARD, by: 'scout' }, names)).toMatchObject({
    content: text,
  });
  const page = parseDocument(String(content.formatted_body));
  const all = (tag: string) => DomUtils.getElementsByTagName(tag, page).map(DomUtils.textContent);
  return { body: content.body, shown: DomUtils.textContent(page), all };
}

test('text without markup survives the trip to Matrix and back unchanged', async () => {
  const joined = (part: fc.Arbitrary<string>, separator: string, minLength = 1) =>
    fc.array(part, { minLength, maxLength: 5 }).map((parts) => parts.join(separator));
  const name = fc.stringMatching(/^[a-z][a-z0-9]{0,6}$/);
  const file = fc
    .tuple(fc.constantFrom('%', '.%', '_%', '__%__', '%_%', '%.py', '%-%', '%~1'), name)
    .map(([form, one]) => form.replaceAll('%', one));
  const word = fc.oneof(
    fc.string({ unit: 'grapheme', minLength: 1 }).filter((one) => !/[\s\p{Cc}*_~`$\\[<&|]/u.test(one)),
    joined(file, '/').map((path) => `https://example.org/${path}`),
    joined(file, '/').map((path) => `/usr/${path}`),
    joined(file, '\\').map((path) => `C:\\Users\\${path}`),
    joined(fc.oneof(name, fc.nat().map(String)), '*', 2),
    fc.nat().map((price) => `$${price}`),
    fc.constantFrom('<', '>', '&', '*', '"so"', '<div>', 'a<b', 'AT&T', '#1', '[1]', '~5', 'a|b', '(x)'),
  );
  // A line starts with a plain word, since a sign there can be markup.
  const line = fc.tuple(name, joined(word, ' ')).map((parts) => parts.join(' '));
  const property = fc.property(joined(line, '\n'), (text) => {
    expect(sent(text)).toMatchObject({ body: text, shown: text });
  });
  await fc.assert(property, { seed: 20251004, numRuns: 500 });
});

test('a notification shows the answer, and not the reasoning before it', () => {
  const text = '<think>ask @checker</think>\n\nIt is 4.';
  expect(sent(text)).toMatchObject({ body: 'It is 4.', shown: expect.stringMatching(/^It is 4\./) });
  expect(sent(text, 'open').body).toBe('It is 4. …');
  expect(sent('<think>ask', 'open').body).toBe('(reasoning) …');
  expect(sent('<think>ask</think>').body).toBe('(reasoning)');
  expect(encodeEdit(outgoing(text), '$e', []).content.body).toBe('* It is 4.');
});

test.each([
  ['- item number %', 'li', 'item number 1000'],
  ['- **Step %**: check the "next" thing', 'li', 'Step 1000: check the "next" thing'],
  ['- https://example.org/page/%', 'li', 'https://example.org/page/1000'],
])('26 KB of %j stay formatted', (form, tag, first) => {
  const count = Math.floor(26_000 / (form.length + 4));
  const items = Array.from({ length: count }, (_, at) => form.replace('%', String(1000 + at)));
  const shown = sent(items.join('\n')).all(tag);
  expect([shown.length, shown[0]]).toEqual([count, first]);
});

test('long reasoning does not cost the answer its formatting', () => {
  const { all } = sent(`<think>${'Let me see. '.repeat(4_000)}</think>It is **4**.`);
  expect(all('b')).toEqual(['4']);
  expect(all('details')).toEqual([expect.stringMatching(/^ReasoningLet me see\. .*…$/)]);
});
