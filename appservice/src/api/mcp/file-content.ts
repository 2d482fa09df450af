// What a file holds, judged by its bytes. A sender's stated type is often missing or wrong.
import { isUtf8 } from 'node:buffer';
import type { Readable } from 'node:stream';

/** Enough to tell a file's kind. It is fixed, so that every page of a file is decoded in the same way. */
const HEAD_BYTES = 64 * 1024;

/** The kinds of image that models take, by how they begin. */
const IMAGES: [type: string, start: RegExp][] = [
  ['image/png', /^\x89PNG/],
  ['image/jpeg', /^\xff\xd8\xff/],
  ['image/gif', /^GIF8[79]a/],
  ['image/webp', /^RIFF.{4}WEBP/s],
];

export const imageTypeOf = (head: Buffer): string | undefined =>
  IMAGES.find(([, start]) => start.test(head.toString('latin1', 0, 12)))?.[0];

/** Null for a file that is not text. Windows programs often save UTF-16, or their own code page. */
export function encodingOf(head: Buffer): string | null {
  const start = head.toString('latin1', 0, 5);
  if (start.startsWith('\xff\xfe')) return 'utf-16le';
  if (start.startsWith('\xfe\xff')) return 'utf-16be';
  if (head.includes(0) || start === '%PDF-') return null;
  // The head may end inside a character.
  const cuts = head.length < HEAD_BYTES ? [0] : [0, 1, 2, 3];
  return cuts.some((cut) => isUtf8(head.subarray(0, head.length - cut))) ? 'utf-8' : 'windows-1252';
}

/** Reads the start of a file. `chunks` then gives the whole file, from its first byte. */
export async function peek(bytes: Readable): Promise<{ head: Buffer; chunks: AsyncIterable<Buffer> }> {
  let first = Buffer.alloc(0);
  for await (const chunk of bytes.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
    first = Buffer.concat([first, chunk]);
    if (first.length >= HEAD_BYTES) break;
  }
  async function* chunks() {
    yield first;
    if (!bytes.readableEnded) yield* bytes as AsyncIterable<Buffer>;
  }
  return { head: first.subarray(0, HEAD_BYTES), chunks: chunks() };
}

/** At least `length` characters from `offset` on, if there are so many. It holds no more than those in memory. */
export async function textAt(
  chunks: AsyncIterable<Buffer>,
  encoding: string,
  offset: number,
  length: number,
) {
  const decoder = new TextDecoder(encoding);
  let [skipped, text] = [0, ''];
  for await (const chunk of chunks) {
    const piece = decoder.decode(chunk, { stream: true });
    const skip = Math.min(piece.length, offset - skipped);
    skipped += skip;
    text += piece.slice(skip);
    if (text.length >= length) break;
  }
  return { skipped, text };
}

/** Null if there are more bytes than `limit`. */
export async function bytesWithin(chunks: AsyncIterable<Buffer>, limit: number): Promise<Buffer | null> {
  const all: Buffer[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    if ((size += chunk.length) > limit) return null;
    all.push(chunk);
  }
  return Buffer.concat(all);
}
