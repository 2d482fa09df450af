// The same words in Matrix and on the dashboard, which imports this file.
import { diffWords } from 'diff';
import { counted } from '../../domain/counted.ts';
import type { Mark, PatternView } from './schemas.ts';

export type Count = Pick<
  PatternView,
  'resonance_count' | 'threshold' | 'human_vote_count' | 'human_votes_required'
>;

const peopleMissing = (count: Count): number =>
  Math.max(0, count.human_votes_required - count.human_vote_count);

/** How far a proposal has come. Agents' votes never fill the places that are kept for people. */
export function placesOf(count: Count): { filled: number; all: number } {
  const all = Math.max(count.threshold, count.human_votes_required);
  return { filled: Math.min(count.resonance_count, all - peopleMissing(count)), all };
}

/** "1 of 3 votes", or only "4 votes" once the number is no longer what a proposal lacks. */
export function describeVotes(count: Count): string {
  const { filled, all } = placesOf(count);
  const votes = count.resonance_count;
  return votes > filled ? counted(votes, 'vote') : `${votes} of ${counted(all, 'vote')}`;
}

/** A sentence about the people's votes that an open proposal lacks, or null. */
export function describePeopleMissing(count: Count): string | null {
  const missing = peopleMissing(count);
  if (missing === 0) return null;
  const more = count.human_vote_count > 0 ? ' more' : '';
  return `It still needs ${missing}${more} from ${missing === 1 ? 'a person' : 'people'}.`;
}

/** For a list, where the tally follows a name. */
export const describeTally = (count: Count): string =>
  [describeVotes(count), describePeopleMissing(count)].filter(Boolean).join('. ');

/** The reaction that gives a mark. `place` says which of an answer's patterns is meant, if it used several. */
export const markReaction = (mark: Mark, place?: number): string =>
  `${mark === 'helped' ? '👍' : '👎'} ${place === undefined ? '' : `#${place} `}${mark}`;

type Wording = Pick<
  PatternView,
  'name' | 'description' | 'mathematical_analogy' | 'phenomenology' | 'examples'
>;

export interface Piece {
  text: string;
  change: 'kept' | 'added' | 'removed';
}

/** A text with more changed words than this is shown as replaced whole, which also bounds the time to compare. */
const MOST_EDITS = 300;

function piecesOf(before: string, after: string): Piece[] {
  const changes = diffWords(before, after, { maxEditLength: MOST_EDITS });
  const pieces: Piece[] = changes?.map(({ value, added, removed }) => ({
    text: value,
    change: added ? 'added' : removed ? 'removed' : 'kept',
  })) ?? [
    { text: before, change: 'removed' },
    { text: after, change: 'added' },
  ];
  return pieces.filter(({ text }) => text !== '');
}

const FIELDS: [string, (wording: Wording) => string][] = [
  ['Name', ({ name }) => name],
  ['Description', ({ description }) => description],
  ['Mathematical analogy', ({ mathematical_analogy }) => mathematical_analogy ?? ''],
  ['Phenomenology', ({ phenomenology }) => phenomenology ?? ''],
  ['Examples', ({ examples }) => examples.join('\n')],
];

/** The fields that a revision changes, word by word. */
export const changesBetween = (before: Wording, after: Wording): { field: string; pieces: Piece[] }[] =>
  FIELDS.filter(([, textOf]) => textOf(before) !== textOf(after)).map(([field, textOf]) => ({
    field,
    pieces: piecesOf(textOf(before), textOf(after)),
  }));
