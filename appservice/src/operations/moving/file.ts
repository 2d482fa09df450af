// An export as a file: gzipped lines of JSON, between a header and a checksum. Both ways it is streamed.
import { createHash } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import { rename, rm } from 'node:fs/promises';
import { PassThrough } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { createGunzip, createGzip } from 'node:zlib';
import { z } from 'zod';
import { StartError } from '../../config/start-error.ts';
import { type ExportRecord, FORMAT, header, record, VERSION } from './records.ts';

/** A channel with 50,000 members is within it. */
const LINE_BYTES = 16 * 1024 * 1024;
const GZIP_SIGNATURE = Buffer.from([0x1f, 0x8b]);
const trailer = z.object({ type: z.literal('end'), sha256: z.string() });

/** The file appears whole or not at all, and only its owner can read it. */
export async function writeExport(
  file: string,
  server_name: string,
  records: AsyncIterable<object>,
): Promise<void> {
  const hash = createHash('sha256');
  const lineOf = (value: object) => {
    const line = `${JSON.stringify(value)}\n`;
    hash.update(line);
    return line;
  };
  async function* lines() {
    yield lineOf({ format: FORMAT, version: VERSION, server_name, exported_at: new Date() });
    for await (const one of records) yield lineOf(one);
    yield `${JSON.stringify({ type: 'end', sha256: hash.digest('hex') })}\n`;
  }
  const draft = `${file}.unfinished`;
  try {
    await rm(draft, { force: true });
    await pipeline(lines, createGzip(), createWriteStream(draft, { flags: 'wx', mode: 0o600, flush: true }));
    await rename(draft, file);
  } catch (error) {
    await rm(draft, { force: true }).catch(() => undefined);
    const { code, syscall = '' } = error as NodeJS.ErrnoException;
    // The database's errors come through here too.
    if (!['open', 'write', 'fsync', 'rename', 'lstat'].includes(syscall)) throw error;
    throw new StartError(`cannot write ${file} (${String(code)})`);
  }
}

export class ExportFile {
  /** Known once its first record has been read. */
  serverName = '';
  readonly #path: string;

  constructor(path: string) {
    this.#path = path;
  }

  damaged(cause: string): StartError {
    return new StartError(`${this.#path} is damaged: ${cause}; copy it again, or make a new export`);
  }

  /** Throws at the first thing that is wrong, which may be the checksum at the very end. */
  async *records(): AsyncGenerator<ExportRecord> {
    const hash = createHash('sha256');
    let number = 0;
    let stated: string | undefined;
    for await (const line of this.#lines()) {
      const value = parseJson(line);
      if (++number === 1) this.#takeHeader(value);
      else if (stated !== undefined) throw this.damaged('it goes on after its end');
      else if ((stated = trailer.safeParse(value).data?.sha256) !== undefined) continue;
      else {
        const { data, error } = record.safeParse(value);
        const field = error?.issues[0]?.path.join('.');
        if (!data) throw this.damaged(`line ${number} ${field ? `has a wrong ${field}` : 'is no record'}`);
        yield data;
      }
      hash.update(line).update('\n');
    }
    if (number === 0) throw this.#foreign();
    if (stated === undefined) throw this.damaged('it is cut short');
    if (stated !== hash.digest('hex')) throw this.damaged('its checksum does not match');
  }

  #foreign(): StartError {
    return new StartError(`${this.#path} is not a file that \`commons export\` wrote`);
  }

  #takeHeader(value: unknown): void {
    const version = header.pick({ format: true, version: true }).safeParse(value).data?.version;
    if (version !== undefined && version > VERSION) {
      throw new StartError(
        `${this.#path} is in version ${version} of the export format, and this Commons reads up to ${VERSION}; upgrade it first`,
      );
    }
    const { data } = header.safeParse(value);
    if (!data) throw this.#foreign();
    this.serverName = data.server_name;
  }

  async #isUnpacked(): Promise<boolean> {
    const start = await buffer(createReadStream(this.#path, { start: 0, end: 1 })).catch(() => null);
    return start !== null && !start.equals(GZIP_SIGNATURE);
  }

  /** Not by `readline`, which has no limit and also ends a line at U+2028. */
  async *#lines(): AsyncGenerator<Buffer> {
    // A browser or a file manager may have unpacked it. A pipe can be read only once, so it is taken for packed.
    const unzipped = (await this.#isUnpacked()) ? new PassThrough() : createGunzip();
    const source = createReadStream(this.#path).on('error', (error) => unzipped.destroy(error));
    let parts: Buffer[] = [];
    let [pending, total] = [0, 0];
    try {
      for await (let chunk of source.pipe(unzipped) as AsyncIterable<Buffer>) {
        total += chunk.length;
        for (let end = chunk.indexOf('\n'); end >= 0; end = chunk.indexOf('\n')) {
          yield Buffer.concat([...parts, chunk.subarray(0, end)]);
          [parts, pending, chunk] = [[], 0, chunk.subarray(end + 1)];
        }
        parts.push(chunk);
        if ((pending += chunk.length) > LINE_BYTES)
          throw this.damaged(`a line is longer than ${LINE_BYTES} bytes`);
      }
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      if (error instanceof StartError) throw error;
      if (!code?.startsWith('Z_')) throw new StartError(`cannot read ${this.#path} (${code ?? message})`);
      if (total === 0 && (message === 'incorrect header check' || source.bytesRead === 0))
        throw this.#foreign();
      throw this.damaged(code === 'Z_BUF_ERROR' ? 'it is cut short' : `it does not unpack (${message})`);
    } finally {
      source.destroy();
    }
  }
}

function parseJson(line: Buffer): unknown {
  try {
    return JSON.parse(line.toString());
  } catch {
    return undefined;
  }
}
