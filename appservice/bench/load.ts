// The load's own side of the wire. It is kept lean, since it shares the cores with what it measures.
import { once } from 'node:events';
import { Agent, type IncomingMessage, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { WebSocket } from 'ws';
import { until } from '../test/support/index.ts';
import { onSchedule, PATIENCE, sample } from './scenario.ts';

const agent = new Agent({ keepAlive: true });

export interface Caller {
  url: string;
  token: string | undefined;
}

/** Gives the answer's text, and throws unless it is a success. */
export async function call({ url, token }: Caller, line: string, body?: object): Promise<string> {
  const [method, path = ''] = line.split(' ');
  const headers = { authorization: `Bearer ${token ?? ''}`, 'content-type': 'application/json' };
  const sent = request(url + path, { method, agent, headers }).end(body && JSON.stringify(body));
  const [answer] = (await once(sent, 'response')) as [IncomingMessage];
  const said = await text(answer);
  if (answer.statusCode !== 200) throw new Error(`${String(answer.statusCode)} to ${line}: ${said}`);
  return said;
}

export type Send = (message: ReturnType<typeof sample>) => Promise<unknown>;

let transactions = 0;

export const sendPath = (room: string): string =>
  `/_matrix/client/v3/rooms/${encodeURIComponent(room)}/send/m.room.message/t${++transactions}`;

/** Posts plain text to a room by the client API. */
export const sendToRoom =
  (caller: Caller, room: string): Send =>
  ({ content }) =>
    call(caller, `PUT ${sendPath(room)}`, { msgtype: 'm.notice', body: content });

export const sendToChannel =
  (caller: Caller, channel: string): Send =>
  (message) =>
    call(caller, `POST /api/channels/${channel}/messages`, message);

/** Times messages from when they were due to when each of their listeners has them. */
export class Flights {
  /** In milliseconds, one for each listener of each message that was not a warm-up. */
  readonly times: number[] = [];
  readonly #underWay = new Map<string, { due: number; heard: number; counts: boolean }>();
  static #sent = 0;

  /** Takes a message's text. */
  readonly hear = (content: unknown): void => {
    const flight = this.#underWay.get(/^Flight \d+/.exec(String(content))?.[0] ?? '');
    if (!flight) return;
    flight.heard++;
    if (flight.counts) this.times.push(performance.now() - flight.due);
  };

  async fly(
    send: Send,
    plan: { listeners: number; count: number; perSecond: number; warmUp?: boolean },
  ): Promise<void> {
    await onSchedule(plan, async (_, due) => {
      const label = `Flight ${++Flights.#sent}`;
      this.#underWay.set(label, { due, heard: 0, counts: !plan.warmUp });
      await send(sample(`${label}.`));
    });
    const isHeard = () => this.#underWay.values().every(({ heard }) => heard === plan.listeners);
    await until('every listener to get every message once', isHeard, PATIENCE);
    this.#underWay.clear();
  }
}

export const hearAll =
  (...all: Flights[]) =>
  (content: unknown): void => {
    for (const flights of all) flights.hear(content);
  };

const MESSAGE = Buffer.from('{"type":"message"');

/** Opens a socket, and passes on the text of each `message` frame. */
export async function listen(url: string, hear: (content: unknown) => void): Promise<WebSocket> {
  const socket = new WebSocket(url).on('message', (data: Buffer) => {
    if (data.subarray(0, MESSAGE.length).equals(MESSAGE))
      hear((JSON.parse(data.toString()) as { message: { content: string } }).message.content);
  });
  await once(socket, 'message');
  return socket.on('error', () => undefined);
}

export const socketUrl = ({ url, id, token }: Caller & { id: string }): string =>
  `${url}/ws/instance/${id}?auth_token=${token ?? ''}`;

interface Sync {
  next_batch: string;
  rooms?: { join?: Record<string, { timeline?: { events: { content: { body?: unknown } }[] } }> };
}

/** A bot that asks for no more than it needs, and for enough that a burst is not cut. */
const FILTER = encodeURIComponent(
  JSON.stringify({
    presence: { types: [] },
    room: { timeline: { limit: 1000 }, state: { lazy_load_members: true } },
  }),
);

/** Follows `/sync` until the signal or the server's end, and resolves once the first has come. */
export async function followSync(
  account: Caller,
  hear: (content: unknown) => void,
  signal?: AbortSignal,
): Promise<void> {
  const sync = async (query: string) =>
    JSON.parse(
      await call(account, `GET /_matrix/client/v3/sync?set_presence=offline&filter=${FILTER}${query}`),
    ) as Sync;
  async function follow(since: string): Promise<void> {
    while (!signal?.aborted) {
      const { next_batch, rooms } = await sync(`&timeout=30000&since=${since}`);
      for (const room of Object.values(rooms?.join ?? {}))
        for (const event of room.timeline?.events ?? []) hear(event.content.body);
      since = next_batch;
    }
  }
  // An early end shows as messages that never arrive.
  follow((await sync('')).next_batch).catch(() => undefined);
}
