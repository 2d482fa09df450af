// Chooses the few messages that best stand for many.
import { wordsOf } from '../../domain/words.ts';

export interface Candidate {
  content: string;
  /** How many members have replied or reacted to it. */
  responses: number;
}

/** Only the start of a message is quoted, so only that counts. */
const WEIGHED_LENGTH = 400;
/** A message that adds less than this share of what the best one added is not worth its line. */
const LEAST_GAIN = 0.1;

/** Numbers are left out, or a line that repeats with a new count would look new each time. */
const termsOf = (text: string): Set<string> =>
  new Set(
    wordsOf(text.slice(0, WEIGHED_LENGTH))
      .map((word) => word.folded)
      .filter((word) => !/^\p{Nd}+$/u.test(word)),
  );

/**
 * Picks messages one at a time, each for the words that no earlier pick has covered. A word weighs most if it recurs
 * without being everywhere, and a message weighs more if members responded to it. The picks keep their order.
 */
export function highlightsOf<One extends Candidate>(messages: readonly One[], limit: number): One[] {
  const left = new Map(messages.map((message) => [message, termsOf(message.content)]));
  const counts = new Map<string, number>();
  for (const terms of left.values()) for (const term of terms) counts.set(term, (counts.get(term) ?? 0) + 1);
  const weights = new Map(
    [...counts].map(([term, count]) => [term, Math.log(1 + count) * Math.log((messages.length + 1) / count)]),
  );
  const gainOf = ([message, terms]: [One, Set<string>]): number =>
    ([...terms].reduce((sum, term) => sum + (weights.get(term) ?? 0), 0) / Math.sqrt(terms.size || 1)) *
    (1 + Math.log2(1 + message.responses));

  const picked = new Set<One>();
  for (let least = 0; picked.size < limit && left.size > 0;) {
    const best = [...left]
      .map((entry) => ({ entry, gain: gainOf(entry) }))
      .reduce((one, other) => (other.gain > one.gain ? other : one));
    if (best.gain <= least) break;
    least ||= best.gain * LEAST_GAIN;
    const [message, terms] = best.entry;
    picked.add(message);
    left.delete(message);
    for (const term of terms) weights.delete(term);
  }
  return messages.filter((message) => picked.has(message));
}
