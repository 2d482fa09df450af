type Numbers = Int32Array | Float32Array | Float64Array;

/** A list of numbers that only grows, in a typed array. A million objects would take ten times the memory. */
export class Column<Values extends Numbers> {
  /** It is longer than `length`, and is replaced when it is full. */
  values: Values;
  length = 0;
  readonly #Values: new (length: number) => Values;

  constructor(Values: new (length: number) => Values) {
    this.#Values = Values;
    this.values = new Values(256);
  }

  at(index: number): number {
    return this.values[index] ?? 0;
  }

  set(index: number, value: number): void {
    this.values[index] = value;
  }

  /** Returns its index. */
  push(value: number): number {
    if (this.length === this.values.length) {
      const larger = new this.#Values(Math.ceil(this.length * 1.5));
      larger.set(this.values);
      this.values = larger;
    }
    this.values[this.length] = value;
    return this.length++;
  }
}

export const integers = (): Column<Int32Array> => new Column<Int32Array>(Int32Array);

/** In a column of indexes. */
export const NONE = -1;
