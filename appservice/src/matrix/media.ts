import { Readable } from 'node:stream';
import { z } from 'zod';
import type { MediaStore } from '../actions/call.ts';
import type { Config } from '../config/schema.ts';
import { CommonsError } from '../domain/errors.ts';
import type { Names } from '../domain/names.ts';
import { path } from './homeserver.ts';
import type { VirtualUsers } from './users.ts';

const THUMBNAIL = '?width=1600&height=1600&method=scale';

const unavailable = (): CommonsError =>
  new CommonsError(
    'unavailable',
    "Files live in the homeserver's media store, which is not answering. Try again shortly.",
    5,
  );

/** Uses `fetch`, because the bridge library would hold a whole file in memory. */
export function mediaStore(config: Config, names: Names, users: VirtualUsers): MediaStore {
  const authorization = `Bearer ${config.appservice.as_token}`;
  return {
    async upload(by, { mimeType, size, bytes }) {
      const url = `${config.homeserver.url}/_matrix/media/v3/upload?user_id=${encodeURIComponent(names.matrixId(by))}`;
      const headers = { authorization, 'content-type': mimeType, 'content-length': String(size) };
      const response = await users
        .ensure(by)
        // If it might have to follow a redirect, fetch keeps a copy of all that it sends.
        .then(() => fetch(url, { method: 'POST', headers, body: bytes, duplex: 'half', redirect: 'error' }))
        .catch(() => null);
      if (response?.status === 413)
        throw new CommonsError('too_large', "The file is over the homeserver's upload limit.");
      if (!response?.ok) throw unavailable();
      return z.object({ content_uri: z.string() }).parse(await response.json()).content_uri;
    },

    async download(address, form) {
      const [server = '', id = ''] = address.slice('mxc://'.length).split('/');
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
      if (form && response?.status === 400)
        throw new CommonsError(
          'too_large',
          'The image is too large to show, and the homeserver has no smaller copy.',
        );
      if (!response?.ok || !response.body) throw unavailable();
      const length = response.headers.get('content-length');
      return { size: length === null ? null : Number(length), bytes: Readable.fromWeb(response.body) };
    },
  };
}
