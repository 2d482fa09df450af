// The vectors of all passages, a byte for each dimension. A search compares their signs alone, which takes a bit for
// each dimension, and then works out the cosine of only the nearest.
import { Column, integers, NONE } from './column.ts';

const PAGE_BITS = 12;
const PAGE = 1 << PAGE_BITS;
/** So many passages get their exact cosine. */
const COMPARED = 10_000;

/** As vectors are stored. Each is scaled to fill a byte, which leaves its direction as it is. */
export function encodeVectors(vectors: readonly Float32Array[]): string {
  const scaled = vectors.map((vector) => {
    const largest = vector.reduce((most, value) => Math.max(most, Math.abs(value)), 0) || 1;
    return Buffer.from(Int8Array.from(vector, (value) => Math.round((127 * value) / largest)).buffer);
  });
  return Buffer.concat(scaled).toString('base64');
}

function countBits(word: number): number {
  const pairs = word - ((word >>> 1) & 0x55555555);
  const nibbles = (pairs & 0x33333333) + ((pairs >>> 2) & 0x33333333);
  return Math.imul((nibbles + (nibbles >>> 4)) & 0x0f0f0f0f, 0x01010101) >>> 24;
}

export class VectorIndex {
  /** As `Embedder` names it, with the number of dimensions last. */
  readonly model: string;
  readonly #dimensions: number;
  readonly #words: number;
  /** In pages, so that growing never needs twice the memory. */
  readonly #pages: Int8Array[] = [];
  // For each passage:
  readonly #signs = integers();
  readonly #lengths = new Column<Float32Array>(Float32Array);
  readonly #owners = integers();
  /** For each owner, its first passage. The others follow it. */
  readonly #firsts = integers();
  #removed = 0;

  constructor(model: string) {
    this.model = model;
    this.#dimensions = Number(model.split('/').at(-1));
    this.#words = Math.ceil(this.#dimensions / 32);
  }

  get size(): { live: number; dead: number } {
    return { live: this.#owners.length - this.#removed, dead: this.#removed };
  }

  has(owner: number): boolean {
    return owner < this.#firsts.length && this.#firsts.at(owner) !== NONE;
  }

  put(owner: number, encoded: string): void {
    this.remove(owner);
    const { buffer, byteOffset, length } = Buffer.from(encoded, 'base64');
    const dimensions = this.#dimensions;
    while (this.#firsts.length <= owner) this.#firsts.push(NONE);
    this.#firsts.set(owner, this.#owners.length);
    for (let from = 0; from + dimensions <= length; from += dimensions) {
      const vector = new Int8Array(buffer, byteOffset + from, dimensions);
      const passage = this.#owners.push(owner);
      if (passage % PAGE === 0) this.#pages.push(new Int8Array(PAGE * dimensions));
      this.#pages.at(-1)?.set(vector, (passage % PAGE) * dimensions);
      let squares = 0;
      for (let word = 0; word < this.#words; word++) {
        let signs = 0;
        for (let bit = 0, at = 32 * word; bit < 32 && at < dimensions; bit++, at++) {
          const value = vector[at] ?? 0;
          squares += value * value;
          signs |= (value >>> 31) << bit;
        }
        this.#signs.push(signs);
      }
      this.#lengths.push(Math.sqrt(squares) || 1);
    }
  }

  remove(owner: number): void {
    for (const passage of this.#passagesOf(owner)) {
      this.#owners.set(passage, NONE);
      this.#removed++;
    }
    if (this.has(owner)) this.#firsts.set(owner, NONE);
  }

  /** For each owner, the cosine of its best passage with a unit vector. It is 0 for those not chosen or not near. */
  cosines(query: Float32Array, chosen: Uint8Array): Float32Array {
    const cosines = new Float32Array(chosen.length);
    for (const passage of this.#nearest(query, chosen)) {
      const owner = this.#owners.at(passage);
      cosines[owner] = Math.max(cosines[owner] ?? 0, this.#cosine(query, passage));
    }
    return cosines;
  }

  /** Which of an owner's passages is nearest, counted from 0. */
  bestPassage(query: Float32Array, owner: number): number {
    const cosines = this.#passagesOf(owner).map((passage) => this.#cosine(query, passage));
    return Math.max(0, cosines.indexOf(Math.max(...cosines)));
  }

  #passagesOf(owner: number): number[] {
    const passages: number[] = [];
    if (!this.has(owner)) return passages;
    for (let at = this.#firsts.at(owner); at < this.#owners.length && this.#owners.at(at) === owner; at++)
      passages.push(at);
    return passages;
  }

  #cosine(query: Float32Array, passage: number): number {
    const page = this.#pages[passage >> PAGE_BITS] ?? new Int8Array();
    const from = (passage % PAGE) * query.length;
    let sum = 0;
    for (let at = 0; at < query.length; at++) sum += (query[at] ?? 0) * (page[from + at] ?? 0);
    return sum / this.#lengths.at(passage);
  }

  /** The passages whose signs differ least from the query's. */
  #nearest(query: Float32Array, chosen: Uint8Array): number[] {
    const [words, signs, owners, count] = [
      this.#words,
      this.#signs.values,
      this.#owners.values,
      this.#owners.length,
    ];
    const asked = new Int32Array(words);
    query.forEach((value, at) => (asked[at >> 5] = (asked[at >> 5] ?? 0) | (Number(value < 0) << (at & 31))));

    const distances = new Uint16Array(count).fill(0xffff);
    const atDistance = new Int32Array(this.#dimensions + 1);
    for (let passage = 0; passage < count; passage++) {
      const owner = owners[passage] ?? NONE;
      if (owner === NONE || !chosen[owner]) continue;
      let distance = 0;
      for (let word = 0, from = passage * words; word < words; word++)
        distance += countBits((signs[from + word] ?? 0) ^ (asked[word] ?? 0));
      distances[passage] = distance;
      atDistance[distance] = (atDistance[distance] ?? 0) + 1;
    }

    let [farthest, room] = [0, COMPARED];
    while (farthest < this.#dimensions && (atDistance[farthest] ?? 0) < room)
      room -= atDistance[farthest++] ?? 0;
    const nearest: number[] = [];
    for (let passage = count - 1; passage >= 0; passage--) {
      const distance = distances[passage] ?? 0xffff;
      if (distance < farthest || (distance === farthest && room-- > 0)) nearest.push(passage);
    }
    return nearest;
  }
}
