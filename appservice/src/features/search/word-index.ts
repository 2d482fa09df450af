// Where each word stands. All texts lie end to end, and each position points back to the same word's position
// before it. That takes four bytes a word, and finds a phrase wherever it is.
import { integers, NONE } from './column.ts';
import { beginningsOf, isFormOf } from './word-forms.ts';

/** Finding the text at a position starts from a table with an entry for every 2^5 positions. */
const BLOCK_BITS = 5;

export class WordIndex {
  readonly #numbers = new Map<string, number>();
  readonly #byBeginning = new Map<string, string[]>();
  // For each word:
  readonly #latest = integers();
  readonly #counts = integers();
  // For each position:
  readonly #earlier = integers();
  // For each text:
  readonly #ends = integers();
  readonly #owners = integers();
  readonly #blocks = integers();
  #removed = 0;

  /** The positions in use, and those that removed texts still take up. */
  get size(): { live: number; dead: number } {
    return { live: this.#earlier.length - this.#removed, dead: this.#removed };
  }

  /** Returns the number by which the text can be removed. */
  add(owner: number, words: readonly string[]): number {
    for (const word of words) {
      const number = this.#numbers.get(word) ?? this.#learn(word);
      this.#latest.set(number, this.#earlier.push(this.#latest.at(number)));
      this.#counts.set(number, this.#counts.at(number) + 1);
    }
    // An empty position, so that no phrase runs on into the next text.
    const end = this.#earlier.push(NONE) + 1;
    const text = this.#ends.push(end);
    this.#owners.push(owner);
    while (this.#blocks.length << BLOCK_BITS < end) this.#blocks.push(text);
    return text;
  }

  remove(text: number): void {
    this.#owners.set(text, NONE);
    this.#removed += this.#ends.at(text) - this.#ends.at(text - 1);
  }

  /** `NONE` in a text that has been removed. */
  ownerAt(position: number): number {
    const ends = this.#ends.values;
    let text = this.#blocks.values[position >> BLOCK_BITS] ?? 0;
    while ((ends[text] ?? Infinity) <= position) text++;
    return this.#owners.values[text] ?? NONE;
  }

  /** Where a phrase starts, in rising order. */
  positionsOf([first = '', ...rest]: readonly string[]): Int32Array {
    let starts = this.#positionsOfWord(first);
    for (const [offset, word] of rest.entries()) {
      if (starts.length === 0) break;
      const next = this.#positionsOfWord(word);
      let at = 0;
      starts = starts.filter((start) => {
        while ((next[at] ?? Infinity) <= start + offset) at++;
        return next[at] === start + offset + 1;
      });
    }
    return starts;
  }

  /** The other words here that may be forms of this one. */
  formsOf(word: string): string[] {
    const alike = new Set(beginningsOf(word).flatMap((beginning) => this.#byBeginning.get(beginning) ?? []));
    return [...alike].filter((other) => other !== word && isFormOf(word, other));
  }

  #positionsOfWord(word: string): Int32Array {
    const number = this.#numbers.get(word);
    if (number === undefined) return new Int32Array();
    const positions = new Int32Array(this.#counts.at(number));
    const earlier = this.#earlier.values;
    for (let at = positions.length - 1, position = this.#latest.at(number); at >= 0; at--) {
      positions[at] = position;
      position = earlier[position] ?? NONE;
    }
    return positions;
  }

  #learn(given: string): number {
    // A copy, since a piece of a string keeps the whole of it in memory.
    const word = Buffer.from(given, 'utf16le').toString('utf16le');
    this.#numbers.set(word, this.#latest.push(NONE));
    for (const beginning of beginningsOf(word)) {
      const alike = this.#byBeginning.get(beginning);
      if (alike) alike.push(word);
      else this.#byBeginning.set(beginning, [word]);
    }
    return this.#counts.push(0);
  }
}
