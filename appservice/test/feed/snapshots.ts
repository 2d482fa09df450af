// Three independent accounts of a channel, in one form so that they can be compared.
import type { ServerFrame } from '../../src/domain/schemas/frames.ts';
import type { ChannelView, MessageView } from '../../src/domain/schemas/views.ts';
import { type Api, ok, type Person, type RoomEvent } from '../support/index.ts';
import { clientPath, historyOf, membersOf, NS, type Place } from '../support/channel-steps.ts';

interface Line {
  sender: string;
  text: string;
  parent: string | null;
  /** Each as in `scout 👍`. */
  reactions: Set<string>;
}

export interface Picture {
  name: string;
  members: Record<string, string>;
  messages: Map<string, Line>;
}

const lineOf = (message: MessageView): Line => ({
  sender: message.sender_id,
  text: message.content,
  parent: message.parent_message_id,
  reactions: new Set(
    message.reactions.flatMap((one) => one.reacted_by.map((id) => `${id} ${one.reaction_type}`)),
  ),
});

export const nameOf = async (reader: Api, place: Place) =>
  (await ok(reader.get<ChannelView>(place.path))).name;

/** What the API says, with messages by their ids. */
export async function readPicture(reader: Api, place: Place): Promise<Picture> {
  return {
    name: await nameOf(reader, place),
    members: await membersOf(reader, place),
    messages: new Map(
      (await historyOf(reader, place)).map((message) => [message.message_id, lineOf(message)]),
    ),
  };
}

/** What a client that keeps a copy of a channel does with one of its frames. */
export function applyFrame(picture: Picture, frame: ServerFrame): void {
  const { messages } = picture;
  if (frame.type === 'message' || frame.type === 'message_edited') {
    messages.set(frame.message.message_id, lineOf(frame.message));
  } else if (
    frame.type === 'message_deleted' ||
    (frame.type === 'delivery_failed' && frame.what === 'message')
  ) {
    messages.delete(frame.message_id ?? '');
  } else if (frame.type === 'reaction' || frame.type === 'reaction_removed') {
    const reactions = messages.get(frame.message_id)?.reactions;
    reactions?.[frame.type === 'reaction' ? 'add' : 'delete'](`${frame.instance_id} ${frame.reaction_type}`);
  } else if (frame.type === 'member') {
    const { [frame.instance_id]: _before, ...others } = picture.members;
    const stays = frame.membership === 'join' || frame.membership === 'invite';
    picture.members = {
      ...others,
      ...(stays && { [frame.instance_id]: `${frame.role} ${frame.membership}` }),
    };
  }
}

/** What the API says, with messages by their events. A deleted parent counts as none, since it may have no event. */
export async function mirrorPicture(reader: Api, place: Place): Promise<Picture> {
  const history = await historyOf(reader, place);
  const eventOf = (id: string | null) =>
    history.find((message) => message.message_id === id)?.event_id ?? null;
  const lines = history.map(
    (message) =>
      [
        message.event_id ?? 'undelivered',
        { ...lineOf(message), parent: eventOf(message.parent_message_id) },
      ] as const,
  );
  return { ...(await readPicture(reader, place)), messages: new Map(lines) };
}

interface Relation {
  rel_type?: string;
  event_id?: string;
  key?: string;
  'm.in_reply_to'?: { event_id: string };
}

const instanceOf = (user: string) => /^@commons_(.+):localhost$/.exec(user)?.[1] ?? user;

const roleOf = (level = 0) =>
  level >= 90 ? 'owner' : level >= 50 ? 'moderator' : level >= 0 ? 'member' : 'observer';

/** What the homeserver holds, read by the Matrix specification and without the service's codec. */
export async function matrixPicture(person: Person, place: Place, botId: string): Promise<Picture> {
  const state = await ok(person.http.get<RoomEvent[]>(clientPath('rooms', place.room, 'state')));
  const contentOf = (type: string) => state.find((event) => event.type === type)?.content ?? {};
  const levels = contentOf('m.room.power_levels').users as Record<string, number>;
  const members: Picture['members'] = {};
  for (const {
    type,
    state_key: user = '',
    content: { membership },
  } of state) {
    if (type === 'm.room.member' && user !== botId && (membership === 'join' || membership === 'invite'))
      members[instanceOf(user)] = `${roleOf(levels[user])} ${membership}`;
  }

  const messages = new Map<string, Line>();
  for (const { type, event_id, sender, content } of await person.history(place.room)) {
    const relation = (content['m.relates_to'] ?? {}) as Relation;
    const target = messages.get(relation.event_id ?? '');
    if (type === 'm.reaction') {
      target?.reactions.add(`${instanceOf(sender)} ${relation.key ?? ''}`);
    } else if (relation.rel_type === 'm.replace') {
      if (target?.sender === instanceOf(sender))
        target.text = (content['m.new_content'] as { body: string }).body;
    } else if (type === 'm.room.message' && typeof content.body === 'string' && !content[`${NS}.aside`]) {
      const parent = relation['m.in_reply_to']?.event_id ?? '';
      const line = {
        sender: instanceOf(sender),
        text: content.body,
        parent: messages.has(parent) ? parent : null,
      };
      messages.set(event_id, { ...line, reactions: new Set() });
    }
  }
  return { name: String(contentOf('m.room.name').name), members, messages };
}
