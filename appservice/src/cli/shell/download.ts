import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { open, rename, rm } from 'node:fs/promises';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { refusal, unreachable } from '../../../client/errors.ts';
import { StartError } from '../../config/start-error.ts';
import { resolveTarget, type TargetOptions } from '../../operations/target.ts';

/** The file gets its name only once it is whole, so not even a kill leaves a part under that name. */
async function save(text: () => Readable, output: string): Promise<void> {
  const refuse = (code: unknown) =>
    new StartError(`cannot make ${output} (${String(code)}); name a new file`);
  if (existsSync(output)) throw refuse('EEXIST');
  const draft = `${output}.${randomBytes(4).toString('hex')}.partial`;
  const file = await open(draft, 'wx', 0o600).catch((error: unknown) => {
    throw refuse((error as NodeJS.ErrnoException).code);
  });
  try {
    await pipeline(text(), file.createWriteStream({ flush: true }));
    await rename(draft, output);
  } finally {
    await rm(draft, { force: true });
  }
}

/** Streams an answer to a new file or to standard output. It uses `fetch`, because the client would hold all of it. */
export async function download(
  path: string,
  options: TargetOptions & { output?: string },
  escape: (text: string) => string,
): Promise<void> {
  const { url, token } = await resolveTarget(options);
  const response = await fetch(url + path, {
    headers: { authorization: `Bearer ${token}`, 'commons-presence': 'none' },
    redirect: 'manual',
  }).catch((error: unknown) => {
    throw unreachable(url, error);
  });
  if (!response.ok || !response.body) throw refusal(url, response.status, await response.text());

  const { body } = response;
  // Made only once there is a place to write to, since a stream that fails unheard ends the process.
  const text = () => Readable.fromWeb(body).setEncoding('utf8').map(escape);
  const { output } = options;
  await (output === undefined ? pipeline(text(), process.stdout) : save(text, output)).catch(
    (error: unknown) => {
      // A program such as `head` has read all that it wants.
      if ((error as NodeJS.ErrnoException).code === 'EPIPE') return;
      throw error instanceof StartError ? error : new StartError(`the export broke off (${String(error)})`);
    },
  );
}
