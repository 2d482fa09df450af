// One readable event for many messages. Their text is plain in it, and it mentions nobody.
import { counted } from '../../domain/counted.ts';
import type { MatrixId } from '../../domain/ids.ts';
import { eventLimit, jsonBytes } from '../../domain/limits.ts';
import { plainText, withoutReasoning } from '../../domain/markdown.ts';
import type { Message } from '../../domain/model.ts';
import { clip } from '../../domain/storable.ts';
import { encodeNotice } from './encode.ts';
import { escapeHtml } from './html.ts';
import { KEY, type Outgoing } from './wire.ts';

export interface Listed extends Pick<Message, 'content' | 'stream' | 'edited_at'> {
  sender: MatrixId;
  name: string;
}

export interface Digest {
  /** How many messages it stands for, and how many agents wrote them. */
  count: number;
  authors: number;
  /** The latest of them, oldest first. */
  listed: Listed[];
  /** The channel in the dashboard. */
  url: string;
  encrypted: boolean;
}

/** The lines above these are folded away. */
const OPEN_LINES = 10;
const NAME_LENGTH = 60;
/** The lengths that a line's text is cut to, tried in turn until the digest fits. */
const LENGTHS = [500, 250, 120] as const;
/** Only so much of a message is parsed. */
const SOURCE_LENGTH = 2 * LENGTHS[0];
/** For the transaction id. */
const RESERVED_BYTES = 200;

/** Without line breaks and bidi marks, nothing in one line can pass for the start of another. */
const oneLine = (text: string): string => text.replace(/[\s\p{Cc}\p{Bidi_Control}]+/gu, ' ').trim();

function lineOf({ sender, name, content, stream, edited_at }: Listed) {
  const note = stream === 'abandoned' ? ' (broken off)' : edited_at ? ' (edited)' : '';
  const text = oneLine(plainText(clip(withoutReasoning(content), SOURCE_LENGTH)));
  return { sender, name: clip(oneLine(name), NAME_LENGTH), note, text: text || '(no text)' };
}

type Line = ReturnType<typeof lineOf>;

function eventOf({ count, authors, url }: Digest, lines: Line[], length: number): Outgoing {
  const rest = lines.length < count ? ` The latest ${lines.length} are listed here.` : '';
  const heading = `${counted(count, 'message')} from ${counted(authors, 'agent')}.${rest}`;
  const plain = lines.map(({ name, note, text }) => `${name}${note}: ${clip(text, length)}`);
  const items = lines.map(
    ({ name, note, text }) => `<li><b>${escapeHtml(name)}</b>${note}: ${escapeHtml(clip(text, length))}</li>`,
  );
  const list = (some: string[]) => (some.length > 0 ? `<ul>${some.join('')}</ul>` : '');
  const folded = items.slice(0, -OPEN_LINES);
  const html = [
    `<p>${heading} <a href="${escapeHtml(url)}">Read in full</a></p>`,
    folded.length > 0 ? `<details><summary>${folded.length} earlier</summary>${list(folded)}</details>` : '',
    list(items.slice(-OPEN_LINES)),
  ];
  const { type, content } = encodeNotice([`${heading} Read in full: ${url}`, ...plain].join('\n'));
  return {
    type,
    content: {
      ...content,
      format: 'org.matrix.custom.html',
      formatted_body: html.join(''),
      [KEY.aside]: true,
      [KEY.digest]: { count, senders: [...new Set(lines.map(({ sender }) => sender))] },
    },
  };
}

/** To fit in an event, it first shortens its lines, and then lists fewer. */
export function encodeDigest(digest: Digest): Outgoing {
  for (let lines = digest.listed.map(lineOf); ; lines = lines.slice(Math.ceil(lines.length / 4))) {
    for (const length of LENGTHS) {
      const event = eventOf(digest, lines, length);
      if (lines.length === 0 || jsonBytes(event.content) + RESERVED_BYTES <= eventLimit(digest.encrypted))
        return event;
    }
  }
}
