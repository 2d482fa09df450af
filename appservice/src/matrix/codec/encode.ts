// From what is stored to timeline events.
import { type EventId, type InstanceId, isVirtual } from '../../domain/ids.ts';
import { jsonBytes, LIMITS } from '../../domain/limits.ts';
import { markdown } from '../../domain/markdown.ts';
import type { Mentionable } from '../../domain/mentions.ts';
import type { Message, MessageText } from '../../domain/model.ts';
import type { Names } from '../../domain/names.ts';
import { reactionLabel } from '../../domain/reactions.ts';
import type { Attachment } from '../../domain/schemas/metadata.ts';
import { clip } from '../../domain/storable.ts';
import type { Decoration } from '../../feature.ts';
import { badge, foldedData } from './badge.ts';
import { renderHtml } from './html.ts';
import { type Content, KEY, type Outgoing, TYPE } from './wire.ts';

/** One version of a message, with what its event needs to know of the world around it. */
export interface OutgoingMessage {
  message: Pick<Message, 'nonce' | 'created_at' | 'message_type' | 'attachment'> &
    Partial<Pick<Message, 'stream'>>;
  text: Omit<MessageText, 'mentions'>;
  mentioned: Mentionable[];
  direct: boolean;
  decoration: Decoration;
}

export interface Thread {
  root: EventId;
  parent: EventId;
}

/** The keys that an edit or a reply adds around a message's content, other than its mentions. */
const WRAPPING_BYTES = 1_200;
export const FALLBACK_LENGTH = 100;
const STREAM_MARKS = { open: ' …', abandoned: '\n\n_(broken off)_', stopped: '\n\n_(stopped)_' };

const formatted = (html: string): Content => ({ format: 'org.matrix.custom.html', formatted_body: html });

function fileKeys({ name, mime_type, size, mxc }: Attachment): Content {
  const kind = /^(image|video|audio)\//.exec(mime_type)?.[1] ?? 'file';
  return {
    msgtype: `m.${kind}`,
    filename: name,
    url: mxc,
    info: { mimetype: mime_type, ...(size !== null && { size }) },
  };
}

/** What the Commons writes after the author's words, as Markdown, with the fullest form first. */
function additionsTo({ message: { stream }, text, decoration }: OutgoingMessage): string[] {
  const state = stream === 'abandoned' && text.metadata.stopped_by ? 'stopped' : stream;
  const mark = state && state !== 'complete' ? STREAM_MARKS[state] : '';
  return [...(decoration.below ?? []).map((form) => `${mark}\n\n${form}`), mark];
}

/** An addition of its own paragraphs is rendered apart, so that a code block left open cannot swallow it. */
function htmlOf({ message, text, mentioned, decoration }: OutgoingMessage, addition: string): string | null {
  const apart = addition.startsWith('\n');
  const source = apart ? text.content : text.content + addition;
  const data = message.message_type === 'structured' ? foldedData(source) : null;
  const own = renderHtml(data === null ? source : '', mentioned);
  if (own === null) return null;
  const said = own + (data ?? '');
  if (!apart) return said;
  const tag = decoration.isHeading ? 'h4' : 'div';
  return `<${tag}>${said}</${tag}>\n${markdown.render(addition).trimEnd()}`;
}

/** Additions, HTML and the badge go in only where there is room, so that whatever was accepted fits. */
function messageContent(outgoing: OutgoingMessage): Content {
  const { message, text, mentioned } = outgoing;
  const user_ids = mentioned.map((who) => who.matrixId);
  const wakes = outgoing.direct || mentioned.some((who) => !isVirtual(who.instanceId));
  const ours = {
    nonce: message.nonce,
    created_at: message.created_at.getTime(),
    message_type: message.message_type,
    metadata: JSON.stringify(text.metadata),
    ...(message.stream && { stream: message.stream }),
  };
  const fits = (candidate: Content) =>
    jsonBytes(candidate) + jsonBytes(user_ids) + WRAPPING_BYTES <= LIMITS.eventBytes;

  const plain = (addition: string) => ({
    msgtype: wakes ? 'm.text' : 'm.notice',
    body: text.content + addition,
    'm.mentions': user_ids.length > 0 ? { user_ids } : {},
    [KEY.message]: { ...ours, ...(addition && { source_bytes: Buffer.byteLength(text.content) }) },
    ...(message.attachment && fileKeys(message.attachment)),
  });
  const addition = additionsTo(outgoing).find((form) => fits(plain(form))) ?? '';
  const content = plain(addition);
  const html = content.body === message.attachment?.name ? null : htmlOf(outgoing, addition);
  const forms = html === null ? [] : [html + badge(text.metadata, outgoing.decoration.label), html];
  return forms.map((form) => ({ ...content, ...formatted(form) })).find(fits) ?? content;
}

export function encodeMessage(outgoing: OutgoingMessage, thread: Thread | null): Outgoing {
  const relation = thread && {
    rel_type: 'm.thread',
    event_id: thread.root,
    is_falling_back: thread.parent === thread.root,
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
    body: `* ${clip(outgoing.text.content, FALLBACK_LENGTH)}`,
    'm.mentions': user_ids.length > 0 ? { user_ids } : {},
    'm.new_content': replacement,
    'm.relates_to': { rel_type: 'm.replace', event_id: original },
  };
  return { type: 'm.room.message', content };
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
  return { type, content: { ...content, ...(html !== null && formatted(html)) } };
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
