// The one Markdown parser, for Matrix and for the dashboard. It is CommonMark, except where that would change what a
// model meant literally. Each rule of ours reads a text in linear time.
import MarkdownIt, { type Token } from 'markdown-it';
import cjkFriendly from 'markdown-it-cjk-friendly';
import { addresses } from './markdown/addresses.ts';
import { backslashes } from './markdown/backslashes.ts';
import { emphasis } from './markdown/emphasis.ts';
import { formulas } from './markdown/formulas.ts';
import { lineBreaks, shownReferences, wholeCells } from './markdown/layout.ts';
import { reasoning, splitReasoning } from './markdown/reasoning.ts';

/** Raw HTML stays text. Images are off, since Matrix clients show only those from the media store. */
export const markdown = new MarkdownIt({ html: false, breaks: true })
  .disable('image')
  .use(cjkFriendly)
  .use(emphasis)
  .use(addresses)
  .use(formulas)
  .use(backslashes)
  .use(lineBreaks)
  .use(wholeCells)
  .use(shownReferences)
  .use(reasoning);

/** A message's Markdown, without what its model wrote between reasoning tags. */
export const withoutReasoning = (source: string): string => splitReasoning(source).answer;

/** The text between an inline token's markup, in which a mention can stand. */
const proseTokens = ({ children }: Token): Token[] =>
  (children ?? []).filter((token, at) => token.type === 'text' && children?.[at - 1]?.markup !== 'address');

/** The runs of text in which mentions count: all but code, formulas, addresses and reasoning. */
export const proseOf = (source: string): string[] =>
  markdown
    .parse(source, {})
    .flatMap(proseTokens)
    .map(({ content }) => content);

function wordsIn({ type, content, children, info, markup }: Token): string {
  if (children) return `${children.map(wordsIn).join('')}\n`;
  if (type === 'list_item_open' && info) return `${info}${markup} `;
  if (type === 'math_block') return `${content}\n`;
  return type === 'reasoning' ? '' : type.endsWith('break') ? '\n' : content;
}

/** The lines of a text that are not blank, without its markup and its reasoning. */
export const plainLines = (source: string): string[] =>
  markdown
    .parse(source, {})
    .map(wordsIn)
    .join('')
    .split('\n')
    .map((line) => line.trim())
    .filter(Boolean);

/** Whether a text reads differently as Markdown than as it stands. */
export const hasMarkup = (source: string): boolean =>
  plainLines(source).join('').replace(/\s/g, '') !== source.replace(/\s/g, '');

/** The lines of a text on one line, for an excerpt. */
export const plainText = (source: string): string => plainLines(source).join(' ');

/** Someone's text, for use on one line of a Markdown message that is not theirs. */
export function literal(text: string): string {
  const escaped = text
    .replace(/\s+/g, ' ')
    .replace(/[\\`*[\]<~|]|&(?=#?\w+;)|\$(?![A-Za-z\d])|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])/gu, '\\$&')
    // What would open a heading, a quotation, a list or a rule, if the text begins its line.
    .replace(/(?<=^ ?)(?:>|-(?=-)|=(?==* ?$)|(?:#{1,6}|[+-])(?= |$))|(?<=^ ?\d{1,9})[.)](?= |$)/, '\\$&')
    // Here a backslash would start a path.
    .replace(/(?<=[:.¯])\\([_$])/g, (_, sign: string) => `&#${sign.charCodeAt(0)};`);
  // And here escaped brackets could make a formula.
  return /[\^=+{]|\[\s/.test(text) ? escaped.replaceAll('\\]', '&#93;') : escaped;
}

/** The same with its lines and paragraphs, for a document. Two spaces end a line in any Markdown. */
export const literalLines = (text: string): string =>
  text
    .trim()
    .split(/\r\n?|\n/)
    .map((line) => literal(line.trim()))
    .map((line, at, lines) => (line && lines[at + 1] ? `${line}  ` : line))
    .join('\n');

/** Something for a person to type, as a code span. */
export function code(text: string): string {
  const longestRun = Math.max(0, ...(text.match(/`+/g) ?? []).map((run) => run.length));
  const [fence, space] = ['`'.repeat(longestRun + 1), longestRun > 0 ? ' ' : ''];
  return fence + space + text.replace(/\s+/g, ' ') + space + fence;
}
