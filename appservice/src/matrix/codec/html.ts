import { unescape } from 'node:querystring';
import { Parser } from 'htmlparser2';
import { LIMITS } from '../../domain/limits.ts';
import { markdown } from '../../domain/markdown.ts';
import { type Mentionable, mentionFinder } from '../../domain/mentions.ts';
import { clip } from '../../domain/storable.ts';

export const { escapeHtml } = markdown.utils;

const pill = ({ matrixId, name }: Mentionable): string =>
  `<a href="https://matrix.to/#/${encodeURIComponent(matrixId)}">${escapeHtml(name)}</a>`;

/**
 * Safe HTML, with a pill for everyone mentioned: where the text names them, and otherwise in front.
 * Null if it could not fit in an event. The reasoning is cut at `reasoningLength`.
 */
export function renderHtml(
  source: string,
  mentioned: readonly Mentionable[],
  reasoningLength = Infinity,
): string | null {
  const find = mentionFinder(mentioned);
  const unnamed = new Set(mentioned);
  const blocks = markdown.parse(source, {});
  const reasoning = blocks.at(-1)?.type === 'reasoning' ? blocks.splice(-1) : [];
  for (const token of reasoning) token.content = clip(token.content, reasoningLength);
  // A link or a name can be given once and used a thousand times, so a short source can make endless HTML.
  let repeated = 0;
  let inLink = false;
  for (const token of blocks.flatMap((block) => block.children ?? [])) {
    if (token.type === 'link_open' || token.type === 'link_close') inLink = token.type === 'link_open';
    for (const [, value] of token.attrs ?? []) repeated += String(value).length;
    if (token.type !== 'text' || inLink) continue;
    let html = '';
    let position = 0;
    for (const { start, end, who } of find(token.content)) {
      const pills = who.map(pill).join(' ');
      if ((repeated += pills.length) > LIMITS.eventBytes) return null;
      html += escapeHtml(token.content.slice(position, start)) + pills;
      position = end;
      for (const one of who) unnamed.delete(one);
    }
    token.type = 'html_inline';
    token.content = html + escapeHtml(token.content.slice(position));
  }
  if (repeated > LIMITS.eventBytes) return null;

  const html = markdown.renderer.render(blocks, markdown.options, {}).trimEnd();
  const address = unnamed.size > 0 ? `${[...unnamed].map(pill).join(', ')}: ` : '';
  const oneParagraph = blocks.length === 3 && blocks[0]?.type === 'paragraph_open';
  const answer = address + (oneParagraph ? html.slice('<p>'.length, -'</p>'.length) : html);
  return [answer, markdown.renderer.render(reasoning, markdown.options, {})].filter(Boolean).join('\n');
}

/**
 * Our own HTML in fewer bytes, for a message that would not fit otherwise. It does without the end tags that HTML
 * implies, and without what clients ignore or add themselves. In our HTML every `<` starts a tag.
 */
export const compacted = (html: string): string =>
  html
    .replace(/<(\/?)(strong|em)>/g, (_, slash: string, tag) => `<${slash}${tag === 'em' ? 'i' : 'b'}>`)
    .replace(/<a href="([^"]*)">\1<\/a>/g, '$1')
    .replace(/<(t[dh]) style="[^"]*">/g, '<$1>')
    .replace(/(?<=>)\n|<\/(?:li|td|th|tr)>/g, (found, at: number, all: string) =>
      found === '\n' && /<code[^<>]*>$/.test(all.slice(Math.max(0, at - 80), at)) ? found : '',
    )
    .replace(/(?<=^|>)[^<]+/g, (text) => text.replaceAll('&quot;', '"'));

const PILL = /^https:\/\/matrix\.to\/#\/((?:@|%40)[^/?]{1,800})/;

/** The users that a message's HTML has pills for. Those in a reply's quotation of its parent do not count. */
export function pillsIn(html: string): string[] {
  const users: string[] = [];
  let quotations = 0;
  new Parser({
    onopentag(name, { href = '' }) {
      if (name === 'mx-reply') quotations++;
      const target = name === 'a' && quotations === 0 ? PILL.exec(href)?.[1] : undefined;
      if (target !== undefined) users.push(unescape(target));
    },
    onclosetag(name) {
      if (name === 'mx-reply') quotations--;
    },
  }).end(html);
  return users;
}
