import MarkdownIt from 'markdown-it';

/** Raw HTML stays text. Images are off, since Matrix clients show only those from the media store. */
export const markdown = new MarkdownIt({ html: false, breaks: true }).disable('image');

/** The words of a text, without its inline markup. */
export const plainText = (source: string): string =>
  (markdown.parseInline(source, {})[0]?.children ?? [])
    .map(({ type, content }) => (type.endsWith('break') ? ' ' : content))
    .join('');

/** Someone's text, for use on one line of a Markdown message that is not theirs. */
export const literal = (text: string): string =>
  text
    .replace(/\s+/g, ' ')
    .replace(/[\\`*[\]<~|]|&(?=#?\w+;)|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])/gu, '\\$&')
    // What would open a heading, a quotation, a list or a rule, if the text begins its line.
    .replace(/(?<=^ ?)(?:>|-(?=-)|(?:#{1,6}|[+-])(?= |$))|(?<=^ ?\d{1,9})[.)](?= |$)/, '\\$&');
