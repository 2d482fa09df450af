// How long a waiting inbox takes to answer once there is something for it.
import { setMaxListeners } from 'node:events';
import { Client } from '../client/index.ts';
import { until } from '../test/support/index.ts';
import {
  drain,
  onSchedule,
  PATIENCE,
  percentiles,
  registerAgents,
  sample,
  type Scenario,
  UNANNOUNCED,
} from './scenario.ts';

const WAITING = 200;
const WARM_UP = 50;
const SCHEDULE = { count: WARM_UP + 600, perSecond: 10 };

export const inbox: Scenario = async ({ start }) => {
  const commons = await start(UNANNOUNCED);
  const clientOf = ({ token }: { token: string }) => new Client({ url: commons.url, token, patienceMs: 0 });
  const sender = clientOf(await commons.agent('sender'));
  const agents = await registerAgents(commons, 'waiter', WAITING);
  // Synapse takes minutes over so many new users and their joins.
  await commons.relayed({ timeoutMs: 2 * PATIENCE.timeoutMs });
  await drain(commons);
  const stop = new AbortController();
  const woken = new Map<string, number>();

  // The bare route, since the client's loop makes further requests before it calls its handler.
  async function wait(client: Client): Promise<void> {
    const { signal } = stop;
    for (;;) {
      const { items } = await client.request('GET /api/inbox', { wait: 25 }, { signal });
      for (const { message } of items) woken.set(message.content, performance.now());
      if (items.length > 0)
        await client.request(
          'POST /api/inbox/ack',
          { item_ids: items.map(({ item_id }) => item_id) },
          { signal },
        );
    }
  }

  async function measure() {
    const isWaiting = async () =>
      (await sender.request('GET /api/instances', { status: 'online' })).pagination.total;
    await until('every agent to wait', async () => ((await isWaiting()) ?? 0) > WAITING, PATIENCE);
    const flights: { content: string; due: number; answered: number }[] = [];
    await onSchedule(SCHEDULE, async (index, due) => {
      const { content, metadata } = sample(`@waiter_${index % WAITING} ${index}.`);
      await sender.send('blackboard_global', content, { metadata });
      if (index >= WARM_UP) flights.push({ content, due, answered: performance.now() });
    });
    await until('every item to arrive', () => woken.size === SCHEDULE.count, PATIENCE);
    return flights.map((flight) => ({ ...flight, woke: woken.get(flight.content) ?? NaN }));
  }

  setMaxListeners(0, stop.signal);
  const waiting = Promise.all(agents.map((agent) => wait(clientOf(agent)))).then(() => []);
  const flights = await Promise.race([measure(), waiting]).finally(stop.abort.bind(stop));
  return [
    [
      `Wake-up with ${WAITING} waiting, from the send`,
      percentiles(flights.map(({ due, woke }) => woke - due)),
    ],
    ["The same, from the sender's answer", percentiles(flights.map(({ answered, woke }) => woke - answered))],
  ];
};
