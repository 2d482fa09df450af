// From `m.room.message` to a fact. Nothing in it is trusted, and no optional part can cost the message.
import { z } from 'zod';
import type { MessageEdited, MessagePosted, NamedFile } from '../../domain/facts.ts';
import { type ChannelId, type InstanceId, isVirtual } from '../../domain/ids.ts';
import { hasMarkup } from '../../domain/markdown.ts';
import type { Names } from '../../domain/names.ts';
import {
  type Attachment,
  type Metadata,
  metadata,
  MIME_TYPE,
  type StoredFile,
  UNKNOWN_MIME_TYPE,
} from '../../domain/schemas/metadata.ts';
import { clip } from '../../domain/storable.ts';
import { MESSAGE_TYPES } from '../../domain/vocabulary.ts';
import { withInstanceIds } from './addresses.ts';
import { pillsIn } from './html.ts';
import { type Content, content, identifier, KEY, lenient, packedJson, timestamp, userId } from './wire.ts';

export const relationOf = (of: Content) => relation.parse(of['m.relates_to']) ?? {};

const relation = lenient(
  z.object({
    rel_type: lenient(z.string()),
    event_id: lenient(identifier),
    key: lenient(z.string().min(1)),
    is_falling_back: lenient(z.boolean()),
    'm.in_reply_to': lenient(z.object({ event_id: identifier })),
  }),
);

/** An event id is the nonce of a message that has none, so no nonce may look like one. */
export const nonce = lenient(identifier.regex(/^[^$]/));

/** Drops the keys that are wrong, and keeps the rest. */
const salvaged = content.transform((given): Metadata => {
  const wrong = new Set(metadata.safeParse(given).error?.issues.map((issue) => issue.path[0]));
  return Object.fromEntries(Object.entries(given).filter(([key]) => !wrong.has(key)));
});

