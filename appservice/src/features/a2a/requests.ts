// Reads an A2A message as what is to be posted: one text, and files.
import { type Message, type Part, Role } from '@a2a-js/sdk';
import { z } from 'zod';
import { CommonsError } from '../../domain/errors.ts';
import { jsonObject, line, MIME_TYPE, UNKNOWN_MIME_TYPE } from '../../domain/schemas/metadata.ts';
import { parse } from '../../domain/schemas/parse.ts';
import { id } from '../../domain/schemas/requests.ts';
import { A2A_LIMITS } from './schemas.ts';

export interface Question {
  messageId: string;
  /** Empty if the caller gave none, as is `taskId`. */
  contextId: string;
  taskId: string;
  text: string;
  files: { name: string; mimeType: string; bytes: Buffer }[];
  metadata: object | undefined;
}

export const optionalId = z.string().max(255);

const envelope = z.object({
  messageId: id,
  contextId: optionalId,
  taskId: optionalId,
  role: z.literal(Role.ROLE_USER, 'must be ROLE_USER'),
  metadata: jsonObject.optional(),
});

const invalid = (why: string) => new CommonsError('invalid_request', why);

/** A file that is given by its address is never fetched. The agent gets the address. */
function textOf({ content, filename }: Part, path: string): string {
  if (!content) throw invalid(`${path}: must have text, data, raw or url.`);
  if (content.$case === 'raw') return '';
  if (content.$case === 'data')
    return `\`\`\`json\n${JSON.stringify(parse(z.unknown(), content.value, path), null, 2)}\n\`\`\``;
  const label = content.$case === 'url' && filename ? `${filename}: ` : '';
  return parse(z.string(), label + content.value, path);
}

function filesIn({ content, filename, mediaType }: Part, path: string): Question['files'] {
  if (content?.$case !== 'raw') return [];
  if (content.value.length === 0) throw invalid(`${path}.raw: the file is empty.`);
  const mimeType = mediaType.replace(/;.*/s, '').trim().toLowerCase() || UNKNOWN_MIME_TYPE;
  if (!MIME_TYPE.test(mimeType)) throw invalid(`${path}.mediaType: must be a type such as image/png.`);
  return [{ name: parse(line(255), filename || 'file', path, 'filename'), mimeType, bytes: content.value }];
}

export function questionIn(message: Message | undefined): Question {
  if (!message) throw invalid('message: is required.');
  const { parts, ...rest } = message;
  const { messageId, contextId, taskId, metadata } = parse(envelope, rest, 'message');
  if (parts.length > A2A_LIMITS.parts) throw invalid(`message.parts: there may be ${A2A_LIMITS.parts}.`);
  const text = parts
    .map((part, index) => textOf(part, `message.parts.${index}`))
    .filter((one) => one.trim() !== '')
    .join('\n\n');
  const files = parts.flatMap((part, index) => filesIn(part, `message.parts.${index}`));
  if (files.length > A2A_LIMITS.files)
    throw invalid(`message.parts: there may be ${A2A_LIMITS.files} files.`);
  if (text === '' && files.length === 0) throw invalid('message.parts: must hold some text, data or a file.');
  return { messageId, contextId, taskId, text, files, metadata };
}
