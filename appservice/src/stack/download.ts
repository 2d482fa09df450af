import { createHash } from 'node:crypto';
import { createReadStream, createWriteStream, statSync } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { z } from 'zod';
import { ToolError } from '../../../bin/launcher/tool-error.js';

const SILENCE_SECONDS = 30;
const MB = 1_000_000;
const BAR_WIDTH = 30;

export interface DownloadLimits {
  answerSeconds: number;
  largestMb: number;
}

/** The wait is short, because a machine whose packets are dropped waits this long at every start. */
const USUAL_LIMITS: DownloadLimits = { answerSeconds: 5, largestMb: 500 };

export async function checksumOf(file: string): Promise<string> {
  const hash = createHash('sha256');
  await pipeline(createReadStream(file), hash);
  return hash.digest('hex');
}

/** Writes to standard error: a bar on a terminal, and in a log a line for each fifth. `total` is 0 if unknown. */
function showProgress(before: number, received: number, total: number): void {
  const hasBar = process.stderr.isTTY && total > 0;
  const step = total > 0 ? total / (hasBar ? 1000 : 5) : 5 * MB;
  if (received !== total && Math.floor(received / step) === Math.floor(before / step)) return;
  const megabytes = (bytes: number) => (bytes / MB).toFixed(1);
  const figures = `${megabytes(received)}${total > 0 ? ` of ${megabytes(total)}` : ''} MB`;
  if (hasBar) {
    const bar = '#'.repeat((BAR_WIDTH * received) / total).padEnd(BAR_WIDTH);
    process.stderr.write(`  [${bar}] ${figures}${received === total ? '\n' : '\r'}`);
  } else {
    console.error(`  ${figures}`);
  }
}

const networkFault = z.object({ cause: z.object({ code: z.string() }) });

/** One file from the web. Every failure is a `ToolError` that names the host, and never the rest of the URL. */
export class Download {
  readonly #url: URL;
  readonly #stop: AbortSignal | undefined;
  readonly #limits: DownloadLimits;
  readonly #cancel = new AbortController();
  #timer: NodeJS.Timeout | undefined;

  constructor(url: URL, stop?: AbortSignal, limits = USUAL_LIMITS) {
    this.#limits = limits;
    this.#url = url;
    this.#stop = stop;
  }

  /** Resolves once the host has begun to answer. `close` must follow. */
  async open(request: RequestInit = {}): Promise<Response> {
    const signal = AbortSignal.any([this.#cancel.signal, ...(this.#stop ? [this.#stop] : [])]);
    const response = await this.#within(this.#limits.answerSeconds, 'cannot be reached', () =>
      fetch(this.#url, { ...request, signal }),
    );
    if (response.status >= 400) throw new ToolError(`${this.#url.host} answered ${response.status}`);
    return response;
  }

  /** The answer to a request for a range is added to what the file holds. */
  async save({ body, headers, status }: Response, file: string): Promise<void> {
    const held = status === 206 ? statSync(file).size : 0;
    const length = Number(headers.get('content-length'));
    const { largestMb } = this.#limits;
    const resetTimer = () => this.#timer?.refresh();
    const tooLarge = new ToolError(`${this.#url.host} sent more than ${largestMb} MB`);

    async function* counted() {
      let received = held;
      for await (const chunk of (body ?? []) as AsyncIterable<Uint8Array>) {
        resetTimer();
        received += chunk.length;
        if (received > largestMb * MB) throw tooLarge;
        showProgress(received - chunk.length, received, length > 0 ? held + length : 0);
        yield chunk;
      }
    }
    await this.#within(SILENCE_SECONDS, 'stopped sending', () =>
      pipeline(counted, createWriteStream(file, { flags: held > 0 ? 'a' : 'w' })),
    );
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
