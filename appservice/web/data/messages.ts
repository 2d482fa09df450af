// How frames change a message. Every source that holds messages goes through here.
import { SYSTEM } from '../../src/domain/ids.ts';
import type { ServerFrame } from '../../src/domain/schemas/frames.ts';
import type { MessageView } from '../../src/domain/schemas/views.ts';
import { type Source, STALE } from './resource.ts';

function withReaction(message: MessageView, type: string, who: string, present: boolean): MessageView {
  const reactions = new Map(message.reactions.map((one) => [one.reaction_type, one.reacted_by]));
  reactions.set(type, [...(reactions.get(type) ?? []).filter((id) => id !== who), ...(present ? [who] : [])]);
  return {
    ...message,
    reactions: [...reactions]
      .map(([reaction_type, reacted_by]) => ({ reaction_type, reacted_by, count: reacted_by.length }))
      .filter(({ count }) => count > 0),
  };
}

/** The id of the message that a frame is about. */
export const subjectOf = (frame: ServerFrame): string | null =>
  'message' in frame ? frame.message.message_id : 'message_id' in frame ? (frame.message_id ?? null) : null;

/** The message after a frame about it, or null if that has deleted it. */
function afterFrame(message: MessageView, frame: ServerFrame): MessageView | null | typeof STALE {
  switch (frame.type) {
    case 'message_edited':
      return frame.message;
    case 'message_deleted':
      return null;
    case 'stream': {
      const { content, stream } = message;
      if (stream !== 'open') return message;
      if (frame.offset > content.length) return STALE;
      return { ...message, content: content + frame.text.slice(content.length - frame.offset) };
    }
    case 'reaction':
    case 'reaction_removed':
      // The bot's reactions are buttons for people to press, and the API leaves them out.
      if (frame.instance_id === SYSTEM) return message;
      return withReaction(message, frame.reaction_type, frame.instance_id, frame.type === 'reaction');
    case 'delivery_failed':
      return STALE;
    default:
      return message;
  }
}

/** Applies a frame to the messages of a list. It returns the same list if the frame changes none of them. */
export function followMessages<Holder extends { items: MessageView[] }>(
  list: Holder,
  frame: ServerFrame,
): Holder | typeof STALE {
  const id = subjectOf(frame);
  const at = list.items.findIndex(({ message_id }) => message_id === id);
  const known = list.items[at];
  const next = known && afterFrame(known, frame);
  if (next === STALE) return STALE;
  return next === known ? list : { ...list, items: list.items.toSpliced(at, 1, ...(next ? [next] : [])) };
}

export const message = (id: string): Source<MessageView> => ({
  key: `message ${id}`,
  load: (api) => api.get(`messages/${encodeURIComponent(id)}`),
  follow: (known, frame) => (subjectOf(frame) === id ? (afterFrame(known, frame) ?? STALE) : known),
});
