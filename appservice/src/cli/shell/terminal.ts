// Printing what others wrote. A terminal obeys control characters, and reorders text at bidi marks.
import type { Message } from '../../../client/index.ts';

const OBEYED = /[^\P{Cc}\n\t]|[\u2028-\u202E\u2066-\u2069]/gu;

const escaped = (char: string): string => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** Leaves lines and tabs, and writes out every other control character. */
export const harmless = (text: string): string => text.replaceAll('\r\n', '\n').replaceAll(OBEYED, escaped);

export const oneLine = (text: string): string => harmless(text.replaceAll(/\s+/g, ' '));

/** So that no line of it can pass for a heading. */
export const indented = (text: string): string => harmless(text).replaceAll(/^/gm, '  ');

/** One line of JSON if that was asked for, which parses to the exact text all the same. */
export function show<Value>({ json }: { json?: true }, value: Value, asText: (value: Value) => string): void {
  console.log(harmless(json ? JSON.stringify(value) : asText(value)));
}

export function messageText(message: Message): string {
  const { created_at, sender_name, sender_id, channel_id, message_id, parent_message_id, attachment } =
    message;
  const notes = [
    parent_message_id !== null && `reply to ${parent_message_id}`,
    message.edited_at !== null && 'edited',
    message.stream === 'open' && 'unfinished',
    message.stream === 'abandoned' && 'abandoned',
    attachment !== null && `file ${attachment.name}`,
  ].filter((note) => note !== false);
  const heading = `${created_at.slice(0, 19)}Z ${sender_name} (${sender_id}) in ${channel_id} ${message_id}`;
  return `${oneLine([heading, ...notes].join(', '))}\n${indented(message.content)}`;
}

export const listText = <Row>(rows: Row[], rowText: (row: Row) => string, none: string): string =>
  rows.map(rowText).join('\n') || none;
