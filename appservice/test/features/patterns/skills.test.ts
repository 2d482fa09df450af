import { expect, test } from '@jest/globals';
import { parse } from 'yaml';
import type { PatternView } from '../../../src/features/patterns/schemas.ts';
import { proposal } from '../../../src/domain/schemas/metadata.ts';
import { abridged, readSkill, skillNameOf, writeSkill } from '../../../src/features/patterns/skills.ts';

const CLEAN =
  '---\nname: retry\ndescription: "Use when: a call fails"\n---\n\n# Retry\n\nWait.\n\n---\n\nThen retry.\n';
const read = (text: string | Buffer) => readSkill(Buffer.from(text), 'retry').wording;

test.each<[string, string | Buffer]>([
  ['CRLF and a byte order mark', `\uFEFF${CLEAN.replaceAll('\n', '\r\n')}`],
  ['UTF-16', Buffer.from(`\uFEFF${CLEAN}`, 'utf16le')],
  [
    'blank lines first, and spaces after the dashes',
    `\n\n${CLEAN.replace('---\n', '--- \n').replace('"\n---', '"\n---\t')}`,
  ],
  ['a colon that is not quoted', CLEAN.replaceAll('"', '')],
  ['such a value over two lines', CLEAN.replace('"Use when: a call fails"', 'Use when: a\n  call fails')],
  ['a folded value', CLEAN.replace('"Use when: a call fails"', '>-\n  Use when:\n  a call fails')],
  ['capital keys', CLEAN.replace('name:', 'Name:').replace('description:', 'DESCRIPTION:')],
  [
    'other keys, indented by tabs',
    CLEAN.replace('name:', 'allowed-tools: [Read]\nmetadata:\n\tversion: 1.0\nname:'),
  ],
  [
    'other keys that are no YAML',
    CLEAN.replace(
      'name:',
      'argument-hint: [file] [--all]\nglobs: *.ts\nauthor: @me\nuse: when:\n  - x: y\nname:',
    ),
  ],
  ['no name', CLEAN.replace('name: retry\n', '')],
  ['dots to end the front matter', CLEAN.replace('"\n---', '"\n...')],
])('a file with %s is read like a clean one', (_, file) => {
  expect(read(file)).toMatchObject({
    name: 'retry',
    description: 'Use when: a call fails\n\n# Retry\n\nWait.\n\n---\n\nThen retry.',
  });
});

test.each([
  ['404', '[draft] Try again'],
  ['true', '*Always* try again'],
  ['null', '[draft]'],
])('the name %s and the description %s stay text', (name, description) => {
  expect(read(`---\nname: ${name}\ndescription: ${description}\n---`)).toMatchObject({ name, description });
});

test.each<[string | Buffer, RegExp]>([
  ['# Only Markdown', /does not begin with front matter/],
  ['---\nname: open', /no closing line/],
  ['---\nname: a\nname: b\n---\nText', /cannot be read as YAML: .*unique/],
  ['---\nname: empty\n---\n', /neither a description nor instructions/],
  [Buffer.from('---\nname: caf\xe9\n---\nText', 'latin1'), /not UTF-8/],
])('%j is refused with its cause', (file, cause) => {
  expect(() => read(file)).toThrow(cause);
});

test.each([
  ['../../etc/passwd', 'etc-passwd'],
  ['..', 'pattern'],
  ['C:\\Über  größe--x', 'c-uber-grosse-x'],
  ['再試行', 'pattern'],
  ['word '.repeat(30), 'word-'.repeat(11).slice(0, -1)],
])('the pattern %j has the folder %s', (name, folder) => {
  expect(skillNameOf({ name })).toBe(folder);
});

test.each(['Run the step.\n\n', '再試行する。', '```\ncode\n\nmore\n'])(
  'a long skill of %j is cut to what a proposal may hold, and says so',
  (piece) => {
    const whole = read(`---\nname: long\ndescription: Often\n---\n${piece.repeat(3000)}`);
    const { description } = proposal.parse(abridged(whole));
    expect(description).toMatch(/^Often\n\n[^]{5000,}only the start of a longer skill\.\)$/);
    expect((description.match(/^```/gm) ?? []).length % 2).toBe(0);
    expect(abridged(read(CLEAN))).toEqual(read(CLEAN));
  },
);

test('an exported pattern meets the format, and is read back whole', () => {
  const wording = {
    name: 'Quotes: "a" --- #b',
    description: `---\nname: other\n---\n\n## Example\n\n${'Long. '.repeat(400)}End.`,
    mathematical_analogy: 'A limit.',
    phenomenology: null,
    examples: ['One\n\nand more', 'Two'],
  };
  const file = writeSkill({ ...wording, pattern_id: 'id-1' } as PatternView, 'quotes-a-b');
  const front = parse(file.split('---')[1] ?? '') as { description: string };
  expect(front).toEqual({
    name: 'quotes-a-b',
    description: expect.stringMatching(/^Quotes: "a" --- #b: .{1,1004}$/),
    metadata: { 'commons-pattern-id': 'id-1', 'commons-pattern-name': wording.name },
  });
  expect(readSkill(Buffer.from(file.replaceAll('\n', '\r\n')), '')).toEqual({ wording, patternId: 'id-1' });
});
