// Search works on words cut and folded here, so that it behaves the same in every database locale.

import { stem as englishStem } from 'porter2';
import type { Message } from './model.ts';

export interface Word {
  start: number;
  end: number;
  /** Lower case, without accents. */
  folded: string;
}

/** The scripts that put no spaces between words, for a character class. */
export const UNSPACED = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}ーｰ`;
/** Half-width kana have their voicing marks as letters of their own. */
const MARK = String.raw`[\p{M}ﾞﾟ]`;

// Scripts without spaces go a character at a time, and are found as phrases. Letters part from digits,
// so that `phase4_protocol` and `phase 4 protocol` are the same three words.
const WORD = new RegExp(
  String.raw`[${UNSPACED}]${MARK}*|\p{Nd}{1,100}|[[\p{L}\p{M}]--[${UNSPACED}]]{1,100}`,
  'gv',
);

export const UNACCENTED: Record<string, string> = {
  ß: 'ss',
  ø: 'o',
  æ: 'ae',
  œ: 'oe',
  ł: 'l',
  đ: 'd',
  ı: 'i',
};

function fold(word: string): string {
  if (/^[A-Za-z0-9]+$/.test(word)) return word.toLowerCase();
  return word
    .normalize('NFKD')
    .toLowerCase()
    .replace(/[\u0300-\u036f]|[^\p{L}\p{M}\p{Nd}]/gu, '')
    .replace(/[ßøæœłđı]/g, (letter) => UNACCENTED[letter] ?? letter)
    .normalize('NFC');
}

/** Without their ending, words are found in any English form. PostgreSQL's dictionary has the same rules. */
const stemOf = (folded: string): string => (/^[a-z]+$/.test(folded) ? englishStem(folded) : folded);

const stems = new Map<string, string>();
const REMEMBERED = { words: 100_000, length: 12 };

function stemOfWritten(word: string): string {
  // Numbers are too many to remember, and have no other forms.
  if (word.charCodeAt(0) <= 0x39 && /^[0-9]+$/.test(word)) return word;
  let stem = stems.get(word);
  if (stem !== undefined) return stem;
  stem = stemOf(fold(word));
  if (stems.size >= REMEMBERED.words) stems.clear();
  // A longer word is a view of its whole text, which would then stay in memory.
  if (word.length <= REMEMBERED.length) stems.set(word, stem);
  return stem;
}

export const wordsOf = (text: string): Word[] =>
  [...text.matchAll(WORD)]
    .map((match) => ({ start: match.index, end: match.index + match[0].length, folded: fold(match[0]) }))
    .filter((word) => word.folded !== '');

/** One for each of `wordsOf`. */
export const stemsOf = (text: string): string[] =>
  (text.match(WORD) ?? []).map(stemOfWritten).filter((stem) => stem !== '');

const DASHED = new RegExp(String.raw`(?<![\p{L}\p{N}\-])--?(${WORD.source})`, 'gv');

/** The stems of the words that a text writes as a flag or a negative number. */
export const flagsOf = (text: string): string[] =>
  text.includes('-') ? [...text.matchAll(DASHED)].map(([, word = '']) => stemOfWritten(word)) : [];

/** What a message is found by: its text, its proposal, and its file's name. */
export function searchedParts(message: Pick<Message, 'content' | 'metadata' | 'attachment'>): string[] {
  const { content, metadata, attachment } = message;
  const proposal = metadata.pattern_proposal;
  return [
    content,
    ...(proposal ? [`${proposal.name}: ${proposal.description}`] : []),
    ...(attachment && !content.includes(attachment.name) ? [attachment.name] : []),
  ];
}

export const searchedText = (message: Parameters<typeof searchedParts>[0]): string =>
  searchedParts(message).join('\n');

/** One ASCII word for a word, since which other characters are letters depends on the database's locale. */
function lexemeOf({ folded }: Word): string {
  if (/^(?:[a-z]+|[0-9]+)$/.test(folded)) return folded;
  return `u${Buffer.from(folded).toString('hex')}0`.replace(/e/g, 'x');
}

export const searchText = (text: string): string => wordsOf(text).map(lexemeOf).join(' ');

/** Words that must stand together. */
export interface Term {
  text: string;
  stems: string[];
  quoted: boolean;
  excluded: boolean;
  /** It has a dash before it and no quotes, so it may be meant as a flag. */
  dashed: boolean;
}

/** A text must satisfy every clause, and a clause is satisfied by any of its terms. */
export type Query = Term[][];

/** After a dash, these are a flag or a number and no exclusion: `--force`, `-1`, `-la`, `-xzvf`. */
const FLAG = /^(?:-|\.?\d|(?:[a-z]{1,2}|[b-df-hj-np-tv-z]{3,5})(?![\p{L}]))/iu;

/** Reads words, "phrases", `or` and -exclusion. */
export function parseQuery(query: string): Query {
  const clauses: Query = [];
  let alternative = false;
  for (const [whole, minus, phrase, word] of query.matchAll(/(-?)(?:["“”]([^"“”]*)["“”]?|([^\s"“”]+))/g)) {
    const previous = clauses.at(-1);
    if (previous && !alternative && whole.toLowerCase() === 'or') {
      alternative = true;
      continue;
    }
    const [text, quoted] = [phrase ?? word ?? '', phrase !== undefined];
    const excluded = minus === '-' && (quoted || !FLAG.test(text));
    const term = { text, stems: stemsOf(text), quoted, excluded, dashed: minus === '-' && !quoted };
    if (term.stems.length === 0) continue;
    if (previous && alternative) previous.push(term);
    else clauses.push([term]);
    alternative = false;
  }
  return clauses;
}

export const startsAt = (stems: readonly string[], at: number, phrase: readonly string[]): boolean =>
  phrase.every((stem, offset) => stems[at + offset] === stem);

/** `-name` leaves out the texts with that word, but not one that has the flag `-name` itself. */
export function satisfies(text: string, query: Query): boolean {
  const stems = stemsOf(text);
  const holds = ({ stems: phrase, excluded, dashed }: Term) => {
    const present = stems.some((_, at) => startsAt(stems, at, phrase));
    return excluded ? !present || (dashed && flagsOf(text).includes(phrase[0] ?? '')) : present;
  };
  return query.length > 0 && query.every((clause) => clause.some(holds));
}

function tsQuery(query: Query, between: string): string | null {
  const written = ({ text, excluded }: Term) =>
    `${excluded ? '!' : ''}(${wordsOf(text).map(lexemeOf).join(between)})`;
  return query.map((clause) => `(${clause.map(written).join(' | ')})`).join(' & ') || null;
}

/** A query as PostgreSQL's `to_tsquery` reads it. */
export const searchQuery = (query: string): string | null => tsQuery(parseQuery(query), ' <-> ');

/**
 * A wider query, whose matches `satisfies` then checks. PostgreSQL keeps only 256 positions of a word, so by itself
 * it would miss a phrase in a long text. Null matches everything.
 */
export const candidateQuery = (query: Query): string | null =>
  tsQuery(
    query.filter((clause) => !clause.some((term) => term.excluded)),
    ' & ',
  );

/** Two pattern names are the same if they differ only in case or spacing. */
export const nameKey = (name: string): string => name.normalize('NFKC').toLowerCase().replace(/[\s_]/g, '');
