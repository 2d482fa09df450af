// Slack's Block Kit as Markdown. A part that is unknown, malformed or only interactive is left out, and costs no other.
import { z } from 'zod';
import { code, literal, literalLines } from '../../../domain/markdown.ts';
import { withEmoji } from './emoji.ts';
import { codeBlock, decoded, fromMrkdwn, link } from './mrkdwn.ts';

/** Senders put numbers where Slack documents text. */
export const words = z
  .union([z.string(), z.number().transform(String), z.boolean().transform(String)])
  .catch('');
export const list = z.array(z.unknown()).catch([]);

/** An object with these fields, in which anything else counts as an empty one. */
export const partWith = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.preprocess(
    (given) => (typeof given === 'object' && given && !Array.isArray(given) ? given : {}),
    z.object(shape),
  );

export const joined = (parts: string[], between: string): string => parts.filter(Boolean).join(between);
export const plain = (text: string): string => literalLines(withEmoji(decoded(text)));
export const strong = (text: string): string =>
  text && `**${text.replaceAll('**', '').replace(/\s+/g, ' ').trim()}**`;
export const quotation = (text: string): string => text && text.replace(/^/gm, '> ');

const anything = z.unknown().optional();

const part = partWith({
  type: words,
  text: anything,
  title: anything,
  accessory: anything,
  style: anything,
  fields: list,
  elements: list,
  rows: list,
  url: words,
  title_url: words,
  image_url: words,
  alt_text: words,
  name: words,
  range: words,
  user_id: words,
  fallback: words,
});
type Part = z.output<typeof part>;

const style = partWith({ bold: anything, italic: anything, strike: anything, code: anything });

/** A run of rich text keeps its outer spaces outside its marks. */
function styled({ text, style: given }: Part): string {
  const [whole, has] = [words.parse(text), style.parse(given)];
  const core = whole.trim();
  if (core === '') return whole;
  const marks = [has.bold ? '**' : '', has.italic ? '*' : '', has.strike ? '~~' : ''];
  const marked = marks.join('') + (has.code ? code(core) : literalLines(core)) + marks.toReversed().join('');
  return whole.replace(core, () => marked);
}

const all = (parts: unknown[], between: string): string => joined(parts.map(fromBlock), between);

/** An element's text is a string in some places, and an object in others. */
const textOf = (text: unknown): string =>
  typeof text === 'object' ? fromBlock(text) : plain(words.parse(text));

function table({ rows }: Part): string {
  const cells = rows.map((row) =>
    list.parse(row).map((cell) =>
      fromBlock(cell)
        .replace(/\s+/g, ' ')
        .replace(/(?<!\\)\|/g, '\\|'),
    ),
  );
  const [head, ...body] = cells;
  return head ? [head, head.map(() => '---'), ...body].map((row) => `| ${row.join(' | ')} |`).join('\n') : '';
}

const KINDS = new Map(
  Object.entries<(part: Part) => string>({
    mrkdwn: ({ text }) => fromMrkdwn(words.parse(text)),
    plain_text: ({ text }) => textOf(text),
    raw_text: ({ text }) => textOf(text),
    markdown: ({ text }) => words.parse(text),
    header: ({ text }) => strong(textOf(text)),
    section: ({ text, fields, accessory }) =>
      joined([textOf(text), all(fields, '\n'), fromBlock(accessory)], '\n'),
    divider: () => '---',
    // The pictures in a context are icons.
    context: ({ elements }) =>
      all(
        elements.filter((one) => part.parse(one).type !== 'image'),
        ' · ',
      ),
    actions: ({ elements }) => all(elements, ' · '),
    button: ({ text, url }) => url && link(textOf(text), url),
    image: ({ title, alt_text, image_url }) => link(textOf(title) || literal(alt_text) || 'Image', image_url),
    video: ({ title, title_url }) => link(textOf(title), title_url),
    table,
    rich_text: ({ elements }) => all(elements, '\n\n'),
    rich_text_section: ({ elements }) => all(elements, '').trim(),
    rich_text_list: ({ elements, style: kind }) =>
      elements.map((one, at) => `${kind === 'ordered' ? `${at + 1}.` : '-'} ${fromBlock(one)}`).join('\n'),
    rich_text_quote: ({ elements }) => quotation(all(elements, '').trim()),
    rich_text_preformatted: ({ elements }) =>
      codeBlock(
        elements
          .map((one) => part.parse(one))
          .map(({ text, url }) => words.parse(text) || url)
          .join(''),
      ),
    text: styled,
    link: ({ text, url }) => link(textOf(text), url),
    emoji: ({ name }) => withEmoji(`:${name}:`),
    user: ({ user_id }) => `@${literal(user_id)}`,
    broadcast: ({ range }) => `@${literal(range)}`,
    date: ({ fallback }) => literal(fallback),
  }),
);

function fromBlock(given: unknown): string {
  if (typeof given !== 'object' || given === null) return '';
  const parsed = part.parse(given);
  return (KINDS.get(parsed.type) ?? (({ text }: Part) => textOf(text)))(parsed);
}

export const fromBlocks = (blocks: unknown[]): string => all(blocks, '\n\n');
