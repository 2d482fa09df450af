// Reading the files of a conversation: images, text and voice messages.
import { LRUCache } from 'lru-cache';
import { messageOf } from '../../client/errors.ts';
import { quote } from '../../client/quote.ts';
import type { Context } from './context.ts';
import { type Said, shorten } from './conversation.ts';
import { redact, secretsOf } from './secrets.ts';

const MOST_FILES = 4;
/** Files further back than this many messages are only named. A model can still fetch them with a tool. */
const LOOK_BACK = 20;
const MEGABYTE = 1_000_000;
/** Providers take an image of 5 MB once it is in base64, and 25 MB of sound. */
const LARGEST = { image: 3.75 * MEGABYTE, audio: 25 * MEGABYTE, text: 5 * MEGABYTE };
const IMAGE_TYPES = ['image/png', 'image/jpeg', 'image/gif', 'image/webp'];

type Content =
  | { kind: 'text' | 'speech'; text: string }
  | { kind: 'image'; data: Buffer; mediaType: string }
  | { kind: 'unread'; why: string };

export type Attachment = Content & {
  messageId: string;
  name: string;
  /** Whether the asker is told if it cannot be read. They are not told again of older files. */
  isAskedAbout: boolean;
};

const unread = (why: string): Content => ({ kind: 'unread', why });

/** Goes by the bytes, since clients give source code and logs all kinds of types. */
function decode(bytes: Buffer, mediaType: string): Content {
  const mark = bytes.subarray(0, 2).toString('hex');
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[mark] ?? 'utf-8';
  let text = new TextDecoder(encoding).decode(bytes);
  const isBroken = text.includes('\uFFFD');
  if (text.includes('\0') || text.startsWith('%PDF-') || (isBroken && !mediaType.startsWith('text/')))
    return unread('I can read only text, images and voice messages');
  if (isBroken && !bytes.includes('\uFFFD')) text = new TextDecoder('windows-1252').decode(bytes);
  return { kind: 'text', text };
}

/** One agent's way of reading files. It keeps what it has transcribed, which costs money to make again. */
export class Attachments {
  readonly #transcripts = new LRUCache<string, string>({
    maxSize: 2 * MEGABYTE,
    sizeCalculation: (text) => text.length + 100,
    ttl: 12 * 3_600_000,
    ttlAutopurge: true,
  });

  /** A voice message that has been heard is part of the conversation, like any text. */
  withSpeech(message: Said): Said {
    const text = this.#transcripts.get(message.message_id);
    return text === undefined ? message : { ...message, content: `(spoken) ${text}` };
  }

  /** The file of the item, that of the message which it answers, and the asker's latest. */
  read(context: Context, earlier: Said[]): Promise<Attachment[]> {
    const { message, kind } = context.item;
    const isParent = ({ message_id }: Said) => message_id === message.parent_message_id;
    const theirs = earlier.slice(-LOOK_BACK).filter(({ sender_id }) => sender_id === message.sender_id);
    const chosen = [...new Set([...theirs, ...earlier.filter(isParent), message])];
    // In a direct conversation each file was an item of its own.
    const isNew = (one: Said) =>
      one === message || (kind === 'mention' && (isParent(one) || one === earlier.at(-1)));
    return Promise.all(
      chosen
        .flatMap((one) => (one.attachment ? [{ one, file: one.attachment }] : []))
        .slice(-MOST_FILES)
        .map(async ({ one, file }) => ({
          messageId: one.message_id,
          name: file.name,
          isAskedAbout: isNew(one),
          ...(await this.#contentOf(context, one.message_id, file, isNew(one)).catch((error: unknown) => {
            context.work.signal.throwIfAborted();
            return unread(
              redact(messageOf(error), secretsOf(context.plan, context.host.env)).replace(/\.$/, ''),
            );
          })),
        })),
    );
  }

  async #contentOf(
    context: Context,
    messageId: string,
    { mime_type, size }: NonNullable<Said['attachment']>,
    isNew: boolean,
  ): Promise<Content> {
    const mediaType = mime_type.toLowerCase().replace('image/jpg', 'image/jpeg');
    const kind = IMAGE_TYPES.includes(mediaType)
      ? 'image'
      : mediaType.startsWith('audio/')
        ? 'audio'
        : 'text';
    const heard = this.#transcripts.get(messageId);
    if (heard !== undefined) return { kind: 'speech', text: heard };
    if (kind === 'audio' && context.plan.transcribers.length === 0)
      return unread('no model has been set up to transcribe voice messages');
    if (/^(video|image)\/(?!svg|mp2t)/.test(mediaType) && kind === 'text')
      return unread('of pictures I can see only PNG, JPEG, GIF and WebP');

    const tooLarge = unread(`it is larger than the ${LARGEST[kind] / MEGABYTE} MB that I can take`);
    if ((size ?? 0) > LARGEST[kind]) return tooLarge;
    const { signal } = context.work;
    const { client } = await context.audience();
    const data = await client.readFile(messageId, { signal, patienceMs: isNew ? 5_000 : 0 });
    if (data.length > LARGEST[kind]) return tooLarge;
    if (kind === 'image') return { kind, data, mediaType };
    if (kind === 'text') return decode(data, mediaType);
    const text = await (await import('./transcription.ts')).transcribeSpeech(context, data);
    this.#transcripts.set(messageId, text);
    return { kind: 'speech', text };
  }
}

export const withoutImages = (files: Attachment[], why: string): Attachment[] =>
  files.map((file) => (file.kind === 'image' ? { ...file, kind: 'unread', why } : file));

const shareOf = (files: Attachment[], room: number): number =>
  room / files.filter((file) => 'text' in file).length;

/** What a prompt says of the files, within `room` characters. Images go beside it. */
export function describeFiles(files: Attachment[], room: number): string {
  const share = shareOf(files, room);
  const parts = files.map((file) => {
    const name = JSON.stringify(file.name);
    if (file.kind === 'image') return `The image ${name} is attached.`;
    if (file.kind === 'unread') return `You could not read ${name}: ${file.why}. Do not guess what it holds.`;
    const opening = file.kind === 'speech' ? `The voice message ${name} says` : `The file ${name} holds`;
    return `${opening}:\n${shorten(quote(file.text), share)}`;
  });
  return parts.join('\n\n');
}

/** What the asker is told, ahead of the answer. */
export const notesOn = (files: Attachment[], room: number): string[] =>
  files.flatMap((file) => {
    const name = `\`${file.name.replaceAll('`', "'")}\``;
    if (!file.isAskedAbout || file.kind === 'image') return [];
    if (file.kind === 'unread') return `I could not read ${name}: ${file.why}.`;
    const isCut = quote(file.text).length > shareOf(files, room);
    return isCut ? `I was given only the start and the end of ${name}, since it is long.` : [];
  });
