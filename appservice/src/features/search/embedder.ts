// Turns texts into vectors, for search and for other features. It keeps the model running, and says when it is not.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { Config } from '../../config/schema.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { spelledOut } from './abbreviations.ts';
import { type Model, openModel, Refusal } from './models.ts';

/** Somebody who waits is answered by words after this long. */
const PATIENCE_MS = 10_000;
const LONGEST_RETRY_SECONDS = { local: 600, endpoint: 15 };
const MAX_CHARACTERS = 2_000;

/** These have nothing in common, so they show what similarity a model gives to unrelated texts. */
const UNRELATED = [
  'The invoice for March is overdue.',
  'Owls hunt at night.',
  'Restart the server after the upgrade.',
  'She plays the cello in an orchestra.',
  'Add two spoons of flour and stir.',
  'Who won the match on Sunday?',
];

const dot = (a: Float32Array, b: Float32Array): number =>
  a.reduce((sum, value, at) => sum + value * (b[at] ?? 0), 0);

function unit(vector: Float32Array): Float32Array {
  const length = Math.sqrt(dot(vector, vector)) || 1;
  return vector.map((value) => value / length);
}

interface Running {
  model: Model;
  dimensions: number;
  baseline: number;
  fail: (error: unknown) => void;
}

export class Embedder {
  readonly #settings: Config['search'];
  readonly #stopping = new AbortController();
  #supervising: Promise<void> | undefined;
  #opened: Model | undefined;
  #running: Running | null = null;
  #fault: string | null = null;

  constructor(settings: Config['search']) {
    this.#settings = settings;
  }

  get isWanted(): boolean {
    return this.#settings.model !== 'none';
  }

  /** Store it beside a vector, since those of different models cannot be compared. Null while there is no model. */
  get model(): string | null {
    return this.#running && `${this.#running.model.name}/${this.#running.dimensions}`;
  }

  /** The cosine of unrelated texts. */
  get baseline(): number {
    return this.#running?.baseline ?? 0;
  }

  /** Why the model is not running, for the operator. */
  get fault(): string | null {
    return this.#fault;
  }

  /** What to tell whoever searches while there is no model. */
  get notice(): string | null {
    if (this.#running) return null;
    if (!this.isWanted) return 'Searched by words only, because search by meaning is turned off here.';
    return `Searched by words only, because the model for search by meaning is ${this.#fault === null ? 'still being set up' : 'not available at the moment'}.`;
  }

  /** The local model finds all texts in another script than Latin alike, so its vector for one would mislead. */
  reads(text: string): boolean {
    const count = (letters: RegExp) => text.match(letters)?.length ?? 0;
    return this.#settings.url !== null || 2 * count(/\p{sc=Latin}/gu) >= count(/\p{L}/gu);
  }

  /** About 0 for unrelated texts and 1 for equal ones, whichever model made the vectors. */
  similarity(a: Float32Array, b: Float32Array): number {
    return (dot(a, b) - this.baseline) / (1 - this.baseline);
  }

  /**
   * A unit vector for each text, or null if the model cannot give them now. A text that an endpoint refuses gets
   * zeros, which are similar to nothing. `background` work waits behind all else.
   */
  async embed(texts: readonly string[], { background = false } = {}): Promise<Float32Array[] | null> {
    const running = this.#running;
    if (!running) return null;
    const cut = texts.map((text) => spelledOut(text.slice(0, MAX_CHARACTERS).toWellFormed()));
    const vectors = vectorsOf(running, cut, background).catch((error: unknown) => {
      if (this.#running === running) this.#running = null;
      running.fail(error);
      return null;
    });
    if (background) return vectors;
    const answered = new AbortController();
    return Promise.race([vectors, sleep(PATIENCE_MS, null, answered)]).finally(() => {
      answered.abort();
    });
  }

  /** Does not wait for the model, which may have to be fetched. */
  start(log: Logger): void {
    if (this.isWanted) this.#supervising = this.#supervise(log);
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    this.#running?.fail(null);
    await this.#opened?.stop();
    await this.#supervising;
  }

  async #supervise(log: Logger): Promise<void> {
    const { signal } = this.#stopping;
    const longest = LONGEST_RETRY_SECONDS[this.#settings.url === null ? 'local' : 'endpoint'];
    const isStopping = () => signal.aborted;
    for (let failures = 0; !isStopping(); failures++) {
      const model = (this.#opened = openModel(this.#settings));
      const { promise: failed, resolve: fail } = Promise.withResolvers<unknown>();
      void model.ended.then(fail);
      try {
        this.#running = { model, fail, ...(await measure(model)) };
        [this.#fault, failures] = [null, 0];
        log.info({ model: this.model }, 'search by meaning is ready');
      } catch (error) {
        fail(error);
      }
      const error = await failed;
      const fault = error instanceof Error ? error.message : String(error);
      if (fault !== this.#fault && !isStopping())
        log.warn({ err: error }, 'the embedding model is not available, so search goes by words');
      [this.#running, this.#fault] = [null, fault];
      await model.stop();
      await sleep(1000 * Math.min(2 ** failures, longest), null, { signal }).catch(() => null);
    }
  }
}

async function measure(model: Model): Promise<Pick<Running, 'dimensions' | 'baseline'>> {
  const vectors = (await model.embed(UNRELATED, false)).map(unit);
  const cosines = vectors.flatMap((one, at) => vectors.slice(0, at).map((other) => dot(one, other)));
  const mean = cosines.reduce((sum, cosine) => sum + cosine) / cosines.length;
  return { dimensions: vectors[0]?.length ?? 0, baseline: Math.min(Math.max(mean, 0), 0.95) };
}

async function vectorsOf(running: Running, texts: string[], background: boolean): Promise<Float32Array[]> {
  const { model, dimensions } = running;
  try {
    const vectors = await model.embed(texts, background);
    if (vectors.some(({ length }) => length !== dimensions)) throw new Error('its vectors changed in size');
    return vectors.map(unit);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (texts.length === 1) {
      // This throws if it refuses every text, in which case this one is not to blame.
      await model.embed(UNRELATED.slice(0, 1), background);
      return [new Float32Array(dimensions)];
    }
    const vectors: Float32Array[] = [];
    for (const text of texts) vectors.push(...(await vectorsOf(running, [text], background)));
    return vectors;
  }
}

const embedders = new WeakMap<Ledger, Embedder>();

/** The embedder of the service that has this ledger. Outside a running service it has no model. */
export function embedderOf(ledger: Ledger): Embedder {
  const embedder = embedders.get(ledger) ?? new Embedder(ledger.config.search);
  embedders.set(ledger, embedder);
  return embedder;
}
