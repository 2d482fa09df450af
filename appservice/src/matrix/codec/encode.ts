// From what is stored to timeline events.
import { type EventId, type InstanceId, isVirtual, type MatrixId } from '../../domain/ids.ts';
import { eventLimit, jsonBytes, LIMITS } from '../../domain/limits.ts';
import { markdown, plainText, withoutReasoning } from '../../domain/markdown.ts';
import { splitReasoning } from '../../domain/markdown/reasoning.ts';
import type { Mentionable } from '../../domain/mentions.ts';
import type { Message, MessageText } from '../../domain/model.ts';
import type { Names } from '../../domain/names.ts';
import { reactionLabel } from '../../domain/reactions.ts';
import type { Attachment } from '../../domain/schemas/metadata.ts';
import { clip } from '../../domain/storable.ts';
import type { Decoration } from '../../feature.ts';
import { badge, foldedData } from './badge.ts';
import { compacted, renderHtml } from './html.ts';
import { type Content, KEY, type Outgoing, TYPE } from './wire.ts';

/** One version of a message, with what its event needs to know of the world around it. */
export interface OutgoingMessage {
  message: Pick<Message, 'nonce' | 'created_at' | 'message_type' | 'attachment'> &
    Partial<Pick<Message, 'stream'>>;
  text: Omit<MessageText, 'mentions'>;
  mentioned: Mentionable[];
  direct: boolean;
  /** Its event will be encrypted, and so has less room. */
  encrypted?: boolean;
  decoration: Decoration;
  sender?: MatrixId;
  /** The person whom it answers. They are notified, though the text need not mention them. */
  answers?: MatrixId;
  /** It notifies nobody, whomever it mentions. */
  silent?: boolean;
}

/** Where a reply stands. */
export interface Thread {
  /** Null for a reply in the main timeline. */
  root: EventId | null;
  parent: EventId;
}

/** The keys that an edit or a reply adds around a message's content, other than its mentions. */
const WRAPPING_BYTES = 1_200;
export const FALLBACK_LENGTH = 100;
const STREAM_MARKS = { open: ' …', abandoned: '\n\n_(broken off)_', stopped: '\n\n_(stopped)_' };

/** The body of a message that has no answer yet. */
const ONLY_REASONING = '(reasoning)';
/** How much of the reasoning is shown, if all of it would cost the answer its formatting. */
const SHORT_REASONING = 1_000;

const formatted = (html: string): Content => ({ format: 'org.matrix.custom.html', formatted_body: html });

const encryptedFile = (url: string, { key, iv, sha256 }: NonNullable<Attachment['secret']>): Content => ({
  v: 'v2',
  url,
  key: { kty: 'oct', alg: 'A256CTR', key_ops: ['encrypt', 'decrypt'], ext: true, k: key },
  iv,
  hashes: { sha256 },
});

function fileKeys({ name, mime_type, size, width, height, mxc, secret }: Attachment): Content {
  const kind = /^(image|video|audio)\//.exec(mime_type)?.[1] ?? 'file';
  return {
    msgtype: `m.${kind}`,
    filename: name,
    ...(secret ? { file: encryptedFile(mxc, secret) } : { url: mxc }),
    info: {
      mimetype: mime_type,
      ...(size !== null && { size }),
      ...(width && height && { w: width, h: height }),
    },
  };
}

/** What the Commons writes after the author's words, as Markdown, with the fullest form first. */
function additionsTo({ message: { stream }, text, decoration }: OutgoingMessage): string[] {
  const state = stream === 'abandoned' && text.metadata.stopped_by ? 'stopped' : stream;
  const mark = state && state !== 'complete' ? STREAM_MARKS[state] : '';
  return [...(decoration.below ?? []).map((form) => `${mark}\n\n${form}`), mark];
}

