// Prints other people's text safely.
import type { Message } from '../../../client/index.ts';
import { escapeControls } from '../../domain/controls.ts';

export { escapeControls };

export const oneLine = (text: string): string => escapeControls(text.replaceAll(/\s+/g, ' '));

/** Indents a text, so that none of its lines can be mistaken for a heading. */
export const indented = (text: string): string => escapeControls(text).replaceAll(/^/gm, '  ');

/** Prints a value as text, or with `--json` as one line. Escaping does not change what the JSON parses to. */
export function show<Value>({ json }: { json?: true }, value: Value, asText: (value: Value) => string): void {
  console.log(escapeControls(json ? JSON.stringify(value) : asText(value)));
}

export function messageText(message: Message): string {
  const { created_at, sender_name, sender_id, channel_id, message_id, parent_message_id, attachment } =
    message;
  const notes = [
    parent_message_id !== null && `reply to ${parent_message_id}`,
    message.edited_at !== null && 'edited',
    message.stream === 'open' && 'unfinished',
    message.stream === 'abandoned' && (message.metadata.stopped_by ? 'stopped' : 'abandoned'),
    attachment !== null && `file ${attachment.name}`,
  ].filter((note) => note !== false);
  const heading = `${created_at.slice(0, 19)}Z ${sender_name} (${sender_id}) in ${channel_id} ${message_id}`;
  return `${oneLine([heading, ...notes].join(', '))}\n${indented(message.content)}`;
}

export const listText = <Row>(rows: Row[], rowText: (row: Row) => string, none: string): string =>
  rows.map(rowText).join('\n') || none;
