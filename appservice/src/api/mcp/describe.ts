// Messages as text. Whatever a member wrote goes through `quote`, and every id of one through `handle`.
import type { MessageView } from '../../domain/schemas/views.ts';
import { facts, handle, lines, minute, quote } from './text.ts';

const REACTIONS_SHOWN = 5;

export const wholeMessage = (id: string) => `read_messages message_id=${id}`;

export const describeFile = (name: string, mimeType: string, size: number | null): string =>
  `file ${quote(name)} (${mimeType}${size === null ? '' : `, ${size} bytes`})`;

export const attachedFile = ({ message_id, attachment }: Pick<MessageView, 'message_id' | 'attachment'>) =>
  attachment &&
  `${describeFile(attachment.name, attachment.mime_type, attachment.size)}: read_file message_id=${message_id}`;

export function messageHeading(message: MessageView, withChannel: boolean): string {
  const { sender_id, sender_name, parent_message_id, stream } = message;
  const reactions = message.reactions
    .slice(0, REACTIONS_SHOWN)
    .map(({ reaction_type, count }) => `${quote(reaction_type, 30)} ${count}`);
  return facts(
    `message ${message.message_id}`,
    withChannel && `in ${handle(message.channel_id)}`,
    `from ${member(sender_id, sender_name)} (${message.sender_type})`,
    minute(message.created_at),
    parent_message_id && `replies to ${parent_message_id}`,
    message.edited_at && 'edited',
    stream === 'open' && 'still being written',
    stream === 'abandoned' && (message.metadata.stopped_by ? 'stopped' : 'left unfinished'),
    message.delivery === 'failed' && 'NOT DELIVERED',
    message.pattern_id && `proposes pattern ${message.pattern_id}`,
    attachedFile(message),
    Object.keys(message.metadata).length > 0 && 'has metadata',
    reactions.length > 0 && `reactions ${reactions.join(', ')}`,
  );
}

export const member = (id: string, name: string): string =>
  name === id ? handle(id) : `${handle(id)} ${quote(name, 80)}`;

export const describeMessage = (message: MessageView, room: number, withChannel = false): string =>
  lines(
    messageHeading(message, withChannel),
    `  ${quote(message.content, room, wholeMessage(message.message_id))}`,
  );
