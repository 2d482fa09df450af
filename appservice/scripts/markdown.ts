// The pieces of Markdown that the generated reference is made of.

export const code = (text: string): string => `\`${text}\``;

/** Text from the source, in which `<id>` must not be read as an HTML tag. Code spans are left as they are. */
export const prose = (text: string): string =>
  text.replaceAll(/`[^`]*`|</g, (match) => (match === '<' ? '\\<' : match));

/** A help text such as "print JSON", as a sentence. */
export const sentence = (text: string): string =>
  prose(text.charAt(0).toUpperCase() + text.slice(1)).replace(/(?<=[^.])$/, '.');

export const table = (heads: string[], rows: string[][]): string =>
  [heads, heads.map(() => '---'), ...rows]
    .map((cells) => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`)
    .join('\n');

export const paragraphs = (parts: (string | false)[]): string => parts.filter(Boolean).join('\n\n');
