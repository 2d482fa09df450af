// What clients send besides text and files. Each kind becomes a message whose text says what it is, since the text is
// all that a model or a search may get. Its details go in the metadata, as `sent_as`.
import { Parser } from 'htmlparser2';
import { z } from 'zod';
import type { InChannel, MessageEdited, MessagePosted } from '../../domain/facts.ts';
import { isVirtual, SYSTEM } from '../../domain/ids.ts';
import type { Names } from '../../domain/names.ts';
import { type SentAs, WITHOUT_POLL } from '../../domain/sent-as.ts';
import { clip } from '../../domain/storable.ts';
import { decodeMessage, relationOf } from './decode-message.ts';
import { type Content, content, KEY, lenient, type RoomEvent, userId } from './wire.ts';

type Said = MessagePosted | MessageEdited;

interface Reading {
  text: string;
  sentAs: SentAs;
}

/** Clients still send the names that these had as proposals. */
const POLL = ['org.matrix.msc3381.poll.start', 'm.poll.start'];
const VOTE = ['org.matrix.msc3381.poll.response', 'm.poll.response'];
const POLL_END = ['org.matrix.msc3381.poll.end', 'm.poll.end'];
const SHARING = ['org.matrix.msc3672.beacon_info', 'm.beacon_info'];
const POSITION = ['org.matrix.msc3672.beacon', 'm.beacon'];
const LOCATION = ['org.matrix.msc3488.location', 'm.location'];
const TEXT = ['org.matrix.msc1767.text', 'm.text', 'body'];

/** Matrix's limit for a poll. */
const MOST_ANSWERS = 20;
const MOST_SPOILERS = 100;
const LABEL_LENGTH = 500;

const under = (given: Content, keys: string[]): unknown => keys.map((key) => given[key]).find(Boolean);

const label = z.string().transform((text) => clip(text.replace(/\s+/g, ' ').trim(), LABEL_LENGTH));
const labelOf = (given: Content): string => label.catch('').parse(under(given, TEXT));

const poll = z.object({
  question: content,
  kind: lenient(z.string()),
  max_selections: z.int().min(1).catch(1),
  answers: z.array(z.looseObject({ id: z.string() })),
});

function readPoll(given: Content): Reading | null {
  const parsed = poll.safeParse(under(given, POLL)).data;
  if (!parsed) return null;
  const { max_selections, kind = '' } = parsed;
  const question = labelOf(parsed.question);
  const answers = parsed.answers.slice(0, MOST_ANSWERS).map((one) => ({ id: one.id, text: labelOf(one) }));
  return {
    text: [`Poll: ${question}`, ...answers.map(({ text }, index) => `${index + 1}. ${text}`)].join('\n'),
    sentAs: { type: 'poll', question, answers, max_selections, undisclosed: !kind.endsWith('.disclosed') },
  };
}

const vote = z.object({ answers: z.array(z.string()) }).catch({ answers: [] });

function readPollReply({ type, content: given }: RoomEvent): Reading {
  if (POLL_END.includes(type)) return { text: WITHOUT_POLL.poll_end, sentAs: { type: 'poll_end' } };
  const answers = vote.parse(under(given, VOTE)).answers.slice(0, MOST_ANSWERS);
  return { text: WITHOUT_POLL.poll_vote, sentAs: { type: 'poll_vote', answers } };
}

const place = z.object({ uri: lenient(z.string()), description: lenient(label) }).catch({});
const GEO = /^geo:(-?\d{1,3}(?:\.\d+)?),(-?\d{1,3}(?:\.\d+)?)/i;

function readLocation(given: Content, type: 'location' | 'live_location'): Reading | null {
  const { uri = lenient(z.string()).parse(given.geo_uri), description } = place.parse(under(given, LOCATION));
  const [address, latitude = '', longitude = ''] = GEO.exec(uri ?? '') ?? [];
  if (address === undefined) return null;
  // A body with the address in it is the client's own wording, and any other is the sender's.
  const body = labelOf(given);
  const name = description ?? (body.includes(address) ? '' : body);
  const heading = type === 'location' ? 'Location' : 'Live location';
  return {
    text: `${heading}${name && ` “${name}”`}: latitude ${latitude}, longitude ${longitude} (${address})`,
    sentAs: { type, latitude: Number(latitude), longitude: Number(longitude) },
  };
}

const readSharing = ({ live }: Content): Reading | null =>
  typeof live === 'boolean'
    ? {
        text: `${live ? 'Started' : 'Stopped'} sharing a live location.`,
        sentAs: { type: 'live_location', latitude: null, longitude: null },
      }
    : null;

function spoilersIn(html: string): string[] {
  const found: string[] = [];
  let depth = 0;
  new Parser({
    onopentag(_name, attributes) {
      if (depth === 0 && 'data-mx-spoiler' in attributes) found.push('');
      if (depth > 0 || 'data-mx-spoiler' in attributes) depth++;
    },
    ontext(text) {
      if (depth > 0) found.push(`${found.pop() ?? ''}${text}`);
    },
    onclosetag() {
      if (depth > 0) depth--;
    },
  }).end(html);
  return found.filter((text) => text.trim() !== '').slice(0, MOST_SPOILERS);
}

