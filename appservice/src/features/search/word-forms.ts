// The looser reading of words in a search by meaning: what a question is about, and other forms of its words.
import { parseQuery, stemsOf, type Term, UNSPACED } from '../../domain/words.ts';
import { ABBREVIATIONS } from './abbreviations.ts';

const STOP_WORDS = new Set(
  stemsOf(`a about after all also am an and any anyone are as at be been before being both but by can could d did do
    does doing for from had has have he her here hers him his how i if in into is it its ll m me my no not of on or our
    re s she should so some someone t than that the their them then there these they this those to us ve was we were
    what when where which while who whom whose why will with would you your`),
);

const HANGUL = /^\p{sc=Hangul}/u;
const IS_UNSPACED = new RegExp(`^[${UNSPACED}]`, 'v');
/** Arabic and Hebrew write the article, "and" and some prepositions onto the front of a word. */
const LEADING_PARTICLES = /^(?:[وف]?(?:[بك]?ال|لل|[بلك])?|ו?ש?[בכלמ]?ה?)$/u;

/** The word, and what is left of it without each run of letters at its front that may be particles. */
const withoutParticles = (word: string): string[] =>
  [0, 1, 2, 3, 4]
    .filter((cut) => cut === 0 || (word.length - cut >= 3 && LEADING_PARTICLES.test(word.slice(0, cut))))
    .map((cut) => word.slice(cut));

/** Two forms of a word have one of these in common. */
export const beginningsOf = (word: string): string[] =>
  /^\p{L}[\p{L}\p{M}]*$/u.test(word)
    ? withoutParticles(word).map((rest) => rest.slice(0, HANGUL.test(rest) ? 1 : 3))
    : [];

/** The Korean particles that most often follow a noun. */
const TRAILING_PARTICLE = /^[이가은는을를의에와과도만로]$/u;

function sharesStem(asked: string, found: string): boolean {
  let shared = 0;
  while (shared < asked.length && asked[shared] === found[shared]) shared++;
  const [ending, foundEnding] = [asked.length - shared, found.length - shared];
  // A syllable is one character.
  if (HANGUL.test(asked))
    return shared >= 2
      ? ending <= 3
      : shared === 1 &&
          [asked, found].every((word) => word.length === 1 || TRAILING_PARTICLE.test(word.slice(1)));
  // English endings are gone already, so among Latin letters more must agree before it is no coincidence.
  const least = /^[a-z]/.test(asked) ? 4 : 3;
  if (ending === 0) return shared >= least;
  return shared > least && Math.max(ending, foundEnding) <= 3 && 2 * ending < shared;
}

/**
 * Whether a stem that was found may be a form of one that was asked for, in any language: it goes on from it, or it
 * differs only in its ending or in a particle.
 */
export const isFormOf = (asked: string, found: string): boolean =>
  asked === found ||
  (beginningsOf(asked).length > 0 &&
    withoutParticles(asked).some((one) => withoutParticles(found).some((other) => sharesStem(one, other))));

/** One thing that a query asks about. */
export interface Keyword {
  stems: string[];
  /** Other phrases for the same thing. */
  synonyms: string[][];
  /** It is a single word without quotes, so its other forms count. */
  inflects: boolean;
  /** Two characters from a text without spaces, which may belong to different words. */
  isGuess: boolean;
  dashed: boolean;
}

const SYNONYMS = [...ABBREVIATIONS].map(([short, long]) => [stemsOf(short), stemsOf(long)] as const);

const synonymsOf = (stems: string[]): string[][] =>
  SYNONYMS.flatMap(([short, long]) =>
    short.join() === stems.join() ? [long] : long.join() === stems.join() ? [short] : [],
  );

/** Text without spaces has no words to go by, so it is taken two characters at a time. */
function piecesOf(stems: string[]): string[][] {
  if (stems.length > 2 && stems.some((stem) => IS_UNSPACED.test(stem)))
    return stems.flatMap((stem, at) => {
      const next = stems[at + 1] ?? '';
      return !IS_UNSPACED.test(stem) ? [[stem]] : IS_UNSPACED.test(next) ? [[stem, next]] : [];
    });
  // An identifier with a number in it means nothing in pieces. "Ada's" and "left-handed" do.
  return stems.some((stem) => /^\d/.test(stem) || IS_UNSPACED.test(stem))
    ? [stems]
    : stems.map((stem) => [stem]);
}

export const isStopWord = ({ stems, inflects }: Keyword): boolean =>
  inflects && STOP_WORDS.has(stems[0] ?? '');

/** Words such as "how" and "the" are left out, unless the query has no others. */
export function keywordsOf(query: string): Keyword[] {
  const all = parseQuery(query)
    .flat()
    .filter((term) => !term.excluded)
    .flatMap(({ stems: whole, quoted, dashed }) =>
      (quoted || dashed ? [whole] : piecesOf(whole)).map((stems) => ({
        stems,
        synonyms: quoted ? [] : synonymsOf(stems),
        inflects: !quoted && !dashed && stems.length === 1,
        isGuess: stems !== whole && IS_UNSPACED.test(stems[0] ?? ''),
        dashed,
      })),
    );
  const distinct = [...new Map(all.map((keyword) => [keyword.stems.join(), keyword])).values()];
  const telling = distinct.filter((keyword) => !isStopWord(keyword));
  return telling.length > 0 ? telling : distinct;
}

/** A query by words that is nearest to one by meaning: its phrases and exclusions hold, and one other word will do. */
export function loosened(query: string): string {
  const terms = parseQuery(query).flat();
  const binding = terms.filter(({ quoted, excluded }) => quoted || excluded);
  const loose = terms.filter(
    (term) => !binding.includes(term) && !term.stems.every((stem) => STOP_WORDS.has(stem)),
  );
  const written = ({ text, excluded }: Term) => `${excluded ? '-' : ''}"${text}"`;
  return loose.length === 0 ? query : [loose.map(written).join(' or '), ...binding.map(written)].join(' ');
}
