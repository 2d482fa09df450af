import { describe, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { literal, literalLines, markdown, plainText, proseOf } from '../../src/domain/markdown.ts';
import { splitReasoning } from '../../src/domain/markdown/reasoning.ts';
import { renderHtml } from '../../src/matrix/codec/html.ts';

const { escapeHtml } = markdown.utils;
const html = (source: string) => renderHtml(source, []);
const lines = (text: TemplateStringsArray) => String.raw(text).trim().split('\n');

test.each(lines`
C:\Users\me\.config\_tmp and \\server\share\_x\#1
C:\_tmp\__pycache__ or ..\_build or %USERPROFILE%\.ssh or C:\$Recycle.Bin\$x
C:\Program Files (x86)\_old\*.log and C:\dir\
pkg/__init__.py, __init__, obj.__class__.__name__ and /tmp/_a_/b
if __name__ == "__main__": run(_x, y_.z)
src/**/*.ts and lib/**/*.js and **/node_modules/** and *.tar.* and logs/*/a/*/b
/* one */ x /* two */ and .*foo.* and \d+\.\d+ and 192\.168\.0\.1
2*3*4 and a*b*c and x**2 + y**2 and (a+b)*(c+d)*(e) and v[i]*w[i]*k and 2 * 3 * 4
SELECT COUNT(*), SUM(*) and x[*] or y[*] and "*" or "*"
Lehrer*innen und Schüler*innen
$5 and $6, or $5-$6, US$5 and US$6, 5$ and 6$
$HOME/$USER and "$a","$@" and $A:$B and cheap ($$) or dear ($$$)
价格是$5，折扣后是$4。
s3://bucket/_a_/*x*/~~y~~
¯\_(ツ)_/¯
\( never closed, and $$ neither
Wrap it in <think> and </think>, or in <think>...</think>
`)('%s is shown as written', (source) => {
  expect(html(source)).toBe(escapeHtml(source));
});

test.each([
  [
    '**bold**, *italic*, _italic_, __two words__',
    '<b>bold</b>, <i>italic</i>, <i>italic</i>, <b>two words</b>',
  ],
  ['**bold**s, ***both*** and **Note:**this', '<b>bold</b>s, <i><b>both</b></i> and <b>Note:</b>this'],
  [
    '**src/**, **/etc/hosts**, **.env**, **a**/**b**',
    '<b>src/</b>, <b>/etc/hosts</b>, <b>.env</b>, <b>a</b>/<b>b</b>',
  ],
  ['**C:\\Users\\me\\** and **2*3**', '<b>C:\\Users\\me\\</b> and <b>2*3</b>'],
  ['这是**“重点”**内容，**注意。**然后', '这是<b>“重点”</b>内容，<b>注意。</b>然后'],
  ['これは**「重要」**です **강조(예)**는', 'これは<b>「重要」</b>です <b>강조(예)</b>는'],
  ['คำว่า**(สวัสดี)**ครับ و**«نص»** ו**שלום**', 'คำว่า<b>(สวัสดี)</b>ครับ و<b>«نص»</b> ו<b>שלום</b>'],
  ['路径C:\\Users是**重要**的', '路径C:\\Users是<b>重要</b>的'],
  ['\\*not\\* a\\_b \\[1\\] \\\\', '*not* a_b [1] \\'],
])('emphasis and escapes work in %s', (source, expected) => {
  expect(html(source)?.replaceAll('strong>', 'b>').replaceAll('em>', 'i>')).toBe(expected);
});

test.each([
  ['%', 'https://example.org/pkg/__init__.py'],
  ['See %.', 'https://example.org/?q=*a*&$top=1&$skip=$&x=%20_'],
  ['%', 'https://example.org/?filter[a][]=_1_&b=2'],
  ['(%)', 'https://en.wikipedia.org/wiki/Set_(mathematics)'],
  ['见%，然后', 'https://zh.wikipedia.org/wiki/中国'],
  ['见%然后', 'https://example.org/a'],
  ['**%**: this', 'https://example.org/a'],
  ['_see %_', 'https://example.org/a'],
])('in %s, the address %s is one link', (around, address) => {
  const link = `<a href="${escapeHtml(markdown.normalizeLink(address))}">${escapeHtml(address)}</a>`;
  expect(html(around.split('%').join(address))).toBe(html(around)?.split('%').join(link));
});

test.each([
  ['\\(a*b + c*d\\)', 'span', 'a*b + c*d'],
  ['so $x_1 < y_1$.', 'span', 'x_1 < y_1'],
  ['其中$\\alpha$是', 'span', '\\alpha'],
  ['so $ \\pi r^2 $ and $5', 'span', '\\pi r^2'],
  ['so \\[a*b\\] and', 'span', 'a*b'],
  ['$$ \\{1\\} \\\\ \\{2\\} $$', 'div', '\\{1\\} \\\\ \\{2\\}'],
  ['\\begin{align}\na \\\\\nb\n\\end{align}', 'div', '\\begin{align}\na \\\\\nb\n\\end{align}'],
  ['Then:\n$$\na\n=\n- b\n$$\nand so on', 'div', 'a\n=\n- b'],
  ['1. Then:\r\n   \\[\r\n   a \\\\[2pt] "b"\r\n   \\]', 'div', 'a \\\\[2pt] "b"'],
])('%j has a formula', (source, tag, formula) => {
  const tex = escapeHtml(formula);
  expect(html(source)).toContain(`<${tag} data-mx-maths="${tex}"><code>${tex}</code></${tag}>`);
});

test('a table of too many cells stays text, with its mentions', () => {
  const table = (rows: number) => `|a|b|c|\n|-|-|-|\n${'|1|2|3|\n'.repeat(rows)}|@scout|`;
  expect(html(table(2_900))).toMatch(/^<table>/);
  expect(html(table(3_100))?.replaceAll('<br>', '')).toBe(table(3_100));
  expect(proseOf(table(3_100))).toContain('|@scout|');
});

test('a table keeps its line breaks, and every cell', () => {
  const table = '| a | b |\n|---|---|\n| stop<br>start | `x || y` |\n| $|x|$ | 2 | 3 |';
  expect(html(table)?.match(/(?<=<td>)[^]*?(?=<\/td>)/g)).toEqual([
    'stop<br>\nstart',
    '<code>x || y</code>',
    '<span data-mx-maths="|x|"><code>|x|</code></span>',
    '2 | 3',
  ]);
  expect(html(`\`\`\`\n${table}\n\`\`\``)).toBe(`<pre><code>${escapeHtml(table)}\n</code></pre>`);
});

test('a list of sources is shown, and its links work', () => {
  const source = 'See [this][1].\n\n[1]: https://example.org/a\n[2]: https://example.org/b';
  expect(html(source)).toContain('<a href="https://example.org/a">this</a>');
  expect(plainText(source)).toContain('https://example.org/b');
});

describe('reasoning', () => {
  test.each([
    ['<think>ask @checker</think> It is 4.', 'It is 4.'],
    ['\r\n<Thinking>\r\nask @checker\r\n</THINKING>\r\n\r\n    It is 4.', 'It is 4.'],
    ['<reasoning effort="low">ask @checker</reasoning>It is 4.', 'It is 4.'],
    ['[THINK]ask @checker[/THINK]It is 4.', 'It is 4.'],
    ['◁think▷ask @checker◁/think▷It is 4.', 'It is 4.'],
    ['ask @checker\n</think>\n\nIt is 4.', 'It is 4.'],
    ['<think>\n\n</think>\n<think>ask @checker</think>It is 4.', 'It is 4.'],
    ['ask @checker</think>It is 4.', 'It is 4.'],
    ['<thinking>ask @checker</think>It is 4.', 'It is 4.'],
    ['It is<think>ask @checker</think> 4.', 'It is 4.'],
    ['```\nx\n```\n<think>ask @checker', '```\nx\n```\n'],
    ['<think>ask @checker', ''],
  ])('is taken out of %j, and mentions nobody', (source, answer) => {
    expect(splitReasoning(source)).toMatchObject({ answer, reasoning: 'ask @checker' });
    expect(proseOf(source).join()).not.toContain('@checker');
  });

  test.each([
    '`<think>a</think>`',
    '```xml\n<think>a</think>\n```',
    '```xml\r\n<think>a</think>\r\n```',
    '~~~\n<think>a',
    '\\<think>a\\</think>',
    'Strip the </think> tag',
    'A lone <think>tag',
    '@scout why does it print done</think> at the end?',
    '{"raw": "Hm.</think>It is 4."}',
  ])('is not found in %j', (source) => {
    expect(splitReasoning(source)).toEqual({ answer: source, reasoning: '', leadLength: 0 });
  });

  test('is folded after the answer, and markup left open in it ends with it', () => {
    expect(html('<think>**a**\n```\n<b></think>It is *4*.')).toBe(
      'It is <em>4</em>.\n<details><summary>Reasoning</summary>\n' +
        '<p><strong>a</strong></p>\n<pre><code>&lt;b&gt;</code></pre>\n</details>',
    );
  });
});

test('mentions count in prose alone', () => {
  expect(proseOf('**@a** `@b` $@c$ https://example.org/?u=@d [@e](https://example.org)').join('')).toBe(
    '@a    @e',
  );
});

test('an excerpt has no markup', () => {
  expect(plainText('<think>hm</think># **Plan**\n\n- a `b`\n\n> c\nd\n\n1. 2*3*4')).toBe(
    'Plan a b c d 1. 2*3*4',
  );
});

test('a literal text is shown as it is, whatever it holds', async () => {
  const pieces = [
    ...Array.from('\\`*_[](){}<>~|&#$=^+-.:/!¯ a1C語'),
    '**',
    '$$',
    'https://a.b/',
    '<think>',
    '</think>',
    '<br>',
    '&amp;',
  ];
  const text = fc
    .array(fc.constantFrom(...pieces), { minLength: 1, maxLength: 12 })
    .map((parts) => parts.join('').replace(/ +/g, ' ').trim());
  const property = fc.property(text, (one) => {
    expect(plainText(literal(one))).toBe(one);
  });
  await fc.assert(property, { seed: 20251004, numRuns: 5_000 });
  expect(literalLines('one\r\n# two\n===\n\n*three*')).toBe('one  \n\\# two  \n\\===\n\n\\*three\\*');
});

// At this size, a rule that took quadratic time would outlast the test's limit many times over.
test.each([
  '\\(',
  '\\[ ',
  '$a ',
  '\\[a\n',
  '\\_',
  '*a',
  'a://',
  'http://a ',
  'a<think>b',
  '<think>\n',
  '`',
  '|',
  ' ',
])('half a megabyte of %j is read', (unit) => {
  const source = `x${unit.repeat(500_000 / unit.length)}x`;
  expect(plainText(source)).toMatch(/^x/);
});
