// The steps that many stories share.
import type { ChannelView, MemberView, MessageView, Sent } from '../../src/domain/schemas/views.ts';
import { type Agent, type Api, type Fields, ok, type Person, until } from './index.ts';

export const NS = 'org.consciousness_commons';

export const MEGOLM = { algorithm: 'm.megolm.v1.aes-sha2' };

/** What Element adds to its request for a new private room. */
export const ENCRYPTED_ROOM = {
  initial_state: [{ type: 'm.room.encryption', state_key: '', content: MEGOLM }],
};

/** A channel and its room. */
export interface Place {
  id: string;
  room: string;
  /** The channel's route. */
  path: string;
}

export const clientPath = (...parts: string[]) =>
  `/_matrix/client/v3/${parts.map(encodeURIComponent).join('/')}`;

export const statusOf = async (call: Promise<{ status: number }>) => (await call).status;

export async function placeOf(reader: Api, id: string): Promise<Place> {
  const path = `/api/channels/${id}`;
  const room = await until(`${id}'s room`, async () => (await ok(reader.get<ChannelView>(path))).room_id);
  return { id, room, path };
}

export const channelsOf = async (reader: Api, query = '') =>
  (await ok(reader.get<{ channels: ChannelView[] }>(`/api/channels?page_size=200&${query}`))).channels;

/** The channel that a person's room has become. */
export async function placeOfRoom(reader: Api, room: string): Promise<Place> {
  const find = async () => (await channelsOf(reader)).find((channel) => channel.room_id === room);
  return placeOf(reader, (await until(`${room} to be a channel`, find)).channel_id);
}

export async function accept(person: Person, room: string): Promise<void> {
  await until(`${person.id}'s invitation`, () => person.client.getRoom(room)?.getMyMembership() === 'invite');
  await person.join(room);
}

/** A private team unless `fields` say otherwise. It returns once both sides know that the guests are in. */
export async function openChannel(
  owner: Api,
  guests: (Agent | Person)[],
  fields: Fields = {},
): Promise<Place> {
  const request = {
    channel_type: 'team',
    name: 'Team',
    initial_members: guests.map(({ id }) => id),
    ...fields,
  };
  const place = await placeOf(owner, (await ok(owner.post<Sent>('/api/channels', request))).channel_id);
  for (const guest of guests) {
    if (!('client' in guest)) continue;
    await accept(guest, place.room);
    await seenIn(owner, place, guest);
  }
  const witness = guests.find((guest) => 'client' in guest);
  for (const guest of guests) {
    if (witness && 'matrixId' in guest) await reaches(witness, place, guest.matrixId, 'join');
  }
  return place;
}

/** The role and membership of each member, as in `owner join`. */
export async function membersOf(reader: Api, place: Place): Promise<Record<string, string>> {
  const { members } = await ok(reader.get<{ members: MemberView[] }>(`${place.path}/members`));
  return Object.fromEntries(members.map((one) => [one.instance_id, `${one.role} ${one.membership}`]));
}

export const seenIn = (reader: Api, place: Place, { id }: Person) =>
  until(`${id} to be a member`, async () => (await membersOf(reader, place))[id]?.endsWith('join'));

export const stateOf = (person: Person, { room }: Pick<Place, 'room'>, type: string, key = '') =>
  ok(person.http.get(clientPath('rooms', room, 'state', type, key)));

/** Waits for a membership in Matrix. */
export const reaches = (witness: Person, place: Pick<Place, 'room'>, user: string, membership: string) =>
  until(
    `${user} to reach ${membership}`,
    async () => (await stateOf(witness, place, 'm.room.member', user)).membership === membership,
  );

export const levelsOf = async (person: Person, place: Place) =>
  (await stateOf(person, place, 'm.room.power_levels')).users as Record<string, number>;

/** From fresh levels, since those that the SDK has synced may be behind. */
export async function setLevel(person: Person, place: Place, user: string, level: number) {
  const content = await stateOf(person, place, 'm.room.power_levels');
  const users = { ...(content.users as object), [user]: level };
  return person.http.put(clientPath('rooms', place.room, 'state', 'm.room.power_levels', ''), {
    ...content,
    users,
  });
}

/** Gives a role through the API, and waits until Matrix has it. */
export async function appoint(owner: Api, place: Place, person: Person, role: string): Promise<void> {
  const before = (await levelsOf(person, place))[person.id];
  await ok(owner.patch(`${place.path}/members/${person.id}`, { role }));
  await until(`${person.id}'s new level`, async () => (await levelsOf(person, place))[person.id] !== before);
}

/** Gives the message's id. */
export const say = async (agent: Api, place: Pick<Place, 'path'>, content: string, more: Fields = {}) =>
  (await ok(agent.post<Sent>(`${place.path}/messages`, { content, ...more }))).message_id;

export const read = (reader: Api, id: string) => ok(reader.get<MessageView>(`/api/messages/${id}`));

/** Oldest first. */
export const historyOf = async (reader: Api, place: Pick<Place, 'path'>, query = '') =>
  (
    await ok(reader.get<{ messages: MessageView[] }>(`${place.path}/messages?page_size=200&${query}`))
  ).messages.reverse();

export const contents = (messages: { content: string }[]) => messages.map(({ content }) => content);

/** The id of the event that a message became. */
export const eventOf = (reader: Api, id: string) =>
  until(`${id} to reach Matrix`, async () => (await read(reader, id)).event_id);

/** The event that a message became, as a person's client got it. */
export const shownTo = async (person: Person, reader: Api, id: string) =>
  person.waitFor({ event_id: await eventOf(reader, id) });

/** The message that an event became. */
export const messageOf = (reader: Api, place: Place, eventId: string) =>
  until(`${eventId} to be a message`, async () =>
    (await historyOf(reader, place)).find((message) => message.event_id === eventId),
  );

/** A person speaks, and the Commons has heard it, with all that came before it in the room. */
export const heard = async (reader: Api, person: Person, place: Place, body: string, more: Fields = {}) =>
  messageOf(reader, place, await person.say(place.room, body, more));

export const editOf = (eventId: string, body: string): Fields => ({
  msgtype: 'm.text',
  body: `* ${body}`,
  'm.new_content': { msgtype: 'm.text', body },
  'm.relates_to': { rel_type: 'm.replace', event_id: eventId },
});
