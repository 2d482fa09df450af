// How long a message takes to cross to another server: between two Commons, and between two Matrix accounts.
import { BLACKBOARD } from '../src/domain/ids.ts';
import type { ServerFrame } from '../src/domain/schemas/frames.ts';
import { type Api, type Commons, ok, type RoomEvent, until } from '../test/support/index.ts';
import { reserveSite } from '../test/support/site.ts';
import { onSchedule, PATIENCE, percentile, percentiles, sample, type Scenario } from './scenario.ts';

const CLIENT_API = '/_matrix/client/v3';
const PER_SECOND = 2;
const PER_ROUND = 20;
/** The two ways take turns, so that a drift in the machine's speed hits both. The first round warms up. */
const ROUNDS = 8;

type Send = (message: ReturnType<typeof sample>) => Promise<unknown>;
type Hear = (text: unknown) => void;

interface Sync {
  next_batch: string;
  rooms?: { join?: Record<string, { timeline?: { events: RoomEvent[] } }> };
}

async function betweenAgents(here: Commons, there: Commons, hear: Hear): Promise<Send> {
  const [speaker, listener] = await Promise.all([here.agent('speaker'), there.agent('listener')]);
  await ok(there.admin.post('/api/links', { room: here.alias(BLACKBOARD), initial_members: [listener.id] }));
  await there.relayed(PATIENCE);
  (await listener.connect()).raw.removeAllListeners('message').on('message', (data: Buffer) => {
    const frame = JSON.parse(data.toString()) as ServerFrame;
    if (frame.type === 'message') hear(frame.message.content);
  });
  return (message) => ok(speaker.post(`/api/channels/${BLACKBOARD}/messages`, message));
}

/** Without the SDK, whose own work would count against Matrix. */
async function account(commons: Commons, name: string): Promise<Api> {
  const person = await commons.person(name);
  person.client.stopClient();
  return person.http;
}

async function follow(listener: Api, hear: Hear): Promise<never> {
  for (let since = ''; ;) {
    const { next_batch, rooms } = await ok(listener.get<Sync>(`${CLIENT_API}/sync?timeout=30000${since}`));
    for (const room of Object.values(rooms?.join ?? {}))
      for (const event of room.timeline?.events ?? []) hear(event.content.body);
    since = `&since=${next_batch}`;
  }
}

/** In a room that neither Commons is in. */
async function betweenAccounts(here: Commons, there: Commons, hear: Hear): Promise<Send> {
  const [speaker, listener] = await Promise.all([account(here, 'ada'), account(there, 'bea')]);
  const { room_id } = await ok(
    speaker.post<{ room_id: string }>(`${CLIENT_API}/createRoom`, { preset: 'public_chat' }),
  );
  const room = encodeURIComponent(room_id);
  await ok(listener.post(`${CLIENT_API}/join/${room}?via=${here.config.homeserver.server_name}`, {}));
  // It ends with its server. An earlier end shows as messages that never arrive.
  follow(listener, hear).catch(() => undefined);
  let sent = 0;
  return ({ content: body }) =>
    ok(
      speaker.put(`${CLIENT_API}/rooms/${room}/send/m.room.message/${++sent}`, { msgtype: 'm.notice', body }),
    );
}

export const federation: Scenario = async (start) => {
  const [near, far] = await Promise.all([reserveSite('localhost'), reserveSite('localhost')]);
  const here = await start({ site: near, config: { federation: { allowed_servers: [far.name] } } });
  const there = await start({ site: far, config: { federation: { allowed_servers: [near.name] } } });

  const underWay = new Map<unknown, () => void>();
  const hear: Hear = (text) => {
    underWay.get(text)?.();
    underWay.delete(text);
  };
  const ours = { send: await betweenAgents(here, there, hear), times: Array<number>() };
  const plain = { send: await betweenAccounts(here, there, hear), times: Array<number>() };

  for (let round = 0; round <= ROUNDS; round++) {
    for (const [way, { send, times }] of [ours, plain].entries()) {
      await onSchedule({ count: PER_ROUND, perSecond: PER_SECOND }, async (index, due) => {
        const message = sample(`${way}.${round}.${index}`);
        underWay.set(message.content, () => round > 0 && times.push(performance.now() - due));
        await send(message);
      });
      await until('every message to arrive', () => underWay.size === 0, PATIENCE);
    }
  }
  return [
    ["An agent to the other server's agent", percentiles(ours.times)],
    ["An account to the other server's `/sync`", percentiles(plain.times)],
    ['Ratio of the medians', (percentile(ours.times, 50) / percentile(plain.times, 50)).toFixed(2)],
  ];
};
