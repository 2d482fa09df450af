import { expect, test } from '@jest/globals';
import { handle, inFull, quote, RESULT_LENGTH } from '../../../src/api/mcp/text.ts';
import { LOCAL_ID } from '../../../src/domain/ids.ts';
import { agentIdOf } from '../../../src/stack/agent-tokens.ts';
import { outsideQuotes, quotedIn } from './model.ts';
import * as fc from 'fast-check';

const AWKWARD = [
  '"',
  '\\',
  '\n',
  '\r',
  '\u0085',
  '\u2028',
  '\u202e',
  '\u001b',
  '<',
  '/',
  '\u{E0041}',
  '🌀',
  'a',
];
const awkward = fc.string({ unit: fc.constantFrom(...AWKWARD), maxLength: 60 });

test('no text gets out of its quotes, or past its room', async () => {
  await fc.assert(
    fc.property(awkward, fc.integer({ min: 2, max: 200 }), (text, room) => {
      const shown = quote(text, room);
      const [start = ''] = quotedIn(shown);
      const cut = start === text ? '' : `… [${text.length - start.length} more characters]`;
      expect(text.startsWith(start) && start.isWellFormed()).toBe(true);
      expect(outsideQuotes(shown)).toBe(cut);
      expect(shown.length - cut.length).toBeLessThanOrEqual(room);
      expect(shown).not.toMatch(/[\p{Cc}\u2028\u202e\u{E0041}]|<\//u);
    }),
  );
});

test('long texts come whole, in bounded parts', async () => {
  await fc.assert(
    fc.property(awkward, awkward, (one, other) => {
      const texts = { first: `a${one.repeat(400)}`, none: null, second: other.repeat(400) };
      let read = '';
      for (let offset: string | undefined = '0'; offset !== undefined;) {
        const part = inFull(texts, Number(offset));
        expect(part.length).toBeLessThan(RESULT_LENGTH);
        read += quotedIn(part).join('');
        offset = /offset=(\d+)$/.exec(part)?.[1];
      }
      expect(read).toBe(texts.first + texts.second);
    }),
    { numRuns: 20 },
  );
});

test('an id is bare unless it could pass for more than an id', () => {
  expect(handle('@ada:example.org:8448')).toBe('@ada:example.org:8448');
  expect(handle('@a | approved:example.org')).toBe('"@a | approved:example.org"');
});

test.each([
  ['Code Reviewer', 'code_reviewer'],
  [' Zoë (QA) ', 'zoe_qa'],
  ['../../etc', 'etc'],
  ['agent-1.b', 'agent-1.b'],
])('the name %j is the id %s', (name, id) => {
  expect(agentIdOf(name)).toBe(id);
});

test('any name gives an id that gives itself, and names in other scripts stay apart', async () => {
  const names = fc.string({ unit: 'grapheme', minLength: 1, maxLength: 100, size: 'max' });
  await fc.assert(
    fc.property(names, (name) => {
      const id = agentIdOf(`${name}!`);
      expect(id).toMatch(LOCAL_ID);
      expect(agentIdOf(id)).toBe(id);
    }),
  );
  expect(agentIdOf('审阅者 1')).not.toBe(agentIdOf('写手 1'));
});
