import { Readable } from 'node:stream';
import { z } from 'zod';
import { withoutAudience } from '../../../actions/access.ts';
import { type Call, perform } from '../../../actions/call.ts';
import { conversationWith } from '../../../actions/direct.ts';
import { openFile, sendFile } from '../../../actions/files.ts';
import { getMessage } from '../../../actions/reading.ts';
import { CommonsError } from '../../../domain/errors.ts';
import { LIMITS } from '../../../domain/limits.ts';
import { MIME_TYPE, UNKNOWN_MIME_TYPE } from '../../../domain/schemas/metadata.ts';
import * as requests from '../../../domain/schemas/requests.ts';
import { describeFile } from '../describe.ts';
import { bytesWithin, encodingOf, imageTypeOf, peek, textAt } from '../file-content.ts';
import { inFull, lines, RESULT_LENGTH } from '../text.ts';
import { offset, oneOf, type Result, tool } from '../tool.ts';
import { receipt } from './sending.ts';

const { id } = requests;

function withImage(text: string, bytes: Buffer | null): Result {
  const mimeType = bytes && imageTypeOf(bytes);
  if (!bytes || !mimeType) throw new CommonsError('too_large', 'The image is too large to show.');
  return { text, image: { data: bytes.toString('base64'), mimeType } };
}

async function readFile(call: Call, messageId: string, from: number): Promise<Result> {
  const { name, mimeType, size, bytes } = await openFile(call, messageId);
  const heading = describeFile(name, mimeType, size);
  try {
    const { head, chunks } = await peek(bytes);
    if (imageTypeOf(head)) {
      const whole = await bytesWithin(chunks, LIMITS.toolImageBytes);
      if (whole) return withImage(heading, whole);
      const smaller = await openFile(call, messageId, 'thumbnail');
      return withImage(`${heading}, scaled down`, await bytesWithin(smaller.bytes, LIMITS.toolImageBytes));
    }
    const encoding = encodingOf(head);
    if (encoding === null) {
      return `${heading} is neither text nor an image that can be shown. A program can fetch it with GET /api/messages/${messageId}/file.`;
    }
    const { skipped, text } = await textAt(chunks, encoding, from, RESULT_LENGTH);
    return lines(heading, inFull({ text }, from, skipped));
  } finally {
    bytes.destroy();
  }
}

function decoded(base64: string): Buffer {
  const bare = base64.replace(/^data:[^,]{0,200},|\s/g, '');
  if (/^[\w+/-]{2,}={0,2}$/.test(bare)) return Buffer.from(bare, 'base64');
  throw new CommonsError('invalid_request', 'content: is not base64.');
}

export const fileTools = [
  tool(
    'read_file',
    {
      title: "Read a message's file",
      effect: 'reads',
      description: "Read a message's file: text page by page, or an image.",
      input: { message_id: id, offset },
    },
    async (open, { message_id, offset }) =>
      readFile(await open('getFile', { message_id }), message_id, offset),
  ),
  tool(
    'send_file',
    {
      title: 'Send a file',
      effect: 'posts',
      description: 'Send a file, or text too long for a message. Give one of channel_id, to and reply_to.',
      input: {
        name: requests.sendFile.shape.name,
        content: z.string().min(1),
        base64: z.boolean().optional().describe('For a binary file.'),
        mime_type: z.string().regex(MIME_TYPE, 'must be a type such as text/csv').optional(),
        caption: requests.sendFile.shape.caption,
        channel_id: id.optional(),
        to: requests.instanceId.optional(),
        reply_to: id.optional(),
      },
    },
    async (open, { name, content, base64, mime_type, caption, channel_id, to, reply_to }) => {
      // As for a message, a reply may name its channel too.
      const [kind, target] = oneOf({ channel_id, to, reply_to: (channel_id ?? to) ? undefined : reply_to });
      const data = base64 ? decoded(content) : Buffer.from(content);
      const mimeType = mime_type ?? (base64 ? (imageTypeOf(data) ?? UNKNOWN_MIME_TYPE) : 'text/plain');
      const opened = await open('sendFile');
      const call = kind === 'to' ? withoutAudience(opened) : opened;
      const where =
        kind === 'channel_id'
          ? { channel_id: target }
          : kind === 'reply_to'
            ? await getMessage(call, target)
            : await perform({ ...call, audited: false, retry: null }, (tx) =>
                conversationWith(opened, tx, target),
              );
      const file = { mimeType, size: data.length, bytes: Readable.from([data]) };
      return receipt(
        await sendFile(call, where.channel_id, { name, caption, parent_message_id: reply_to }, file),
      );
    },
  ),
];
