// From Slack's mrkdwn to Markdown. Markdown that is already in the text stays, since senders such as Grafana mix the two.
import { code } from '../../../domain/markdown.ts';
import { withEmoji } from './emoji.ts';

const ENTITIES: Record<string, string> = { '&amp;': '&', '&lt;': '<', '&gt;': '>' };

export const decoded = (text: string): string =>
  text.replace(/&(?:amp|lt|gt);/g, (entity) => ENTITIES[entity] ?? entity);

/** The parser would take some tags for a line break or for a model's reasoning. */
const prose = (text: string): string => withEmoji(decoded(text)).replace(/<(?=\/?[a-z])/gi, '\\<');

/** `label` is Markdown. Any address but one of the web or of mail is left out. */
export function link(label: string, address: string): string {
  if (!/^(?:https?:\/\/|mailto:)/i.test(address)) return label;
  const target = address.replace(/[\s<>()\\]/g, (sign) =>
    '()'.includes(sign) ? `%${sign.charCodeAt(0).toString(16)}` : encodeURIComponent(sign),
  );
  // Brackets in pairs can stay, as in Alertmanager's "[FIRING:1]".
  const text = label
    .replace(/\s+/g, ' ')
    .replace(/\\.|\[[^[\]\\]*\](?!\()|[[\]]|\\$/g, (found) => (found.length === 1 ? `\\${found}` : found))
    .trim();
  return text === '' || text === address ? `<${target}>` : `[${text}](${target})`;
}

/** What Slack writes between angle brackets. A mention becomes plain words. */
function bracketed(inside: string): string {
  const [target = '', ...rest] = inside.split('|');
  const label = rest.join('|');
  if (/^(?:https?:\/\/|mailto:)/i.test(target)) return link(prose(label), decoded(target));
  if (target.startsWith('!date^')) return prose(label);
  const [, sign, name = ''] = /^([@#!])(?:subteam\^)?([\w.-]+)$/.exec(target) ?? [];
  if (sign === undefined) return prose(`<${inside}>`);
  return (sign === '#' ? '#' : '@') + prose(label || name).replace(/^[@#]/, '');
}

const MARKS: Record<string, string> = { '*': '**', _: '_', '~': '~~' };

/** A span is short, and ends at the next mark of its kind, so the text is read in linear time. */
const span = (mark: string): string =>
  String.raw`(?<![\p{L}\p{N}${mark}])[${mark}](?!\s)(?:<[^<>\n]*>|[^${mark}<\n]){1,300}(?<!\s)[${mark}](?![\p{L}\p{N}${mark}])`;

const MARKUP = new RegExp(
  `(${['`[^`\\n]+`', '<[^<>\\n]+>', 'https?://[^\\s<>]+', ...Object.keys(MARKS).map(span)].join('|')})`,
  'u',
);

function converted(markup: string): string {
  const [mark, inside] = [markup.charAt(0), markup.slice(1, -1)];
  if (mark === '`') return code(decoded(inside));
  if (mark === '<') return bracketed(inside);
  const ours = MARKS[mark];
  return ours === undefined ? decoded(markup) : ours + inline(inside) + ours;
}

const inline = (text: string): string =>
  text
    .split(MARKUP)
    .map((part, at) => (at % 2 === 1 ? converted(part) : prose(part)))
    .join('');

export const codeBlock = (text: string): string =>
  `\`\`\`\n${text.replaceAll('```', "'''").replace(/^\n|\n$/g, '')}\n\`\`\``;

/** Without an empty line, Markdown would add the next line to the quotation or the list before it. */
const withBlocksEnded = (text: string): string =>
  text.replace(/^(>.*| ?[-*] .*)\n(?![\s>]|[-*] |$)/gm, '$1\n\n');

/** Slack has no headings and no link definitions, so "# of files", an underline and "[ERROR]: failed" stay as they are. */
const withPlainLines = (text: string): string =>
  text.replace(/^ {0,3}(?=#{1,6}(?: |$)|(?:-{2,}|=+) *$|\[[^[\]\n]+\]:)/gm, '$&\\');

const paragraphs = (text: string): string => withBlocksEnded(withPlainLines(inline(text))).trim();

export function fromMrkdwn(text: string): string {
  const parts = text.replace(/\r\n?/g, '\n').split('```');
  return parts
    .map((part, at) => (at % 2 === 1 ? codeBlock(decoded(part)) : paragraphs(part)))
    .filter(Boolean)
    .join('\n');
}