/** An addition of its own paragraphs is rendered apart, so that a code block left open cannot swallow it. */
function htmlOf(outgoing: OutgoingMessage, addition: string, reasoningLength?: number): string | null {
  const { message, text, mentioned, decoration } = outgoing;
  const apart = addition.startsWith('\n');
  const source = apart ? text.content : text.content + addition;
  const data = message.message_type === 'structured' ? foldedData(source) : null;
  const own = renderHtml(data === null ? source : '', mentioned, reasoningLength);
  if (own === null) return null;
  const said = own + (data ?? '');
  if (!apart) return said;
  const tag = decoration.isHeading ? 'h4' : 'div';
  return `<${tag}>${said}</${tag}>\n${markdown.render(addition).trimEnd()}`;
}

/** The HTML of a message, from the fullest form to the smallest. */
function* htmlForms(outgoing: OutgoingMessage, addition: string): Generator<string> {
  const report = badge(outgoing.text.metadata, outgoing.decoration.label);
  const html = htmlOf(outgoing, addition);
  if (html === null) return;
  yield* [html + report, html];
  const compact = compacted(html);
  yield* [compact + report, compact];
  if (splitReasoning(outgoing.text.content).reasoning.length <= SHORT_REASONING) return;
  const short = compacted(htmlOf(outgoing, addition, SHORT_REASONING) ?? html);
  yield* [short + report, short];
}

/** Notifications show `body`, so reasoning that opens a message travels in a key of ours. */
function bodyOf(content: string, addition: string) {
  const { leadLength } = splitReasoning(content);
  const [reasoning, own] = [content.slice(0, leadLength), content.slice(leadLength)];
  const body = (own || (reasoning && ONLY_REASONING)) + addition;
  const keys = {
    ...(reasoning && { reasoning }),
    ...(body !== own && { source_bytes: Buffer.byteLength(own) }),
  };
  return { body, keys };
}

const withAnswered = ({ answers }: OutgoingMessage, mentioned: Mentionable[]): MatrixId[] => [
  ...new Set([...mentioned.map((who) => who.matrixId), ...(answers === undefined ? [] : [answers])]),
];

/** Additions, HTML and the badge go in only where there is room, so that whatever was accepted fits. */
function messageContent(outgoing: OutgoingMessage): Content {
  const { message, text, mentioned } = outgoing;
  const user_ids = withAnswered(outgoing, mentioned);
  const isForPerson = outgoing.answers !== undefined || mentioned.some((who) => !isVirtual(who.instanceId));
  // Clients' default rules notify of no `m.notice`, even one with a mention.
  const wakes = (outgoing.direct || isForPerson) && !outgoing.silent && text.metadata.silent !== true;
  const ours = {
    nonce: message.nonce,
    created_at: message.created_at.getTime(),
    message_type: message.message_type,
    metadata: JSON.stringify(text.metadata),
    ...(message.stream && { stream: message.stream }),
    ...(outgoing.sender && { sender: outgoing.sender }),
    ...(user_ids.length > mentioned.length && { mention_count: mentioned.length }),
  };
  const fits = (candidate: Content) =>
    jsonBytes(candidate) + jsonBytes(user_ids) + WRAPPING_BYTES <= eventLimit(outgoing.encrypted);

  const plain = (addition: string) => {
    const { body, keys } = bodyOf(text.content, addition);
    return {
      msgtype: wakes ? 'm.text' : 'm.notice',
      body,
      'm.mentions': user_ids.length > 0 ? { user_ids } : {},
      [KEY.message]: { ...ours, ...keys },
      ...(message.attachment && fileKeys(message.attachment)),
    };
  };
  const addition = additionsTo(outgoing).find((form) => fits(plain(form))) ?? '';
  const content = plain(addition);
  if (content.body === message.attachment?.name) return content;
  const forms = htmlForms(outgoing, addition);
  return forms.map((form) => ({ ...content, ...formatted(form) })).find(fits) ?? content;
}

export function encodeMessage(outgoing: OutgoingMessage, thread: Thread | null): Outgoing {
  const relation = thread && {
    ...(thread.root !== null && {
      rel_type: 'm.thread',
      event_id: thread.root,
      is_falling_back: thread.parent === thread.root,
    }),
    'm.in_reply_to': { event_id: thread.parent },
  };
  return {
    type: 'm.room.message',
    content: { ...messageContent(outgoing), ...(relation && { 'm.relates_to': relation }) },
  };
}

