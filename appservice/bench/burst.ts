// How fast a burst is committed, and how fast Synapse then takes it.
import { setTimeout as sleep } from 'node:timers/promises';
import { BLACKBOARD } from '../src/domain/ids.ts';
import type { Delivery } from '../src/domain/vocabulary.ts';
import { ok } from '../test/support/index.ts';
import { drain, rate, registerAgents, sample, type Scenario } from './scenario.ts';

const AGENTS = 50;
const EACH = 100;
const WINDOW_MS = 30_000;

export const burst: Scenario = async (start) => {
  const commons = await start();
  const agents = await registerAgents(commons, 'sender', AGENTS);
  await drain(commons);

  async function count(...states: Delivery[]): Promise<number> {
    const [row] = await commons.sql<{ count: number }>(
      'SELECT count(*)::int FROM channel_messages WHERE sender_id = ANY ($1) AND delivery = ANY ($2)',
      [agents.map(({ id }) => id), states],
    );
    return row?.count ?? 0;
  }

  const began = performance.now();
  await Promise.all(
    agents.map(async (agent) => {
      for (let index = 0; index < EACH; index++)
        await ok(agent.post(`/api/channels/${BLACKBOARD}/messages`, sample(`Burst ${index}.`)));
    }),
  );
  const acceptedMs = performance.now() - began;

  const before = await count('delivered');
  const opened = performance.now();
  do await sleep(1000);
  while (performance.now() - opened < WINDOW_MS && (await count('pending')) > 0);
  const relayed = (await count('delivered')) - before;
  const relayedMs = performance.now() - opened;

  const kept = await count('pending', 'delivered');
  if (kept !== AGENTS * EACH)
    throw new Error(`${AGENTS * EACH} messages were accepted, and ${kept} are left.`);
  return [
    [`Accepted, from ${AGENTS} agents`, rate(kept, acceptedMs)],
    ['Relayed to Synapse, in one channel', rate(relayed, relayedMs)],
  ];
};
