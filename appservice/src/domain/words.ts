// Search works on words cut and folded here, so that it behaves the same in every database locale.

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

const UNACCENTED: Record<string, string> = { ß: 'ss', ø: 'o', æ: 'ae', œ: 'oe', ł: 'l', đ: 'd', ı: 'i' };

const fold = (word: string): string =>
  word
    .normalize('NFKD')
    .toLowerCase()
    .replace(/[\u0300-\u036f]|[^\p{L}\p{M}\p{Nd}]/gu, '')
    .replace(/[ßøæœłđı]/g, (letter) => UNACCENTED[letter] ?? letter)
    .normalize('NFC');

export const wordsOf = (text: string): Word[] =>
  [...text.matchAll(WORD)]
    .map((match) => ({ start: match.index, end: match.index + match[0].length, folded: fold(match[0]) }))
    .filter((word) => word.folded !== '');

/** One ASCII word for a word, since which other characters are letters depends on the database's locale. */
export function lexemeOf({ folded }: Word): string {
  if (/^(?:[a-z]+|[0-9]+)$/.test(folded)) return folded;
  return `u${Buffer.from(folded).toString('hex')}0`.replace(/e/g, 'x');
}

export const searchText = (text: string): string => wordsOf(text).map(lexemeOf).join(' ');

/** A query as PostgreSQL's `to_tsquery` reads it: all of the terms, "phrases", `or` and -exclusion. */
export function searchQuery(query: string): string | null {
  const clauses: string[][] = [];
  let alternative = false;
  for (const [whole, minus, phrase, term] of query.matchAll(/(-?)(?:["“”]([^"“”]*)["“”]?|([^\s"“”]+))/g)) {
    const previous = clauses.at(-1);
    if (previous && !alternative && whole.toLowerCase() === 'or') {
      alternative = true;
      continue;
    }
    const lexemes = wordsOf(phrase ?? term ?? '').map(lexemeOf);
    if (lexemes.length === 0) continue;
    const clause = `${minus ? '!' : ''}(${lexemes.join(' <-> ')})`;
    if (previous && alternative) previous.push(clause);
    else clauses.push([clause]);
    alternative = false;
  }
  return clauses.length > 0 ? clauses.map((either) => `(${either.join(' | ')})`).join(' & ') : null;
}

/** Two pattern names are the same if they differ only in case or spacing. */
export const nameKey = (name: string): string => name.normalize('NFKC').toLowerCase().replace(/[\s_]/g, '');
