// Where each word stands. All texts lie end to end, and each word has the list of its positions. That takes about
// five bytes a word, and finds a phrase wherever it is.
import { type Column, integers, NONE } from './column.ts';
import { beginningsOf, isFormOf } from './word-forms.ts';

/** Finding the text at a position starts from a table with an entry for every 2^5 positions. */
const BLOCK_BITS = 5;

/** Most words, such as ids, stand once or seldom, and a column for each of those would waste memory. */
type Positions = number | number[] | Column<Int32Array>;
const SELDOM = 128;

export class WordIndex {
  readonly #positions = new Map<string, Positions>();
  readonly #byBeginning = new Map<string, string[]>();
  #length = 0;
  // For each text:
  readonly #ends = integers();
  readonly #owners = integers();
  readonly #blocks = integers();
  #removed = 0;

  /** The positions in use, and those that removed texts still take up. */
  get size(): { live: number; dead: number } {
    return { live: this.#length - this.#removed, dead: this.#removed };
  }

  /** Returns the number by which the text can be removed. */
  add(owner: number, words: readonly string[]): number {
    for (const word of words) this.#note(word, this.#length++);
    // An empty position, so that no phrase runs on into the next text.
    const end = ++this.#length;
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

  /** The owner of each place where a phrase stands. */
  ownersOf(phrase: readonly string[]): Int32Array {
    const owners = this.positionsOf(phrase).slice();
    for (let at = 0; at < owners.length; at++) owners[at] = this.ownerAt(owners[at] ?? 0);
    return owners;
  }

  /** Where a phrase starts, in rising order. The list must not be changed. */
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
    const held = this.#positions.get(word) ?? [];
    if (typeof held === 'number') return Int32Array.of(held);
    return Array.isArray(held) ? Int32Array.from(held) : held.values.subarray(0, held.length);
  }

  #note(word: string, position: number): void {
    const held = this.#positions.get(word);
    if (held === undefined) this.#learn(word, position);
    else if (typeof held === 'number') this.#positions.set(word, [held, position]);
    else if (held.push(position) === SELDOM && Array.isArray(held)) {
      const column = integers();
      for (const earlier of held) column.push(earlier);
      this.#positions.set(word, column);
    }
  }

  #learn(given: string, position: number): void {
    // A longer piece of a string is a view, which would keep the whole text in memory.
    const word = given.length <= 12 ? given : Buffer.from(given, 'utf16le').toString('utf16le');
    this.#positions.set(word, position);
    for (const beginning of beginningsOf(word)) {
      const alike = this.#byBeginning.get(beginning);
      if (alike) alike.push(word);
      else this.#byBeginning.set(beginning, [word]);
    }
  }
}
