// Posting text that a model or a program made: of any length, and whole or in pieces.
import { hasCode } from './errors.ts';
import type { Http, Input, RequestOptions } from './http.ts';
import { onAbort } from './timing.ts';
import type { Sent } from './wire.ts';

const SEND = 'POST /api/channels/{channel_id}/messages';
/** The service abandons a stream that stays silent, by default for two minutes. */
const KEEP_ALIVE_MS = 10_000;

export type MessageFields = Omit<Input<typeof SEND>, 'channel_id' | 'content' | 'stream'>;
export type Destination = MessageFields & { channel_id: string };

export const isBlank = (text: string): boolean => !/\S/.test(text);

/** The API refuses NUL and halves of surrogate pairs. */
export const storable = (text: string): string => text.replaceAll(/[\0\p{Surrogate}]/gu, '\uFFFD');

export async function wholeOf(pieces: string | AsyncIterable<string>): Promise<string> {
  if (typeof pieces === 'string') return pieces;
  let text = '';
  for await (const piece of pieces) text += piece;
  return text;
}

export function sendAsFile(
  http: Http,
  to: Destination,
  text: string,
  options?: RequestOptions,
): Promise<Sent> {
  const file = {
    name: 'reply.md',
    type: 'text/markdown',
    data: text,
    caption: 'The whole text is in this file.',
  };
  const { channel_id, parent_message_id, metadata } = to;
  return http.sendFile(channel_id, { ...file, parent_message_id, metadata }, options);
}

export async function sendWhole(
  http: Http,
  to: Destination,
  text: string,
  options?: RequestOptions,
): Promise<Sent> {
  try {
    return await http.request(SEND, { ...to, content: storable(text) }, options);
  } catch (error) {
    if (!hasCode(error, 'too_large')) throw error;
    return sendAsFile(http, to, text, options);
  }
}

/** Buffers a source of text, so that whatever arrives during one request is sent with the next. */
class StreamBuffer {
  all = '';
  hasEnded = false;
  /** Rejects if the source fails. */
  readonly whole: Promise<void>;
  #taken = 0;
  #isWanted = true;
  #wake: () => void = () => undefined;

  constructor(pieces: AsyncIterable<string>) {
    this.whole = this.#read(pieces).finally(() => {
      this.hasEnded = true;
      this.#wake();
    });
    this.whole.catch(() => undefined);
  }

  async #read(pieces: AsyncIterable<string>): Promise<void> {
    for await (const piece of pieces) {
      if (!this.#isWanted) return;
      this.all += piece;
      if (piece !== '') this.#wake();
    }
  }

  /** The length that can be sent. It leaves out half a surrogate pair whose other half is still to come. */
  get #ready(): number {
    return this.all.length - Number(!this.hasEnded && /[\uD800-\uDBFF]/.test(this.all.slice(-1)));
  }

  /** Waits for the text that has arrived since the last call. After a long silence it returns empty text. */
  async take(): Promise<{ text: string; done: boolean }> {
    if (this.#isWanted && !this.hasEnded && this.#ready === this.#taken) {
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((wake) => {
        this.#wake = wake;
        timer = setTimeout(wake, KEEP_ALIVE_MS);
      });
      clearTimeout(timer);
    }
    const done = this.hasEnded;
    const text = this.all.slice(this.#taken, this.#ready);
    this.#taken += text.length;
    if (done) await this.whole;
    return { text: storable(text), done };
  }

  stop(): void {
    this.#isWanted = false;
    this.#wake();
  }
}

export async function sendInPieces(
  http: Http,
  to: Destination,
  pieces: AsyncIterable<string>,
  options: Omit<RequestOptions, 'idempotencyKey'> = {},
  metadataNow: () => Destination['metadata'] = () => to.metadata,
): Promise<Sent | null> {
  const source = new StreamBuffer(pieces);
  const detach = onAbort(options.signal, () => {
    source.stop();
  });
  let sent: Sent | undefined;
  let sentMetadata: string | undefined;
  const metadataIfChanged = () => {
    const [metadata, before] = [metadataNow(), sentMetadata];
    sentMetadata = JSON.stringify(metadata);
    return sentMetadata === before ? undefined : metadata;
  };
  const add = ({ message_id }: Sent, piece: { text?: string; done?: boolean }) =>
    http.request(
      'POST /api/messages/{message_id}/stream',
      { message_id, ...piece, metadata: metadataIfChanged() },
      options,
    );
  try {
    let start = '';
    for (let done = false; !done;) {
      const piece = await source.take();
      options.signal?.throwIfAborted();
      done = piece.done;
      if (sent) await add(sent, piece);
      else if (!isBlank((start += piece.text)))
        sent = await http.request(
          SEND,
          { ...to, metadata: metadataIfChanged(), content: start, stream: !done },
          options,
        );
    }
    return sent ?? null;
  } catch (error) {
    if (!hasCode(error, 'too_large')) throw error;
    // The refused piece may have carried a change.
    sentMetadata = undefined;
    let keptAliveAt = performance.now();
    while (!(await source.take()).done) {
      options.signal?.throwIfAborted();
      if (!sent || performance.now() - keptAliveAt < KEEP_ALIVE_MS) continue;
      await add(sent, {});
      keptAliveAt = performance.now();
    }
    // The metadata marks one message as the answer, and that is the stream if it has begun.
    const metadata = sent ? undefined : metadataNow();
    const file = await sendAsFile(http, { ...to, metadata }, source.all, options);
    if (sent) await add(sent, { done: true });
    return sent ?? file;
  } finally {
    detach();
    source.stop();
  }
}
