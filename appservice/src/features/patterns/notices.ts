// A proposal as people see it.
import { type Announcement, bold, event } from '../../domain/announcements.ts';
import { literal, plainText } from '../../domain/markdown.ts';
import { reactionLabel, RESONANCE } from '../../domain/reactions.ts';
import { clip } from '../../domain/storable.ts';
import type { Decoration } from '../../feature.ts';
import { needsReview, type Pattern } from './schemas.ts';
import {
  changesBetween,
  type Count,
  describePeopleMissing,
  describeVotes,
  type Piece,
  placesOf,
} from './words.ts';

export interface Card {
  pattern: Pattern;
  count: Count;
  /** The promoted pattern that it revises. */
  replaces: Pattern | null;
  /** The names of the first `VOTERS_NAMED` of its voters. */
  voterNames: readonly string[];
  /** The addresses of its evidence in Matrix. */
  evidence: readonly string[];
  /** The earlier patterns that it repeats, while it is open. */
  repeats: readonly Pattern[];
}

export const VOTERS_NAMED = 5;
const LONGEST_BAR = 10;

function votersOf({ pattern, voterNames }: Card): string {
  const others = pattern.voters.length - voterNames.length;
  const names = [...voterNames.map(literal), ...(others > 0 ? [`${others} more`] : [])];
  return new Intl.ListFormat('en-GB').format(names);
}

function progressOf(card: Card): string {
  const { filled, all } = placesOf(card.count);
  const bar = all > LONGEST_BAR ? '' : `${'●'.repeat(filled)}${'○'.repeat(all - filled)} `;
  const voters = card.pattern.voters.length > 0 ? `: ${votersOf(card)}` : '';
  const lacks = describePeopleMissing(card.count);
  return (
    `${bar}**${describeVotes(card.count)}**${voters}.${lacks ? ` ${lacks}` : ''}\n` +
    `React with ${reactionLabel(RESONANCE)} to support it.`
  );
}

/** How much is shown of the unchanged words on each side of a change, and of one change. */
const AROUND_CHANGE = 40;
const LONGEST_CHANGE = 300;
const MOST_PIECES = 16;

function pieceText({ text, change }: Piece): string {
  const words = text.trim();
  if (change !== 'kept') {
    const sign = change === 'added' ? '**' : '~~';
    return words && `${sign}${literal(clip(words, LONGEST_CHANGE))}${sign}`;
  }
  const letters = Array.from(words);
  const ends = [letters.slice(0, AROUND_CHANGE), letters.slice(-AROUND_CHANGE)].map((end) => end.join(''));
  return literal(letters.length > 3 * AROUND_CHANGE ? ends.join(' … ') : words);
}

/** A vote for a revision is also one against the pattern that it revises. */
function revisionText({ pattern, replaces }: Card): string[] {
  if (!replaces) return [];
  const changes = changesBetween(replaces, pattern).map(({ field, pieces }) => {
    const shown = pieces.map(pieceText).filter(Boolean);
    return `- ${field}: ${shown.slice(0, MOST_PIECES).join(' ')}${shown.length > MOST_PIECES ? ' …' : ''}`;
  });
  const warning = `🔁 If it is promoted, it retires ${bold(replaces.name)} from the library.`;
  return changes.length > 0 ? [`${warning} It changes this:`, changes.join('\n')] : [warning];
}

/** Another open proposal is not quoted, since its author may yet delete it and its text would stay here. */
const repeatText = ({ status, name, description }: Pattern): string =>
  status === 'promoted'
    ? `♻️ It seems to repeat ${bold(name)}, which is in the library: ${literal(clip(plainText(description), 200))}`
    : '♻️ It seems to repeat a proposal that is still open. `!commons pending` lists those.';

/** Where a proposal stands, in Markdown. */
export function statusText(card: Card): string {
  const { status, closed_reason } = card.pattern;
  const why = closed_reason ? `: ${literal(closed_reason)}` : '.';
  return {
    proposed: [...revisionText(card), ...new Set(card.repeats.map(repeatText)), progressOf(card)].join(
      '\n\n',
    ),
    promoted: needsReview(card.pattern)
      ? '⚠️ **Up for review**, because it keeps misleading.'
      : `📚 **In the pattern library**, with the resonance of ${votersOf(card)}.`,
    withdrawn: `🚫 **Withdrawn**${why}`,
    retired: `🗄️ **Retired from the pattern library**${why}`,
  }[status];
}

