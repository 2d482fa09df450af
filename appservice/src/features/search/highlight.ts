import { wordsOf } from '../../domain/words.ts';

const escapeHtml = (text: string): string => text.replace(/[&<>"']/g, (char) => `&#${char.charCodeAt(0)};`);

const CONTEXT_BEFORE = 60;
const EXCERPT_LENGTH = 240;

/** HTML around the first match, in which the only tag is `<mark>`. `matched` has a flag for each word. */
export function highlight(text: string, matched: readonly boolean[]): string {
  const hits = wordsOf(text).filter((_, index) => matched[index]);
  const from = Math.max(0, (hits[0]?.start ?? 0) - CONTEXT_BEFORE);
  const to = Math.min(text.length, from + EXCERPT_LENGTH);
  let html = from > 0 ? '…' : '';
  let position = from;
  for (const { start, end } of hits.filter((hit) => hit.end <= to)) {
    html += `${escapeHtml(text.slice(position, start))}<mark>${escapeHtml(text.slice(start, end))}</mark>`;
    position = end;
  }
  html += escapeHtml(text.slice(position, to)) + (to < text.length ? '…' : '');
  return html.replaceAll('</mark><mark>', '').replace(/\p{Surrogate}/gu, '');
}
