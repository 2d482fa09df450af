// How long a turn waits for a model, and how often it asks again.
import { FinalError } from '../../client/index.ts';
import { rest } from '../../client/timing.ts';
import type { ModelSettings } from '../config/hosted.ts';
import { type Context, noteIfSlow } from './context.ts';
import { explain, ModelFailure, titleOf } from './failures.ts';
import { limitsOf } from './providers.ts';
import { withoutQuotation } from './secrets.ts';

const RETRY_PAUSES_MS = [500, 2_000];
/** Retries end by this time, so that the asker soon hears of a failure. The inbox then retries for minutes. */
const RETRY_WITHIN_MS = 5_000;

/** Aborts a call whose model falls silent, and tells the asker well before that. */
export function watchSilence(context: Context, model: ModelSettings, call: AbortController) {
  const { silenceSeconds } = limitsOf(model);
  const silent = new ModelFailure(
    'silent',
    `${titleOf(model)} did not answer within ${silenceSeconds} seconds.`,
  );
  const giveUp = setTimeout(call.abort.bind(call), silenceSeconds * 1000, silent);
  const warn = noteIfSlow(context, titleOf(model));
  return {
    heard: () => [giveUp.refresh(), warn.refresh()],
    end() {
      clearTimeout(giveUp);
      clearTimeout(warn);
    },
  };
}

/** Decides what follows each failure of a chain of models, and makes the error when none is left. */
export class Failures {
  readonly #context: Context;
  readonly #final: ModelFailure[] = [];
  #retries = 0;
  #began = performance.now();

  constructor(context: Context) {
    this.#context = context;
  }

  explain(error: unknown, model: ModelSettings): ModelFailure {
    this.#context.work.signal.throwIfAborted();
    return explain(error, model, this.#context.host.env);
  }

  /** Waits and returns true if the same model should be tried again. */
  async retries(failure: ModelFailure): Promise<boolean> {
    const usual = RETRY_PAUSES_MS[this.#retries++] ?? Infinity;
    const pause = Math.max(usual * (0.75 + Math.random() / 2), failure.retryAfterMs ?? 0);
    if (failure.kind === 'passing' && performance.now() + pause < this.#began + RETRY_WITHIN_MS) {
      await rest(pause, this.#context.work.signal);
      return true;
    }
    this.#context.host.log.warn(withoutQuotation(failure.message));
    this.#final.push(failure);
    // The fallbacks get one retry between them, or a long chain would keep the asker waiting.
    if (this.#final.length === 1) this.#began = performance.now() - RETRY_WITHIN_MS + 1_000;
    this.#retries = 0;
    return false;
  }

  get error(): Error {
    const message = this.#final
      .map((one, index, all) => (index < all.length - 1 ? withoutQuotation(one.message) : one.message))
      .join(' ');
    const mayPass = this.#final.some(({ kind }) => kind === 'passing' || kind === 'silent');
    return mayPass ? new Error(message) : new FinalError(message);
  }
}
