// What the Commons is measured against.
import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { BLACKBOARD } from '../src/domain/ids.ts';
import { type Agent, type Cluster, type Commons, emptyDatabase, ok } from '../test/support/index.ts';
import {
  call,
  type Caller,
  type Flights,
  followSync,
  listen,
  type Send,
  sendPath,
  sendToChannel,
  sendToRoom,
} from './load.ts';
import { drain, labelOf, roomOf, sample } from './scenario.ts';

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

/**
 * Sends as an agent's user straight to a channel's room. Synapse's work grows with an event, so each is
 * a copy of one that the relay sent, with another label and nonce.
 */
export async function startDirect(
  commons: Commons,
  model: Agent,
  channel = BLACKBOARD,
): Promise<(as: Agent) => Send> {
  const label = randomUUID();
  await sendToChannel(model, channel)(sample(label));
  await drain(commons);
  const room = await roomOf(commons, channel);
  const [sent] = await commons.sql<{ event_id: string; nonce: string }>(
    'SELECT event_id, nonce FROM channel_messages WHERE starts_with(content, $1)',
    [label],
  );
  if (!sent) throw new Error('The message to copy is lost.');
  const path = ['rooms', room, 'event', sent.event_id].map(encodeURIComponent).join('/');
  const event = JSON.stringify((await ok(commons.bot.get(`/_matrix/client/v3/${path}`))).content);
  return (as) => (message) => {
    const copy = event.replaceAll(label, labelOf(message)).replace(sent.nonce, randomUUID());
    const line = `PUT ${sendPath(room)}?user_id=${encodeURIComponent(as.matrixId)}`;
    return call(commons.bot, line, JSON.parse(copy) as object);
  };
}

/** Sends for a time. Each list is one room's senders, who take turns, as they must to keep their order. */
export async function countDirect(
  commons: Commons,
  rooms: Send[][],
  forMs: number,
): Promise<{ count: number; ms: number }> {
  const began = performance.now();
  let count = 0;
  await Promise.all(
    rooms.map(async (senders) => {
      while (performance.now() - began < forMs) await senders[count++ % senders.length]?.(sample('Direct.'));
    }),
  );
  const ms = performance.now() - began;
  await drain(commons);
  return { count, ms };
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