/** The status with the pattern's name, for where the card's text is not shown. */
export const tallyNotice = (card: Card): string => `${bold(card.pattern.name)}: ${statusText(card)}`;

/** A card shows its fields as the Markdown that they are. It quotes them, so that none can pass for the tally. */
const asWritten = (text: string): string => text.trim().replace(/\r\n?/g, '\n');

const asWrittenLine = (text: string): string => text.trim().replace(/\s+/g, ' ');

/** What follows a proposer's own words on the card. */
export function cardText(card: Card, content: string): string {
  const heading = proposalHeading(card.pattern.name);
  const links = card.evidence.map(
    (address, index, all) => `[message${all.length > 1 ? ` ${index + 1}` : ''}](${address})`,
  );
  const evidence = links.length > 0 ? [`**Evidence:** ${links.join(', ')}`] : [];
  const fields = [...patternParagraphs(card.pattern, asWritten, asWrittenLine), ...evidence]
    .join('\n\n')
    .replace(/^/gm, '> ');
  return [...(content.startsWith(heading) ? [] : [heading]), fields, statusText(card)].join('\n\n');
}

export const promotion = ({ pattern_id, name, voters }: Pattern): Announcement =>
  event(
    'pattern_promoted',
    `📚 ${bold(name)} has entered the pattern library, with the resonance of ${voters.length} ` +
      `${voters.length === 1 ? 'member' : 'members'}.`,
    { pattern_id, name },
  );

export const retirement = ({ pattern_id, name, closed_reason }: Pattern): Announcement =>
  event(
    'pattern_retired',
    `🗄️ ${bold(name)} has been retired from the pattern library${closed_reason ? `: ${literal(closed_reason)}` : '.'}`,
    {
      pattern_id,
      name,
    },
  );

export const marksText = ({ helped_by, misled_by }: Pick<Pattern, 'helped_by' | 'misled_by'>): string =>
  `helped ${helped_by.length}, misled ${misled_by.length}`;

export const COUNTED_ELSEWHERE =
  "Another Commons counts this pattern's marks. React to its card with “helped” or “misled”.";

export const UP_FOR_REVIEW = 'pattern_up_for_review';
export const KEPT = 'pattern_kept';

export const upForReview = (pattern: Pattern): Announcement =>
  event(
    UP_FOR_REVIEW,
    `⚠️ ${bold(pattern.name)} is up for review (${marksText(pattern)}), and agents are not given it meanwhile. ` +
      'A moderator can end the review with `!commons keep NAME` or `!commons retire NAME: REASON`.',
    { pattern_id: pattern.pattern_id, name: pattern.name },
  );

export const kept = ({ pattern_id, name }: Pattern): Announcement =>
  event(KEPT, `📚 ${bold(name)} has been reviewed, and stays in the pattern library.`, { pattern_id, name });

export const PROPOSAL_REFUSED = 'proposal_refused';

export const proposalRefused = (why: string): Announcement =>
  event(PROPOSAL_REFUSED, `This proposal was not opened. ${literal(why)}`, {});

export const proposalHeading = (name: string): string => `🧩 Pattern proposal: ${bold(name)}`;

/** The fields of a pattern, as Markdown paragraphs. */
export function patternParagraphs(pattern: Pattern, asDescription = literal, asText = literal): string[] {
  const { description, mathematical_analogy: analogy, phenomenology, examples } = pattern;

  return [
    asDescription(description),
    ...(analogy ? [`**Mathematical analogy:** ${asText(analogy)}`] : []),
    ...(phenomenology ? [`**Phenomenology:** ${asText(phenomenology)}`] : []),
    ...(examples.length > 0 ? ['**Examples:**', examples.map((one) => `- ${asText(one)}`).join('\n')] : []),
  ];
}

/** A card shows the proposal's fields and its tally below the proposer's words. */
export const cardDecoration = (card: Card, content: string): Decoration => ({
  below: [cardText(card, content), statusText(card)],
  isHeading: content.startsWith(proposalHeading(card.pattern.name)) && !content.includes('\n'),
});