/** `known` are those whom an earlier version mentioned, who are not to be woken again. */
export function encodeEdit(
  outgoing: OutgoingMessage,
  original: EventId,
  known: readonly InstanceId[],
): Outgoing {
  const user_ids = outgoing.mentioned
    .filter((who) => !known.includes(who.instanceId))
    .map((who) => who.matrixId);
  const replacement = messageContent(outgoing);
  const content = {
    msgtype: replacement.msgtype === 'm.text' ? 'm.text' : 'm.notice',
    body: `* ${clip(withoutReasoning(outgoing.text.content) || ONLY_REASONING, FALLBACK_LENGTH)}`,
    'm.mentions': user_ids.length > 0 ? { user_ids } : {},
    'm.new_content': replacement,
    'm.relates_to': { rel_type: 'm.replace', event_id: original },
  };
  return { type: 'm.room.message', content };
}

/** The edit that makes a streamed message whole. It is the one that notifies, so its `body` is what a notification shows. */
export function encodeLastEdit(outgoing: OutgoingMessage, original: EventId): Outgoing {
  const { type, content } = encodeEdit(outgoing, original, []);
  const user_ids = withAnswered(outgoing, outgoing.mentioned);
  const body = clip(plainText(outgoing.text.content), FALLBACK_LENGTH) || content.body;
  return { type, content: { ...content, body, 'm.mentions': user_ids.length > 0 ? { user_ids } : {} } };
}

export const encodeReaction = (target: EventId, reactionType: string): Outgoing => ({
  type: 'm.reaction',
  content: {
    'm.relates_to': { rel_type: 'm.annotation', event_id: target, key: reactionLabel(reactionType) },
  },
});

export const encodeNotice = (body: string): Outgoing => ({
  type: 'm.room.message',
  content: { msgtype: 'm.notice', body, 'm.mentions': {} },
});

function formattedNotice(text: string): Outgoing {
  const html = renderHtml(text, []);
  const { type, content } = encodeNotice(text);
  const fits = html !== null && jsonBytes(text + html) + WRAPPING_BYTES <= LIMITS.encryptedEventBytes;
  return { type, content: { ...content, ...(fits && formatted(html)) } };
}

/** An answer for people, beside the message that it is about. It is marked, so that no mirror takes it for a message. */
export function encodeAside(text: string, about: EventId | null, threadRoot: EventId | null): Outgoing {
  const thread = threadRoot !== null && { rel_type: 'm.thread', event_id: threadRoot, is_falling_back: true };
  const { type, content } = formattedNotice(text);
  return {
    type,
    content: {
      ...content,
      ...(about !== null && { 'm.relates_to': { ...thread, 'm.in_reply_to': { event_id: about } } }),
      [KEY.aside]: true,
    },
  };
}

/** An aside that notifies the people whom it is for, which no `m.notice` does. */
export function encodeNoticeAhead(text: string, user_ids: MatrixId[]): Outgoing {
  const { type, content } = encodeAside(text, null, null);
  return { type, content: { ...content, msgtype: 'm.text', 'm.mentions': { user_ids } } };
}

/** Marked as an aside itself, so that no mirror takes it for an edit of a message. */
export function encodeAsideEdit(text: string, original: EventId): Outgoing {
  const { type, content } = encodeNotice(`* ${clip(text, FALLBACK_LENGTH)}`);
  return {
    type,
    content: {
      ...content,
      'm.new_content': formattedNotice(text).content,
      'm.relates_to': { rel_type: 'm.replace', event_id: original },
      [KEY.aside]: true,
    },
  };
}

/** The record behind the bot's announcement of a phase transition. */
export function encodeTransition({ metadata }: Message, announcement: EventId, names: Names): Outgoing {
  const { instance_id, from_phase, to_phase, markers_observed } = metadata;
  const relation = { rel_type: 'm.reference', event_id: announcement };
  const user_id = names.matrixId(String(instance_id));
  return {
    type: TYPE.transition,
    content: { user_id, from_phase, to_phase, markers_observed, 'm.relates_to': relation },
  };
}