/** Puts `||` around each. Some clients leave a spoiler out of the plain text, and then it is added at the end. */
function readSpoilers({ formatted_body: html }: Content, text: string): Reading | null {
  const spoilers = typeof html === 'string' && html.includes('data-mx-spoiler') ? spoilersIn(html) : [];
  if (spoilers.length === 0) return null;
  let [done, rest, missing] = ['', text, ''];
  for (const spoiler of spoilers) {
    const at = rest.indexOf(spoiler);
    if (at < 0) missing += ` ||${spoiler}||`;
    else [done, rest] = [`${done}${rest.slice(0, at)}||${spoiler}||`, rest.slice(at + spoiler.length)];
  }
  return { text: done + rest + missing, sentAs: { type: 'spoiler' } };
}

const recording = z.object({ duration: z.number() });

/** `text` is the message as it would read if it were of no special kind. */
function readMessage(type: string, given: Content, text: string): Reading | null {
  if (type === 'm.sticker') return { text: `Sticker: ${text}`, sentAs: { type: 'sticker' } };
  if (given.msgtype === 'm.emote') return { text: `/me ${text}`, sentAs: { type: 'emote' } };
  if (given.msgtype === 'm.location') return readLocation(given, 'location');
  if (given.msgtype === 'm.audio' && 'org.matrix.msc3245.voice' in given) {
    const duration_ms = recording.safeParse(given.info).data?.duration ?? null;
    return { text, sentAs: { type: 'voice', duration_ms } };
  }
  return KEY.message in given ? null : readSpoilers(given, text);
}

function withReading(fact: Said, { text, sentAs }: Reading): Said {
  return { ...fact, content: text, metadata: { ...fact.metadata, sent_as: sentAs } };
}

const signed = z.object({ sender: userId });

/** A client forwards an event's whole content. What the Commons wrote into it is about the author, not the forwarder. */
function decodeForward(event: RoomEvent, who: InChannel, names: Names): Said | null {
  const { content: given, sender } = event;
  const isAside = given[KEY.aside] === true && given.msgtype === 'm.notice' && !names.isForeign(who.by);
  const author = isAside ? names.matrixId(SYSTEM) : signed.safeParse(given[KEY.message]).data?.sender;
  if (author === undefined || author === sender || isVirtual(who.by)) return null;
  const msgtype = given.msgtype === 'm.notice' ? 'm.text' : given.msgtype;
  const fact = decodeMessage({ ...given, msgtype, 'm.mentions': {} }, who, names);
  if (fact?.kind !== 'message_posted') return null;
  const id = names.instanceId(author);
  const heading = `Forwarded from ${id === SYSTEM ? 'the Commons' : id}:`;
  return withReading(
    { ...fact, nonce: null, sentAt: null, messageType: 'text', metadata: {}, scanned: true },
    {
      text: `${heading}\n> ${fact.content.replaceAll('\n', '\n> ')}`,
      sentAs: { type: 'forward', author: id },
    },
  );
}

/** The message or the edit that an event of any type is, if it is one. */
export function decodeSaid(event: RoomEvent, who: InChannel, names: Names): Said | null {
  const { type, content: given } = event;
  const { rel_type, event_id } = relationOf(given);
  const isEdit = rel_type === 'm.replace';
  const current = isEdit ? content.catch({}).parse(given['m.new_content']) : given;
  /** For an event that has no `body` of its own. */
  const saying = (reading: Reading | null, relation: unknown): Said | null => {
    const said = { body: reading?.text };
    const fact = decodeMessage({ ...said, 'm.new_content': said, 'm.relates_to': relation }, who, names);
    return reading && fact && withReading(fact, reading);
  };

  if (event.state_key !== undefined) return SHARING.includes(type) ? saying(readSharing(given), null) : null;
  if (type === 'm.call.invite') return saying({ text: 'Started a call.', sentAs: { type: 'call' } }, null);
  if (POLL.includes(type)) return saying(readPoll(current), given['m.relates_to']);
  if (type === 'm.room.message' || type === 'm.sticker') {
    const forward = decodeForward(event, who, names);
    if (forward) return forward;
    const fact = decodeMessage(given, who, names);
    const reading = fact && readMessage(type, current, fact.content);
    return reading ? withReading(fact, reading) : fact;
  }
  if (rel_type !== 'm.reference' || event_id === undefined) return null;
  // Each position of a live location replaces the one before.
  if (POSITION.includes(type))
    return saying(readLocation(given, 'live_location'), { rel_type: 'm.replace', event_id });
  if (!VOTE.includes(type) && !POLL_END.includes(type)) return null;
  const fact = saying(readPollReply(event), { 'm.in_reply_to': { event_id } });
  return fact && { ...fact, scanned: true };
}
