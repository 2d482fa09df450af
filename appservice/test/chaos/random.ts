import { hash } from 'node:crypto';

/** Seeded choices. Each actor has its own, so that what it does is the same however the others are timed. */
export class Random {
  readonly #seed: string;
  #drawn = 0;

  constructor(...seed: (string | number)[]) {
    this.#seed = seed.join(' ');
  }

  /** From 0 up to but not including `limit`. */
  below(limit: number): number {
    return hash('sha256', `${this.#seed} ${this.#drawn++}`, 'buffer').readUInt32BE() % limit;
  }

  pick<Item>(items: readonly Item[]): Item {
    const item = items[this.below(items.length)];
    if (item === undefined) throw new Error('There is nothing to pick.');
    return item;
  }

  shuffled<Item>(items: readonly Item[]): Item[] {
    const left = [...items];
    return items.flatMap(() => left.splice(this.below(left.length), 1));
  }
}
