import { createWriteStream } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { z } from 'zod';
import { ToolError } from '../../../bin/launcher/tool-error.js';

/** This is short, because a machine whose packets are dropped waits this long at every start. */
const ANSWER_SECONDS = 5;
const SILENCE_SECONDS = 30;
const LARGEST_MB = 500;
const MB = 1_000_000;

const networkFault = z.object({ cause: z.object({ code: z.string() }) });

/** One file from the web. Every failure is a `ToolError` that names the host, and never the rest of the URL. */
export class Download {
  readonly #url: URL;
  readonly #stop: AbortSignal | undefined;
  readonly #cancel = new AbortController();
  #timer: NodeJS.Timeout | undefined;

  constructor(url: URL, stop?: AbortSignal) {
    this.#url = url;
    this.#stop = stop;
  }

  /** Resolves once the host has begun to answer. `close` must follow. */
  async open(): Promise<Response> {
    const signal = AbortSignal.any([this.#cancel.signal, ...(this.#stop ? [this.#stop] : [])]);
    const response = await this.#within(ANSWER_SECONDS, 'cannot be reached', () =>
      fetch(this.#url, { signal }),
    );
    if (!response.ok) throw new ToolError(`${this.#url.host} answered ${response.status}`);
    return response;
  }

  /** Progress goes to standard error, a line for each fifth, so that it reads the same in a log. */
  async save({ body, headers }: Response, file: string): Promise<void> {
    const total = Number(headers.get('content-length'));
    const step = total > 0 ? total / 5 : 5 * MB;
    const megabytes = (bytes: number) => (bytes / MB).toFixed(1);
    const resetTimer = () => this.#timer?.refresh();
    const tooLarge = new ToolError(`${this.#url.host} sent more than ${LARGEST_MB} MB`);

    async function* counted() {
      let received = 0;
      for await (const chunk of (body ?? []) as AsyncIterable<Uint8Array>) {
        resetTimer();
        const before = received;
        received += chunk.length;
        if (received > LARGEST_MB * MB) throw tooLarge;
        if (received === total || Math.floor(received / step) > Math.floor(before / step))
          console.error(`  ${megabytes(received)}${total > 0 ? ` of ${megabytes(total)}` : ''} MB`);
        yield chunk;
      }
    }
    await this.#within(SILENCE_SECONDS, 'stopped sending', () => pipeline(counted, createWriteStream(file)));
  }

  close(): void {
    this.#cancel.abort();
  }

  async #within<Result>(seconds: number, failing: string, step: () => Promise<Result>): Promise<Result> {
    this.#timer = setTimeout(this.close.bind(this), seconds * 1000);
    try {
      return await step();
    } catch (error) {
      this.#stop?.throwIfAborted();
      // An error from a system call is the disk's fault, so it is not reported as the host's.
      if (error instanceof ToolError || (error as NodeJS.ErrnoException).syscall !== undefined) throw error;
      const why = this.#cancel.signal.aborted
        ? `silent for ${seconds} s`
        : (networkFault.safeParse(error).data?.cause.code ?? 'a network error');
      throw new ToolError(`${this.#url.host} ${failing} (${why})`);
    } finally {
      clearTimeout(this.#timer);
    }
  }
}
