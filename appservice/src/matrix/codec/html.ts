import { unescape } from 'node:querystring';
import { Parser } from 'htmlparser2';
import { LIMITS } from '../../domain/limits.ts';
import { markdown } from '../../domain/markdown.ts';
import { type Mentionable, mentionFinder } from '../../domain/mentions.ts';

export const { escapeHtml } = markdown.utils;

const pill = ({ matrixId, name }: Mentionable): string =>
  `<a href="https://matrix.to/#/${encodeURIComponent(matrixId)}">${escapeHtml(name)}</a>`;

/**
 * Safe HTML, with a pill for everyone mentioned: where the text names them, and otherwise in front.
 * Null if it could not fit in an event.
 */
export function renderHtml(source: string, mentioned: readonly Mentionable[]): string | null {
  const find = mentionFinder(mentioned);
  const unnamed = new Set(mentioned);
  const blocks = markdown.parse(source, {});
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
  return address + (oneParagraph ? html.slice('<p>'.length, -'</p>'.length) : html);
}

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
