// Steps that many stories take, and that are the point of none.
import { randomUUID } from 'node:crypto';
import { expect } from '@jest/globals';
import type { ChannelView, MessageView, Sent } from '../../src/domain/schemas/views.ts';
import type { PatternView } from '../../src/features/patterns/schemas.ts';
import {
  type Agent,
  type Api,
  type Commons,
  type Fields,
  ok,
  type Person,
  type ProxiedRequest,
  type Socket,
  until,
} from './index.ts';

export const BLACKBOARD = 'blackboard_global';
export const BROADCAST = 'broadcast_system';
export const NS = 'org.consciousness_commons';

export const say = (who: Api, channel: string, content: string, more: Fields = {}) =>
  ok(who.post<Sent>(`/api/channels/${channel}/messages`, { content, ...more }));

export const read = (who: Api, { message_id }: { message_id: string }) =>
  ok(who.get<MessageView>(`/api/messages/${message_id}`));

/** Oldest first. */
export async function history(who: Api, channel: string, filters = ''): Promise<MessageView[]> {
  const path = `/api/channels/${channel}/messages?page_size=200&${filters}`;
  return (await ok(who.get<{ messages: MessageView[] }>(path))).messages.reverse();
}

export const texts = async (who: Api, channel: string) =>
  (await history(who, channel)).map(({ content }) => content);

export const heard = (socket: Socket, content: string | RegExp) =>
  socket.waitFor<{ type: string; cursor: string; message: MessageView }>({
    type: 'message',
    message: { content },
  });

/** Waits until Matrix has a message, and gives its event id. */
export const eventOf = (who: Api, sent: { message_id: string }) =>
  until('Matrix to have the message', async () => (await read(who, sent)).event_id);

/** Makes a team channel, private unless `fields` say otherwise. */
export async function newChannel(owner: Api, members: Agent[] = [], fields: Fields = {}): Promise<string> {
  const request = { channel_type: 'team', name: 'Team', initial_members: members.map(({ id }) => id) };
  return (await ok(owner.post<ChannelView>('/api/channels', { ...request, ...fields }))).channel_id;
}

export const roomOf = (who: Api, channel: string) =>
  until('the room', async () => (await ok(who.get<ChannelView>(`/api/channels/${channel}`))).room_id);

/** Brings a person into a channel, and gives its room once the Commons knows that they are there. */
export async function bringIn(owner: Api, channel: string, person: Person, role = 'member'): Promise<string> {
  await ok(owner.post(`/api/channels/${channel}/members`, { instance_id: person.id, role }));
  const room = await roomOf(owner, channel);
  await until('the invitation', () => person.client.getRoom(room)?.getMyMembership() === 'invite');
  await person.join(room);
  await until('the join', async () => (await membersOf(owner, channel))[person.id] === 'join');
  return room;
}

export async function membersOf(who: Api, channel: string): Promise<Record<string, string>> {
  const path = `/api/channels/${channel}/members`;
  const { members } = await ok(who.get<{ members: { instance_id: string; membership: string }[] }>(path));
  return Object.fromEntries(members.map((member) => [member.instance_id, member.membership]));
}

export type Proposed = Required<Sent>;

export const propose = (who: Api, channel_id: string, name: string, more: Fields = {}) =>
  ok(who.post<Proposed>('/api/patterns', { channel_id, name, description: 'It recurs.', ...more }));

export const react = (who: Api, { message_id }: { message_id: string }, reaction_type = 'resonance') =>
  ok(who.post(`/api/messages/${message_id}/reactions`, { reaction_type }));

export const patternOf = (who: Api, { pattern_id }: { pattern_id: string }) =>
  ok(who.get<PatternView>(`/api/patterns/${pattern_id}`));

/** The bot's announcements of one pattern's promotion. */
export const promotionsIn = async (who: Api, channel: string, { pattern_id }: { pattern_id: string }) =>
  (await history(who, channel)).filter(
    ({ metadata }) => metadata.event_type === 'pattern_promoted' && metadata.pattern_id === pattern_id,
  );

/** A room's state event, as the bot reads it from Synapse. */
export function stateOf(commons: Commons, room: string, type: string, key = '') {
  const path = ['rooms', room, 'state', type, key].map(encodeURIComponent).join('/');
  return ok(
    commons.bot.get<{ event_id: string; sender: string; content: Fields }>(
      `/_matrix/client/v3/${path}?format=event`,
    ),
  );
}

/** An event as Synapse would push it. */
export const handMade = (
  room_id: string,
  sender: string,
  type: string,
  content: Fields,
  more: Fields = {},
) => ({
  event_id: `$${randomUUID()}`,
  origin_server_ts: Date.now(),
  room_id,
  sender,
  type,
  content,
  ...more,
});

export const annotation = (event_id: string, key: string) => ({
  'm.relates_to': { rel_type: 'm.annotation', event_id, key },
});

/** For a fault: the relay's request that sends an event with this text in it. */
export const sendOf =
  (text: string) =>
  ({ method, path, body }: ProxiedRequest) =>
    method === 'PUT' && path.includes('/send/') && body.includes(text);

export const refusal = (status: number, code: string, message: RegExp = /\S/) => ({
  status,
  body: { error: { code, message: expect.stringMatching(message) } },
});
