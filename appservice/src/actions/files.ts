import { Readable } from 'node:stream';
import { imageSize } from 'image-size';
import { CommonsError, notFound } from '../domain/errors.ts';
import type { ChannelId, MessageId } from '../domain/ids.ts';
import { assertMayPost } from '../domain/permissions.ts';
import { type Attachment, metadata as metadataSchema, type StoredFile } from '../domain/schemas/metadata.ts';
import { parse, parseJson } from '../domain/schemas/parse.ts';
import type { SendFile } from '../domain/schemas/requests.ts';
import { discardFiles } from '../ledger/files.ts';
import { isNamed } from '../store/files.ts';
import { accessTo, assertStaysEncrypted, findMessage } from './access.ts';
import type { Call, Upload } from './call.ts';
import { sendMessage } from './sending.ts';

function assertWithinLimit({ config }: Call, size: number): void {
  if (size <= config.files.max_bytes) return;
  throw new CommonsError(
    'too_large',
    `The file has ${size} bytes, and the limit is ${config.files.max_bytes}.`,
  );
}

/** An image gives its size near its start, though a photograph's metadata may come first. */
const HEADER_BYTES = 512 * 1024;

/** Clients keep an image's place in the timeline by its size. There is none for what is no image that we can read. */
function dimensionsIn(header: Buffer): Pick<Attachment, 'width' | 'height'> {
  try {
    const { width, height, orientation = 1 } = imageSize(header);
    if (![width, height].every((side) => Number.isSafeInteger(side) && side > 0)) return {};
    // Exif's orientations from 5 on are turned by a quarter.
    return orientation < 5 ? { width, height } : { width: height, height: width };
  } catch {
    return {};
  }
}

async function upload(
  { media, by }: Call,
  file: Upload,
  encrypted: boolean,
): Promise<StoredFile & Pick<Attachment, 'width' | 'height'>> {
  if (!file.mimeType.startsWith('image/')) return media.upload(by, file, encrypted);
  const header: Buffer[] = [];
  async function* keepingHeader() {
    let size = 0;
    for await (const chunk of file.bytes as AsyncIterable<Buffer>) {
      if (size < HEADER_BYTES) header.push(chunk);
      size += chunk.length;
      yield chunk;
    }
  }
  const bytes = Readable.from(keepingHeader(), { objectMode: false });
  const stored = await media.upload(by, { ...file, bytes }, encrypted);
  return { ...stored, ...dimensionsIn(Buffer.concat(header)) };
}

export async function storeFile(
  call: Call,
  name: string,
  file: Upload,
  encrypted: boolean,
): Promise<Attachment> {
  assertWithinLimit(call, file.size);
  return { name, mime_type: file.mimeType, size: file.size, ...(await upload(call, file, encrypted)) };
}

/** No message has the file if its message was refused, or was a repeat and has the first upload. */
export async function discardIfUnused(call: Call, { mxc }: Attachment): Promise<void> {
  if (!(await isNamed(call.db, mxc)))
    await call.ledger.write((tx) => discardFiles(tx, call.by, tx.now, [{ mxc, attached: true }]));
}

/** The one write that waits for the homeserver, since the bytes are kept nowhere else. */
export async function sendFile(call: Call, channelId: ChannelId, request: SendFile, file: Upload) {
  const { name, caption, parent_message_id, metadata: json = '{}' } = request;
  const metadata = parse(metadataSchema, parseJson(json), 'metadata');
  if (metadata.pattern_proposal)
    throw new CommonsError('invalid_request', 'metadata.pattern_proposal: a proposal cannot be a file.');
  const access = await accessTo(call.db, call.by, channelId);
  assertMayPost(access);
  await assertStaysEncrypted(call.db, access.channel);
  const attachment = await storeFile(call, name, file, access.channel.encrypted);
  try {
    return await sendMessage(call, channelId, {
      content: caption ?? name,
      message_type: 'text',
      parent_message_id,
      metadata,
      attachment,
    });
  } finally {
    await discardIfUnused(call, attachment);
  }
}

export async function openFile(call: Call, id: MessageId, form?: 'thumbnail') {
  const { attachment } = (await findMessage(call.db, call.by, id)).message;
  if (!attachment) throw notFound('file in the message', id);
  const { size, bytes } = await (form && attachment.thumbnail
    ? call.media.download(attachment.thumbnail)
    : call.media.download(attachment, form));
  try {
    assertWithinLimit(call, size ?? 0);
  } catch (error) {
    bytes.destroy();
    throw error;
  }
  return { name: attachment.name, mimeType: attachment.mime_type, size, bytes };
}
