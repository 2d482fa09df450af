// Messages as Element's composer builds them. This follows SendMessageComposer and EditMessageComposer of 1.11.88.
import { markdown } from '../../src/domain/markdown.ts';
import type { Fields } from './api.ts';
import type { Person, RoomEvent } from './person.ts';

export interface Pill {
  userId: string;
  name: string;
}

/** Someone picked from the composer's suggestions. At the start of a message, Element types ": " after it. */
export const pill = (userId: string, name: string): Pill => ({ userId, name });

/** What is in the composer. Markdown in it is not rendered. */
export type Typed = string | readonly (string | Pill)[];

export type SentEvent = Pick<RoomEvent, 'event_id' | 'room_id' | 'sender' | 'content'>;

export interface Place {
  /** The message on which Reply was pressed. */
  replyTo?: SentEvent;
  /** The root of the thread whose composer is used, and that thread's latest message. */
  thread?: { root: SentEvent; latest?: SentEvent };
}

const partsOf = (typed: Typed) => (typeof typed === 'string' ? [typed] : typed);

/** The plain body has a pill's name alone, with no `@`. */
function textOf(typed: Typed): Fields {
  const { escapeHtml } = markdown.utils;
  const parts = partsOf(typed);
  const html = parts.map((part) =>
    typeof part === 'string'
      ? escapeHtml(part).replaceAll('\n', '<br>')
      : `<a href="https://matrix.to/#/${part.userId}">${escapeHtml(part.name)}</a>`,
  );
  return {
    msgtype: 'm.text',
    body: parts.map((part) => (typeof part === 'string' ? part : part.name)).join(''),
    ...(parts.some((part) => typeof part !== 'string') && {
      format: 'org.matrix.custom.html',
      formatted_body: html.join(''),
    }),
  };
}

const mentionedBy = ({ content }: SentEvent): string[] =>
  (content['m.mentions'] as { user_ids?: string[] } | undefined)?.user_ids ?? [];

/** A reply mentions its parent's sender, and everyone whom its parent mentioned. */
function usersOf(sender: string, typed: Typed, parent: SentEvent | undefined): string[] {
  const inherited = parent ? [parent.sender, ...mentionedBy(parent)] : [];
  const pills = partsOf(typed).flatMap((part) => (typeof part === 'string' ? [] : [part.userId]));
  return [...new Set([...inherited, ...pills])].filter((id) => id !== sender);
}

const mentioning = (user_ids: string[]) => ({ 'm.mentions': user_ids.length > 0 ? { user_ids } : {} });

/** The content of a new message. */
export function composed(sender: string, typed: Typed, { replyTo, thread }: Place = {}): Fields {
  const parent = replyTo ?? thread?.latest ?? thread?.root;
  const relation = parent && {
    ...(thread && { rel_type: 'm.thread', event_id: thread.root.event_id, is_falling_back: !replyTo }),
    'm.in_reply_to': { event_id: parent.event_id },
  };
  return {
    ...textOf(typed),
    ...mentioning(usersOf(sender, typed, replyTo)),
    ...(relation && { 'm.relates_to': relation }),
  };
}

/** The content of an edit. `parent` is what the original's `m.in_reply_to` names, even as a thread's fallback. */
export function composedEdit(original: SentEvent, typed: Typed, parent?: SentEvent): Fields {
  const text = textOf(typed);
  const users = usersOf(original.sender, typed, parent);
  return {
    ...text,
    body: `* ${String(text.body)}`,
    ...(typeof text.formatted_body === 'string' && { formatted_body: `* ${text.formatted_body}` }),
    ...mentioning(users.filter((id) => !mentionedBy(original).includes(id))),
    'm.new_content': { ...text, ...mentioning(users) },
    'm.relates_to': { rel_type: 'm.replace', event_id: original.event_id },
  };
}

async function send(person: Person, room_id: string, content: Fields): Promise<SentEvent> {
  const event_id = await person.send(room_id, 'm.room.message', content);
  return { event_id, room_id, sender: person.id, content };
}

/** Sends a message from Element. */
export const write = (person: Person, roomId: string, typed: Typed, place?: Place): Promise<SentEvent> =>
  send(person, roomId, composed(person.id, typed, place));

/** Edits a message in Element. */
export const correct = (
  person: Person,
  original: SentEvent,
  typed: Typed,
  parent?: SentEvent,
): Promise<SentEvent> => send(person, original.room_id, composedEdit(original, typed, parent));

/** An event's type and content. */
export type Sendable = [type: string, content: Fields];

const MSC1767_TEXT = 'org.matrix.msc1767.text';
const reference = (event_id: string) => ({ 'm.relates_to': { rel_type: 'm.reference', event_id } });

/** Each answer's id is its text in lower case, where Element makes up a random one. */
export const poll = (question: string, answers: string[], kind = 'disclosed'): Sendable => [
  'org.matrix.msc3381.poll.start',
  {
    'org.matrix.msc3381.poll.start': {
      question: { [MSC1767_TEXT]: question, body: question, msgtype: 'm.text' },
      kind: `org.matrix.msc3381.poll.${kind}`,
      max_selections: 1,
      answers: answers.map((text) => ({ id: text.toLowerCase(), [MSC1767_TEXT]: text })),
    },
    [MSC1767_TEXT]: [question, ...answers.map((text, index) => `${index + 1}. ${text}`)].join('\n'),
  },
];

export const pollVote = (pollId: string, answer: string): Sendable => [
  'org.matrix.msc3381.poll.response',
  { ...reference(pollId), 'org.matrix.msc3381.poll.response': { answers: [answer] } },
];

export const pollEnd = (pollId: string): Sendable => [
  'org.matrix.msc3381.poll.end',
  { ...reference(pollId), 'org.matrix.msc3381.poll.end': {}, [MSC1767_TEXT]: 'The poll has ended.' },
];

export const livePosition = (sharingId: string, uri: string): Sendable => [
  'org.matrix.msc3672.beacon',
  { ...reference(sharingId), 'org.matrix.msc3488.location': { uri }, 'org.matrix.msc3488.ts': 1 },
];

export function location(uri: string, description?: string): Sendable {
  const body = `Location ${description ? `"${description}" ` : ''}${uri} at 2025-10-04T12:00:00.000Z`;
  return [
    'm.room.message',
    {
      msgtype: 'm.location',
      body,
      geo_uri: uri,
      'org.matrix.msc3488.location': { uri, description },
      'org.matrix.msc3488.asset': { type: 'm.pin' },
      [MSC1767_TEXT]: body,
    },
  ];
}

export const voiceMessage = (url: string, duration: number): Sendable => [
  'm.room.message',
  {
    msgtype: 'm.audio',
    body: 'Voice message',
    url,
    info: { duration, mimetype: 'audio/ogg', size: 9 },
    'org.matrix.msc1767.audio': { duration, waveform: [0, 512] },
    'org.matrix.msc3245.voice': {},
  },
];

/** Element forwards the whole content, but for its relation. */
export const forwarded = ({ 'm.relates_to': _, ...content }: Fields): Sendable => ['m.room.message', content];
