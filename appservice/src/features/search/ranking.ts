// Scoring the chosen messages for a query. A score is for each slot, and `NO_MATCH` leaves its message out.
import { parseQuery, type Query, type Term } from '../../domain/words.ts';
import { NONE } from './column.ts';
import { label, type MessageIndex, narrow } from './message-index.ts';

export const NO_MATCH = -1;

const flagOf = (index: MessageIndex, { stems }: Pick<Term, 'stems'>): Uint8Array =>
  index.having([label('flag', stems[0] ?? '')]);

/** Leaves chosen only what `satisfies` in domain/words.ts would accept. */
export function enforce(index: MessageIndex, chosen: Uint8Array, clauses: Query): void {
  for (const clause of clauses) {
    const satisfied = new Uint8Array(chosen.length);
    for (const term of clause) {
      const present = index.having(term.stems);
      const asFlag = term.excluded && term.dashed ? flagOf(index, term) : null;
      for (let slot = 0; slot < chosen.length; slot++)
        if (term.excluded ? !present[slot] || asFlag?.[slot] : present[slot]) satisfied[slot] = 1;
    }
    narrow(chosen, satisfied);
  }
}

function joined(lists: Int32Array[]): Int32Array {
  if (lists.length === 1 && lists[0]) return lists[0];
  const all = new Int32Array(lists.reduce((sum, list) => sum + list.length, 0));
  lists.reduce((from, list) => (all.set(list, from), from + list.length), 0);
  return all.sort();
}

/** For each shortest stretch of a text that has a position of every list, the text scores more the shorter it is. */
function addCovers(index: MessageIndex, lists: Int32Array[], width: number, scores: Float32Array): void {
  const cursors = new Int32Array(lists.length);
  for (let end = 0; ;) {
    let [start, first] = [Infinity, 0];
    for (let which = 0; which < lists.length; which++)
      end = Math.max(end, lists[which]?.[cursors[which] ?? 0] ?? Infinity);
    if (end === Infinity) return;
    for (let which = 0; which < lists.length; which++) {
      const list = lists[which] ?? cursors;
      let at = cursors[which] ?? 0;
      while (at + 1 < list.length && (list[at + 1] ?? 0) <= end) at++;
      cursors[which] = at;
      if ((list[at] ?? 0) < start) [start, first] = [list[at] ?? 0, which];
    }
    cursors[first] = (cursors[first] ?? 0) + 1;
    const slot = index.words.ownerAt(start);
    if (slot !== NONE && (start === end || slot === index.words.ownerAt(end)))
      scores[slot] = (scores[slot] ?? 0) + 1 / (1 + Math.max(0, end - start + 1 - width));
  }
}

/** Every clause must hold. The score is the cover density of PostgreSQL's `ts_rank_cd`, by the text's length. */
export function byWords(index: MessageIndex, chosen: Uint8Array, q: string): Float32Array {
  const query = parseQuery(q);
  const { plain = [], mixed = [] } = Object.groupBy(query, (clause) =>
    clause.some((term) => term.excluded) ? 'mixed' : 'plain',
  );
  enforce(index, chosen, mixed);
  const scores = new Float32Array(chosen.length);
  const distinct = [
    ...new Map(plain.map((clause) => [String(clause.map((term) => term.stems)), clause])).values(),
  ];
  const lists = distinct.map((clause) => joined(clause.map(({ stems }) => index.words.positionsOf(stems))));
  if (lists.length > 0) addCovers(index, lists, lists.length, scores);
  const lengths = index.lengths.values;
  for (let slot = 0; slot < scores.length; slot++) {
    const covers = scores[slot] ?? 0;
    if (!chosen[slot] || (covers === 0 && lists.length > 0)) scores[slot] = NO_MATCH;
    else if (covers > 0) scores[slot] = (0.1 * covers) / Math.log(1 + (lengths[slot] ?? 0));
  }
  favourFlags(index, query, scores);
  return scores;
}

export function favour(scores: Float32Array, flags: Uint8Array, factor: number): void {
  for (let slot = 0; slot < scores.length; slot++)
    if (flags[slot] && (scores[slot] ?? 0) > 0) scores[slot] = (scores[slot] ?? 0) * factor;
}

/** Doubles the score of a message that writes a flag or a negative number as the query does. */
export function favourFlags(index: MessageIndex, query: Query, scores: Float32Array): void {
  for (const term of query.flat()) if (term.dashed) favour(scores, flagOf(index, term), 2);
}

/** The slots with the highest scores, in order. Of equal ones the later comes first. */
export function best(scores: Float32Array, count: number): number[] {
  const kept: number[] = [];
  let least = NO_MATCH;
  const trim = () => {
    kept.sort((a, b) => (scores[b] ?? 0) - (scores[a] ?? 0) || b - a).splice(count);
    return scores[kept.at(-1) ?? 0] ?? NO_MATCH;
  };
  for (let slot = scores.length - 1; slot >= 0; slot--)
    if ((scores[slot] ?? NO_MATCH) > least && kept.push(slot) > 2 * count + 1_000) least = trim();
  trim();
  return kept;
}
