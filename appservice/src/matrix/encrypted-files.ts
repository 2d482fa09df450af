// Matrix's encrypted attachments: AES-256 in counter mode, with a hash of the ciphertext. Both ways are streams, since
// the libraries for this take a whole file in memory.
import { createCipheriv, createDecipheriv, createHash, randomBytes } from 'node:crypto';
import { Readable } from 'node:stream';
import { CommonsError } from '../domain/errors.ts';
import type { StoredFile } from '../domain/schemas/metadata.ts';

type Secret = NonNullable<StoredFile['secret']>;

const CIPHER = 'aes-256-ctr';

const unpadded = (bytes: Buffer): string => bytes.toString('base64').replace(/=+$/, '');

/** The ciphertext is as long as the file. Call `secret` once it has been read to its end. */
export function encryptFile(plain: Readable): { bytes: Readable; secret: () => Secret } {
  const key = randomBytes(32);
  // The second half is the counter, which starts at zero so that it cannot overflow.
  const iv = Buffer.concat([randomBytes(8), Buffer.alloc(8)]);
  const [cipher, hash] = [createCipheriv(CIPHER, key, iv), createHash('sha256')];
  async function* chunks() {
    for await (const chunk of plain as AsyncIterable<Buffer>) {
      const encrypted = cipher.update(chunk);
      hash.update(encrypted);
      yield encrypted;
    }
  }
  return {
    bytes: Readable.from(chunks(), { objectMode: false }),
    secret: () => ({ key: key.toString('base64url'), iv: unpadded(iv), sha256: unpadded(hash.digest()) }),
  };
}

/** The hash is known only at the end, so this much is held back until then. An altered file never arrives whole. */
const HELD_BYTES = 1024 * 1024;

/** A file of up to `HELD_BYTES` that has been altered is refused at once. For a longer one, the stream fails. */
export async function decryptFile(encrypted: Readable, { key, iv, sha256 }: Secret): Promise<Readable> {
  const decipher = createDecipheriv(CIPHER, Buffer.from(key, 'base64url'), Buffer.from(iv, 'base64'));
  const hash = createHash('sha256');
  async function* chunks() {
    let [held, size] = [[] as Buffer[], 0];
    for await (const chunk of encrypted as AsyncIterable<Buffer>) {
      if (size >= HELD_BYTES) {
        yield Buffer.concat(held);
        [held, size] = [[], 0];
      }
      hash.update(chunk);
      held.push(decipher.update(chunk));
      size += chunk.length;
    }
    if (!hash.digest().equals(Buffer.from(sha256, 'base64')))
      throw new CommonsError('not_found', 'The homeserver has a file that is not the one that was sent.');
    yield Buffer.concat(held);
  }
  const rest = chunks();
  const { value: first } = await rest.next();
  const plain = Readable.from(rest, { objectMode: false }).once('close', () => encrypted.destroy());
  if (first) plain.unshift(first);
  return plain;
}
