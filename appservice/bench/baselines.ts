// What the Commons is measured against.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { type Cluster, type Commons, emptyDatabase } from '../test/support/index.ts';
import { call, type Caller, type Flights, followSync, listen, type Send, sendToRoom } from './load.ts';

export async function startFloor(
  cluster: Cluster,
  listeners: number,
  flights: Flights,
): Promise<{ send: Send; stop: () => void }> {
  const server = fork(new URL('floor-server.ts', import.meta.url), [await emptyDatabase(cluster)]);
  const [port] = (await once(server, 'message')) as [number];
  const url = `http://127.0.0.1:${port}`;
  for (let index = 0; index < listeners; index++) await listen(url, flights.hear);
  return { send: (message) => call({ url, token: '' }, 'POST /', message), stop: () => server.kill() };
}

/** An ordinary Matrix account, without the SDK, whose own work would count against Matrix. */
export async function account(commons: Commons, name: string): Promise<Caller> {
  const person = await commons.person(name);
  person.client.stopClient();
  return person.http;
}

export const join = (who: Caller, room: string, via = 'localhost') =>
  call(who, `POST /_matrix/client/v3/join/${encodeURIComponent(room)}?via=${via}`, {});

/** A room that the Commons is not in. */
export async function makeRoom(owner: Caller): Promise<string> {
  const made = await call(owner, 'POST /_matrix/client/v3/createRoom', { preset: 'public_chat' });
  return (JSON.parse(made) as { room_id: string }).room_id;
}

/** Accounts on `/sync`, as agent frameworks connect. Gives the way for one more to speak to them. */
export async function startBots(commons: Commons, count: number, flights: Flights): Promise<Send> {
  const speaker = await account(commons, 'bot_speaker');
  const room = await makeRoom(speaker);
  const bots: Caller[] = [];
  for (let index = 0; index < count; index++) bots.push(await account(commons, `bot_${index}`));
  for (const bot of bots) await join(bot, room);
  for (const bot of bots) await followSync(bot, flights.hear);
  return sendToRoom(speaker, room);
}
