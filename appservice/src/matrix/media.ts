import { pipeline, Readable, Transform } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import PQueue from 'p-queue';
import { z } from 'zod';
import type { MediaStore } from '../actions/call.ts';
import type { Config } from '../config/schema.ts';
import { CommonsError } from '../domain/errors.ts';
import type { Names } from '../domain/names.ts';
import { UNKNOWN_MIME_TYPE } from '../domain/schemas/metadata.ts';
import { clip, repairText } from '../domain/storable.ts';
import { decryptFile, encryptFile } from './encrypted-files.ts';
import { isPassing, Refusal } from './faults.ts';
import { path } from './homeserver.ts';
import type { VirtualUsers } from './users.ts';

const THUMBNAIL = '?width=1600&height=1600&method=scale';

const unavailable = (): CommonsError =>
  new CommonsError(
    'unavailable',
    "Files live in the homeserver's media store, which is not answering. Try again shortly.",
    5,
  );

const noThumbnail = (): CommonsError =>
  new CommonsError('too_large', 'The image is too large to show, and the homeserver has no smaller copy.');

const refusal = z.object({ errcode: z.string(), error: z.string().catch('') });

/** Names the cause if the homeserver gave one, since asking again would not help then. */
async function failureOf(response: Response | null): Promise<CommonsError> {
  const { errcode, error = '' } = refusal.safeParse(await response?.json().catch(() => null)).data ?? {};
  const words = clip(repairText(error), 300);
  // For another server's file, Synapse gives this code with a 502.
  if (response?.status === 413 || errcode === 'M_TOO_LARGE')
    return new CommonsError('too_large', "The file is over the homeserver's limit for the size of a file.");
  if (!response || errcode === undefined || isPassing(new Refusal(response.status, errcode, '')))
    return unavailable();
  if (response.status === 502)
    return new CommonsError(
      'unavailable',
      `The homeserver could not fetch the file from the server that has it: ${words}`,
      5,
    );
  if (response.status >= 500) return unavailable();
  return new CommonsError('forbidden', `The homeserver refused the file: ${words || errcode}`);
}

const turns = new PQueue({ concurrency: 1 });

/**
 * All files together move one chunk in a millisecond, which is about 50 MB a second. Otherwise each would move megabytes
 * in one turn of the event loop, and a write, which needs several turns, would wait for them all.
 */
function paced(source: Readable): Readable {
  const pace = new Transform({
    transform(chunk: Buffer, _encoding, done) {
      void turns.add(async () => {
        done(null, await sleep(1, chunk));
      });
    },
  });
  // An error reaches whoever reads the result.
  return pipeline(source, pace, () => undefined);
}

/** Uses `fetch`, because the bridge library would hold a whole file in memory. */
export function mediaStore(config: Config, names: Names, users: VirtualUsers): MediaStore {
  const authorization = `Bearer ${config.appservice.as_token}`;
  return {
    async upload(by, file, encrypted) {
      const ciphertext = encrypted ? encryptFile(file.bytes) : null;
      const { mimeType, size, bytes } = ciphertext
        ? { ...file, ...ciphertext, mimeType: UNKNOWN_MIME_TYPE }
        : file;
      const url = `${config.homeserver.url}/_matrix/media/v3/upload?user_id=${encodeURIComponent(names.matrixId(by))}`;
      const headers = { authorization, 'content-type': mimeType, 'content-length': String(size) };
      const response = await users
        .ensure(by)
        // If it might have to follow a redirect, fetch keeps a copy of all that it sends.
        .then(() =>
          fetch(url, { method: 'POST', headers, body: paced(bytes), duplex: 'half', redirect: 'error' }),
        )
        .catch(() => null);
      if (!response?.ok) throw await failureOf(response);
      const { content_uri: mxc } = z.object({ content_uri: z.string() }).parse(await response.json());
      return { mxc, ...(ciphertext && { secret: ciphertext.secret() }) };
    },

    async download({ mxc, secret }, form) {
      if (form && secret) throw noThumbnail();
      const [server = '', id = ''] = mxc.slice('mxc://'.length).split('/');
      const url =
        config.homeserver.url +
        (form
          ? path`/v1/media/thumbnail/${server}/${id}` + THUMBNAIL
          : path`/v1/media/download/${server}/${id}`);
      const response = await fetch(url, { headers: { authorization, 'accept-encoding': 'identity' } }).catch(
        () => null,
      );
      if (response?.status === 404)
        throw new CommonsError('not_found', 'The homeserver does not have that file.');
      if (form && response?.status === 400) throw noThumbnail();
      if (!response?.ok || !response.body) throw await failureOf(response);
      const length = response.headers.get('content-length');
      const bytes = paced(Readable.fromWeb(response.body));
      return {
        size: length === null ? null : Number(length),
        bytes: secret ? await decryptFile(bytes, secret) : bytes,
      };
    },
  };
}
