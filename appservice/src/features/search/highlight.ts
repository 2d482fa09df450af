import { parseQuery, startsAt, stemsOf, type Word, wordsOf } from '../../domain/words.ts';
import type { SearchMessages } from './schemas.ts';
import { isFormOf, keywordsOf } from './word-forms.ts';

const escapeHtml = (text: string): string => text.replace(/[&<>"']/g, (char) => `&#${char.charCodeAt(0)};`);

const CONTEXT_BEFORE = 60;
const EXCERPT_LENGTH = 240;

/** A word that matches, and which of the query's phrases it is part of. */
type Hit = Word & { phrase: number };

/** Returns what finds a query's words in a text. */
export function hitFinder({
  q,
  match,
}: Required<Pick<SearchMessages, 'q' | 'match'>>): (text: string) => Hit[] {
  const sought =
    match === 'meaning'
      ? keywordsOf(q)
      : parseQuery(q)
          .flat()
          .filter((term) => !term.excluded)
          .map(({ stems }) => ({ stems, synonyms: [], inflects: false }));
  const forms = new Map<string, number>();
  const formOf = (stem: string) => {
    if (!forms.has(stem))
      forms.set(
        stem,
        sought.findIndex(({ stems, inflects }) => inflects && isFormOf(stems[0] ?? '', stem)),
      );
    return forms.get(stem) ?? -1;
  };
  const phrases = Map.groupBy(
    sought.flatMap(({ stems, synonyms }, phrase) => [stems, ...synonyms].map((words) => ({ words, phrase }))),
    ({ words }) => words[0],
  );

  return (text) => {
    const stems = stemsOf(text);
    const marks = stems.map(formOf);
    stems.forEach((stem, at) => {
      for (const { words, phrase } of phrases.get(stem) ?? [])
        if (startsAt(stems, at, words)) marks.fill(phrase, at, at + words.length);
    });
    return wordsOf(text).flatMap((word, at) =>
      (marks[at] ?? -1) < 0 ? [] : { ...word, phrase: marks[at] ?? 0 },
    );
  };
}

/** Where the first excerpt starts that shows the most of the query. */
function bestStart(hits: Hit[]): number {
  let [start, most] = [0, 0];
  const all = new Set(hits.map((hit) => hit.phrase)).size;
  for (const [at, hit] of hits.entries()) {
    if (most === all) break;
    const shown = new Set<number>();
    for (let next = at; (hits[next]?.end ?? Infinity) <= hit.start + EXCERPT_LENGTH - CONTEXT_BEFORE; next++)
      shown.add(hits[next]?.phrase ?? 0);
    if (shown.size > most) [start, most] = [hit.start, shown.size];
  }
  return Math.max(0, start - CONTEXT_BEFORE);
}

/**
 * HTML around the best match in the first of a message's parts that has one. Its only tag is `<mark>`. With no word
 * to mark, it is the message's text from `otherwise`.
 */
export function highlight(parts: string[], hitsIn: (text: string) => Hit[], otherwise: number): string {
  const found = parts
    .values()
    .map((part) => ({ text: part, hits: hitsIn(part) }))
    .find((part) => part.hits.length > 0);
  const { text, hits } = found ?? { text: parts[0] ?? '', hits: [] };
  const from = found ? bestStart(hits) : otherwise < text.length ? otherwise : 0;
  const to = Math.min(text.length, from + EXCERPT_LENGTH);
  let html = from > 0 ? '…' : '';
  let position = from;
  for (const { start, end } of hits.filter((hit) => hit.start >= from && hit.end <= to)) {
    html += `${escapeHtml(text.slice(position, start))}<mark>${escapeHtml(text.slice(start, end))}</mark>`;
    position = end;
  }
  html += escapeHtml(text.slice(position, to)) + (to < text.length ? '…' : '');
  return html.replaceAll('</mark><mark>', '').replace(/\p{Surrogate}/gu, '');
}

/** The text of a highlight, without its marks. */
export const excerptOf = (html: string): string =>
  html.replaceAll(/<\/?mark>/g, '').replaceAll(/&#(\d+);/g, (_, code) => String.fromCharCode(Number(code)));
