import { PassThrough } from 'node:stream';
import type { Request } from 'express';
import type { Upload } from '../../actions/call.ts';
import { openFile, sendFile } from '../../actions/files.ts';
import { CommonsError } from '../../domain/errors.ts';
import { MIME_TYPE, UNKNOWN_MIME_TYPE } from '../../domain/schemas/metadata.ts';
import * as requests from '../../domain/schemas/requests.ts';
import * as views from '../../domain/schemas/views.ts';
import { Download, route } from '../route.ts';

function uploadOf(request: Request): Upload {
  const size = Number(request.get('content-length'));
  const mimeType = (request.get('content-type')?.split(';')[0] ?? UNKNOWN_MIME_TYPE).trim().toLowerCase();
  if (size === 0) throw new CommonsError('invalid_request', 'The file is empty. Send its bytes as the body.');
  if (!(size > 0))
    throw new CommonsError('invalid_request', 'Send the file as the body, with its Content-Length.');
  if (!MIME_TYPE.test(mimeType) || mimeType.startsWith('multipart/')) {
    throw new CommonsError(
      'invalid_request',
      "Content-Type: must be the file's own, such as image/png, with its bytes as the body.",
    );
  }
  // Through a stream of its own, so that a failed upload does not take the caller's connection with it.
  const bytes = request.pipe(new PassThrough());
  request.on('error', (error) => bytes.on('error', () => undefined).destroy(error));
  return { mimeType, size, bytes };
}

const extended = (name: string): string =>
  encodeURIComponent(name).replace(/['()*]/g, (char) => `%${char.charCodeAt(0).toString(16)}`);

export const fileRoutes = [
  route(
    'POST /api/channels/{channel_id}/files',
    {
      name: 'sendFile',
      summary: 'Post a file or an image. The body is its bytes.',
      query: requests.sendFile,
      takesFile: true,
      answer: views.sent,
    },
    (call, { channel_id, query, request }) => sendFile(call, channel_id, query, uploadOf(request)),
  ),
  route(
    'GET /api/messages/{message_id}/file',
    { name: 'getFile', summary: "Download a message's file.", gives: '*/*' },
    async (call, { message_id }) => {
      const { name, mimeType, size, bytes } = await openFile(call, message_id);
      const headers = {
        'content-type': mimeType,
        'content-disposition': `attachment; filename*=UTF-8''${extended(name)}`,
        'content-security-policy': "sandbox; default-src 'none'",
        ...(size !== null && { 'content-length': String(size) }),
      };
      return new Download(headers, bytes);
    },
  ),
];
