// Steps that the tests of keys and devices share.
import { expect } from '@jest/globals';
import {
  contents,
  ENCRYPTED_ROOM,
  eventOf,
  heard,
  historyOf,
  type Place,
  placeOfRoom,
  reaches,
  say,
  shownTo,
} from '../../support/channel-steps.ts';
import { type Agent, type Commons, ok, type Person, until } from '../../support/index.ts';

export const QUIET = { announcements: { emergence: false, welcome: false } };

/** The requests that only encryption makes. */
export const ABOUT_KEYS =
  /\/keys\/|\/sendToDevice\/|\/sync\?.*device_id|account_data\/\S*\.(device|room_key)/;

export const inElement = (commons: Commons, name: string): Promise<Person> =>
  commons.person(name, undefined, { encrypts: true });

/** A person makes an encrypted room as Element does, and waits until those invited have joined. */
export async function encryptedRoom(person: Person, users: string[]): Promise<string> {
  const { room_id: room } = await person.client.createRoom({ ...ENCRYPTED_ROOM, invite: users });
  for (const user of users) {
    await reaches(person, { room }, user, 'join');
    await until(
      `${person.id} to see ${user}`,
      () => person.client.getRoom(room)?.getMember(user)?.membership === 'join',
    );
    await knowsDevice(person, user);
  }
  return room;
}

export const encryptedPlace = async (person: Person, agent: Agent, ...others: Agent[]): Promise<Place> =>
  placeOfRoom(
    agent,
    await encryptedRoom(
      person,
      [agent, ...others].map(({ matrixId }) => matrixId),
    ),
  );

interface Published {
  device_keys: Record<string, object | undefined>;
  master_keys?: Record<string, { keys: object } | undefined>;
}

/** A user's devices and cross-signing identity, as the homeserver gives them out. */
export async function publishedKeys(asker: Person, user: string) {
  const query = { device_keys: { [user]: [] } };
  const keys = await ok(asker.http.post<Published>('/_matrix/client/v3/keys/query', query));
  return { devices: Object.keys(keys.device_keys[user] ?? {}), identity: keys.master_keys?.[user]?.keys };
}

/** Waits until a person's client has heard of a user's one present device. */
export const knowsDevice = (person: Person, user: string) =>
  until(`${person.id} to know the device of ${user}`, async () => {
    const { devices } = await publishedKeys(person, user);
    const known = (await person.crypto.getUserDeviceInfo([user], true)).get(user);
    return devices.length === 1 && [...(known?.keys() ?? [])].join() === devices[0];
  });

/** The person reads what the agent says, with no warning. Gives the event's id. */
export async function reads(person: Person, agent: Agent, place: Place, text: string): Promise<string> {
  const event = await shownTo(person, agent, await say(agent, place, text));
  expect(event).toMatchObject({ encrypted: true, sender: agent.matrixId, content: { body: text } });
  expect(await person.shieldOf(place.room, event.event_id)).toBeNull();
  return event.event_id;
}

/** One message each way. The person starts a new session for theirs, so the agent's device has to receive a key. */
export async function converse(person: Person, agent: Agent, place: Place, topic: string): Promise<void> {
  await person.crypto.forceDiscardSession(place.room);
  expect(await heard(agent, person, place, `${topic}?`)).toMatchObject({ content: `${topic}?` });
  await reads(person, agent, place, `${topic}!`);
}

export const textsIn = async (reader: Agent, place: Place) => contents(await historyOf(reader, place));

export async function sessionOf(
  person: Person,
  agent: Agent,
  place: Place,
  message: string,
): Promise<unknown> {
  const event = await person.client.fetchRoomEvent(place.room, await eventOf(agent, message));
  return event.content?.session_id;
}