const MXC = /mxc:\/\/[\w[][\w.:[\]-]{0,300}\/[\w-]{1,255}/g;
const mediaAddress = lenient(z.string().regex(new RegExp(`^${MXC.source}$`)));
/** More than a message has, unless it is made to fill the database. */
const MAX_INLINE_FILES = 100;

/** The addresses of files anywhere in a text. */
export const addressesIn = (text: string): string[] => [...new Set(text.match(MXC))];

/** In either alphabet, with or without padding. */
const base64Of = (bytes: number) =>
  z
    .string()
    .max(50)
    .refine((text) => Buffer.from(text, 'base64').length === bytes);

const encryptedFile = lenient(
  z
    .object({
      url: mediaAddress.pipe(z.string()),
      key: z.object({ alg: z.literal('A256CTR'), k: base64Of(32) }),
      iv: base64Of(16),
      hashes: z.object({ sha256: base64Of(32) }),
    })
    .transform(({ url, key, iv, hashes }): StoredFile => ({
      mxc: url,
      secret: { key: key.k, iv, ...hashes },
    })),
);

const media = z.object({
  msgtype: lenient(z.string()),
  url: mediaAddress,
  file: encryptedFile,
  info: lenient(z.object({ thumbnail_url: mediaAddress, thumbnail_file: encryptedFile })),
  formatted_body: lenient(z.string()),
});

/** The files that a message or a sticker names, or the new content of an edit. A sticker has no `msgtype`. */
export function filesIn(given: Content): NamedFile[] {
  const isEdit = relationOf(given).rel_type === 'm.replace';
  const { msgtype, url, file, info, formatted_body } =
    media.safeParse(isEdit ? given['m.new_content'] : given).data ?? {};
  const inline = (formatted_body ?? '').match(/src=["']?mxc:[^\s>]+/g) ?? [];
  return [
    ...[url, file?.mxc, info?.thumbnail_url, info?.thumbnail_file?.mxc].flatMap((mxc) =>
      mxc === undefined ? [] : [{ mxc, attached: msgtype !== undefined }],
    ),
    ...addressesIn(inline.join(' '))
      .slice(0, MAX_INLINE_FILES)
      .map((mxc) => ({ mxc, attached: false })),
  ];
}

const pixels = lenient(z.int().positive());

const message = z.object({
  body: z.string(),
  msgtype: lenient(z.string()),
  formatted_body: lenient(z.string()),
  'm.mentions': lenient(z.object({ user_ids: lenient(z.array(z.unknown())) })),
  url: mediaAddress,
  file: encryptedFile,
  filename: lenient(z.string().min(1)),
  info: lenient(
    z.object({
      mimetype: lenient(z.string().regex(MIME_TYPE)),
      size: lenient(z.int().min(0)),
      w: pixels,
      h: pixels,
      thumbnail_file: encryptedFile,
    }),
  ),
  [KEY.message]: lenient(
    z.object({
      nonce,
      created_at: lenient(timestamp),
      message_type: lenient(z.enum(MESSAGE_TYPES)),
      metadata: lenient(packedJson.pipe(salvaged)),
      source_bytes: lenient(z.int().min(0)),
      reasoning: lenient(z.string()),
      mention_count: lenient(z.int().min(0)),
      sender: lenient(userId),
    }),
  ),
});

type Parsed = z.infer<typeof message>;

function textOf(parsed: Parsed, isReply: boolean): string {
  const ours = parsed[KEY.message];
  if (ours) {
    const { reasoning = '', source_bytes } = ours;
    // Only a message with reasoning can have no text of its own in the body.
    const end = source_bytes === 0 && reasoning === '' ? undefined : source_bytes;
    return reasoning + Buffer.from(parsed.body).subarray(0, end).toString();
  }
  // Older clients quote the parent at the top of a reply.
  return isReply ? parsed.body.replace(/^> (?:\* )?<@[^\n]*\n(?:>[^\n]*\n)*\n/, '') : parsed.body;
}

/**
 * Into a reply and into an edit, Element copies everyone whom the parent mentioned. There, only those count for
 * whom the text has a pill.
 */
function mentionsOf(parsed: Parsed, names: Names, mayInherit: boolean): InstanceId[] {
  const stated = mayInherit && !parsed[KEY.message] ? undefined : parsed['m.mentions'];
  const users = stated
    ? (stated.user_ids ?? []).slice(0, parsed[KEY.message]?.mention_count)
    : pillsIn(parsed.formatted_body ?? '');
  return users.flatMap((user) => userId.safeParse(user).data ?? []).map((user) => names.instanceId(user));
}

function attachmentOf({ url, file, filename, body, info }: Parsed): Attachment | null {
  const stored = file ?? (url === undefined ? null : { mxc: url });
  return (
    stored && {
      name: clip(filename ?? body, 255),
      mime_type: info?.mimetype ?? UNKNOWN_MIME_TYPE,
      size: info?.size ?? null,
      ...(info?.w && info.h && { width: info.w, height: info.h }),
      ...stored,
      ...(info?.thumbnail_file && { thumbnail: info.thumbnail_file }),
    }
  );
}

export function decodeMessage(
  given: Content,
  who: { channelId: ChannelId; by: InstanceId },
  names: Names,
): MessagePosted | MessageEdited | null {
  const { rel_type, event_id, is_falling_back, 'm.in_reply_to': reply } = relationOf(given);
  const isEdit = rel_type === 'm.replace';
  const parsed = message.safeParse(isEdit ? given['m.new_content'] : given).data;
  const foreign = names.isForeign(who.by);
  if (!parsed || (given[KEY.aside] === true && (isVirtual(who.by) || foreign))) return null;
  const ours = parsed[KEY.message];
  const attachment = attachmentOf(parsed);
  const files = filesIn(given);
  const text = {
    content: textOf(parsed, reply !== undefined),
    mentions: mentionsOf(parsed, names, isEdit || (reply !== undefined && !is_falling_back)),
    ...(files.length > 0 && { files }),
    ...(foreign && ours?.nonce !== undefined && { scanned: true }),
  };
  // Only a text that Markdown would change is marked, so most messages keep their empty metadata.
  const isPlain = !ours && parsed.formatted_body === undefined && hasMarkup(text.content);
  const stated = isPlain
    ? { plain_text: true }
    : ours?.metadata && withInstanceIds(ours.metadata, who.by, names);
  if (text.content.trim() === '' && !attachment) return null;

  if (isEdit) {
    if (event_id === undefined) return null;
    return {
      kind: 'message_edited',
      ...who,
      ...text,
      target: { eventId: event_id },
      metadata: stated ?? null,
    };
  }
  const threadRoot = rel_type === 'm.thread' ? (event_id ?? null) : null;
  const parent = threadRoot !== null && is_falling_back ? threadRoot : (reply?.event_id ?? threadRoot);
  const messageId = identifier.safeParse(given[KEY.replyTo]).data;
  const digested = messageId === undefined ? null : { messageId };
  return {
    kind: 'message_posted',
    ...who,
    ...text,
    nonce: ours?.nonce ?? null,
    sentAt: isVirtual(who.by) || foreign ? (ours?.created_at ?? null) : null,
    messageType: ours?.message_type ?? 'text',
    metadata: stated ?? {},
    parent: parent === null ? digested : { eventId: parent },
    threadRoot,
    attachment,
    ...(!ours && parsed.msgtype === 'm.notice' && { automated: true }),
    ...(!ours && threadRoot !== null && (is_falling_back === true || !reply) && { inThread: true }),
  };
}
