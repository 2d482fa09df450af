import { createCipheriv, createDecipheriv, createHmac, hkdfSync, randomBytes } from 'node:crypto';
import { NO_KEY } from '../config/schema.ts';

export const KEY_ID_BYTES = 6;
const NONCE_BYTES = 12;
const TAG_BYTES = 16;
const CIPHER = 'aes-256-gcm';

interface Key {
  /** Identifies the key in the rows that it encrypts, without revealing it. */
  id: string;
  cipher: Buffer;
  digest: Buffer;
}

function derive(secret: string): Key {
  const part = (purpose: string, bytes: number) =>
    Buffer.from(hkdfSync('sha256', secret, 'consciousness commons', purpose, bytes));
  return {
    id: part('id', KEY_ID_BYTES).toString('hex'),
    cipher: part('cipher', 32),
    digest: part('digest', 32),
  };
}

export const keyIdOf = (secret: string): string => derive(secret).id;

/** A row was sealed by a process with a key that this one lacks. */
export class MissingKey extends Error {
  constructor(id: string) {
    super(
      `A row is encrypted with the key ${id}, which this process lacks. Add it to encryption.other_keys.`,
    );
  }
}

export interface Keys {
  /** Encrypts what is written. If it is null, rows are stored as plain text. */
  key: string | null;
  /** These keys only decrypt. */
  other_keys: readonly string[];
}

/** What it seals is the key's id, a random nonce, the authentication tag, and then the encrypted JSON. */
export class Keyring {
  readonly #current: Key | null;
  readonly #all: Map<string, Key>;

  constructor({ key, other_keys }: Keys) {
    this.#current = key === null || key === NO_KEY ? null : derive(key);
    const all = [...(this.#current ? [this.#current] : []), ...other_keys.map(derive)];
    this.#all = new Map(all.map((one) => [one.id, one]));
  }

  get currentId(): string | null {
    return this.#current?.id ?? null;
  }

  get ids(): string[] {
    return [...this.#all.keys()];
  }

  /** Null without a key. */
  seal(fields: object): Buffer | null {
    if (!this.#current) return null;
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv(CIPHER, this.#current.cipher, nonce);
    const text = [cipher.update(JSON.stringify(fields), 'utf8'), cipher.final()];
    return Buffer.concat([Buffer.from(this.#current.id, 'hex'), nonce, cipher.getAuthTag(), ...text]);
  }

  open(sealed: Buffer): Record<string, unknown> {
    const id = sealed.toString('hex', 0, KEY_ID_BYTES);
    const key = this.#all.get(id);
    if (!key) throw new MissingKey(id);
    const tagAt = KEY_ID_BYTES + NONCE_BYTES;
    const decipher = createDecipheriv(CIPHER, key.cipher, sealed.subarray(KEY_ID_BYTES, tagAt), {
      authTagLength: TAG_BYTES,
    }).setAuthTag(sealed.subarray(tagAt, tagAt + TAG_BYTES));
    const text = Buffer.concat([decipher.update(sealed.subarray(tagAt + TAG_BYTES)), decipher.final()]);
    return JSON.parse(text.toString()) as Record<string, unknown>;
  }

  /** A stand-in by which a row can be found, and against which no guess can be tried without the key. */
  digest(text: string): string {
    return this.#current ? digestWith(this.#current, text) : text;
  }

  /** Every digest under which the text may have been stored. */
  digests(text: string): string[] {
    return [text, ...[...this.#all.values()].map((key) => digestWith(key, text))];
  }
}

const digestWith = (key: Key, text: string): string =>
  createHmac('sha256', key.digest).update(text).digest('base64url');
