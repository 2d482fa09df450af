// How a name is recognised in any script: which differences in spelling do not matter, and where a name ends.
import { UNACCENTED, UNSPACED } from './words.ts';

const CASED = String.raw`\p{sc=Latin}\p{sc=Greek}\p{sc=Cyrillic}`;
const NO_SPACES = String.raw`${UNSPACED}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}\p{sc=Tibetan}`;

/** An `@` after a letter or a digit is part of an e-mail address, except in scripts that attach words to it. */
export const AT_SIGN = new RegExp(String.raw`(?<![${CASED}\u0300-\u036f\p{N}_+@])[@＠]`, 'gv');

/** Accents, the vowel points of Hebrew and Arabic, and what is invisible. */
const IGNORED = /[\u0300-\u036f]|[\u0591-\u05bd]|[\u064b-\u065f]|[\u0640\p{Cf}\p{Variation_Selector}]/gu;
const SAME: Record<string, string> = { ...UNACCENTED, ς: 'σ', '’': "'", ی: 'ي', ک: 'ك' };

function foldCharacter(character: string): string {
  if (/^\s/.test(character)) return ' ';
  if (character.length === 1 && character < '\x7f') return character === '_' ? '-' : character.toLowerCase();
  return character
    .normalize('NFKD')
    .toLowerCase()
    .replace(IGNORED, '')
    .replace(/[_\p{Pd}]/gu, '-')
    .replace(/./gu, (letter) => SAME[letter] ?? letter);
}

/** A run of spaces, or a letter with its marks. Decomposed Hangul and half-width kana have letters for marks. */
const CHARACTER = /\s+|.(?:\p{M}|[\u1160-\u11ff]|[\uff9e\uff9f])*/suy;

/** The characters of a text from a place on, each as it is compared and with the place where it ends. */
export function* charactersFrom(text: string, start: number): Generator<{ folded: string; end: number }> {
  for (let end = start; end < text.length;) {
    CHARACTER.lastIndex = end;
    const character = CHARACTER.exec(text)?.[0] ?? text.charAt(end);
    end += character.length;
    yield { folded: foldCharacter(character), end };
  }
}

/** Two spellings of a name are the same if this gives the same for both. */
export const foldName = (name: string): string =>
  /^[ -~]*$/.test(name)
    ? name.toLowerCase().replaceAll('_', '-').replace(/ {2,}/g, ' ')
    : Array.from(charactersFrom(name, 0), ({ folded }) => folded).join('');

const KOREAN_PARTICLES =
  /^(?:님|씨|아|야|이|가|은|는|을|를|의|도|만|과|와|랑|께서|께|에게|한테|에|서|부터|하고|으로|로|요){1,4}(?!\p{L})/u;
const JAPANESE_TITLE = /^-(?:san|sama|kun|chan|senpai|sensei)(?!\p{L})/iu;
const MORE_OF_AN_ID = new RegExp(
  String.raw`^(?:[._\-]+(?<!\.\.|--)[${CASED}\p{N}]|:(?:[\w\-]+[.:]\w|localhost))`,
  'v',
);

const SCRIPTS = [
  ['unspaced', new RegExp(`[${NO_SPACES}]`, 'v')],
  ['hangul', /\p{sc=Hangul}/u],
  ['cased', new RegExp(String.raw`[${CASED}\p{N}]`, 'v')],
  ['other', /\p{L}/u],
] as const;

const scriptOf = (letter = '') => SCRIPTS.find(([, pattern]) => pattern.test(letter))?.[0];

/** Whether what follows a name makes another word of it. A particle does not, nor does a change of script. */
export function wordGoesOn(text: string, end: number): boolean {
  const after = text.slice(end, end + 80).normalize();
  if (MORE_OF_AN_ID.test(after)) return !JAPANESE_TITLE.test(after);
  const next = scriptOf(/^[\p{L}\p{N}]/u.exec(after)?.[0]);
  if (next === undefined || next === 'unspaced') return false;
  const last = scriptOf(/(\P{M})\p{M}*$/u.exec(text.slice(Math.max(0, end - 8), end))?.[1]);
  return next === last && !(next === 'hangul' && KOREAN_PARTICLES.test(after));
}
