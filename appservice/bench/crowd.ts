// A thousand agents: how long a message takes to reach them all, and what they cost while idle.
import { setTimeout as sleep } from 'node:timers/promises';
import type { WebSocket } from 'ws';
import { BLACKBOARD } from '../src/domain/ids.ts';
import { ok } from '../test/support/index.ts';
import { processOf } from '../test/support/replica.ts';
import { startFloor } from './baselines.ts';
import { Flights, hearAll, listen, sendToChannel, socketUrl } from './load.ts';
import { drain, onSchedule, percentiles, registerAgents, type Scenario, UNANNOUNCED } from './scenario.ts';
import { peakMegabytes, Usage, withSynapseFrozen } from './usage.ts';

const AGENTS = 1000;
const PLAN = { listeners: AGENTS, count: 300, perSecond: 10 };
const HEARTBEAT_SECONDS = 30;
/** One period of the renewal of presence. */
const IDLE_SECONDS = 140;
const PERCENT_MS = IDLE_SECONDS * 10;

const beat = (sockets: WebSocket[], seconds: number) =>
  onSchedule(
    { count: (AGENTS * seconds) / HEARTBEAT_SECONDS, perSecond: AGENTS / HEARTBEAT_SECONDS },
    (index) => {
      sockets[index % AGENTS]?.send('{"type":"heartbeat"}');
      return Promise.resolve();
    },
  );

export const crowd: Scenario = async ({ start, cluster }) => {
  const commons = await start(UNANNOUNCED);
  const send = sendToChannel(await commons.agent('speaker'), BLACKBOARD);
  const agents = await registerAgents(commons, 'listener', AGENTS);
  await commons.relayed({ timeoutMs: 20 * 60_000 });
  const [ours, alone, floor] = [new Flights(), new Flights(), new Flights()];
  const sockets: WebSocket[] = [];
  for (const agent of agents) sockets.push(await listen(socketUrl(agent), hearAll(ours, alone)));
  await drain(commons);

  // Long enough for Matrix to hear that everyone has come online.
  await beat(sockets, 60);
  const [idle, busy] = [new Usage(commons, cluster), new Usage(commons, cluster)];
  await idle.during(() => Promise.all([beat(sockets, IDLE_SECONDS), sleep(IDLE_SECONDS * 1000)]));
  for (const { matrixId } of agents) {
    const { presence } = await ok(commons.bot.get(`/_matrix/client/v3/presence/${matrixId}/status`));
    if (presence !== 'online') throw new Error(`${matrixId} is ${String(presence)} in Matrix.`);
  }

  await ours.fly(send, { ...PLAN, count: 50, warmUp: true });
  await busy.during(() => ours.fly(send, PLAN));
  await withSynapseFrozen(commons, () => alone.fly(send, PLAN));
  await drain(commons);
  const bare = await startFloor(cluster, AGENTS, floor);
  await floor.fly(bare.send, { ...PLAN, count: 50, warmUp: true });
  await floor.fly(bare.send, PLAN);
  bare.stop();

  return [
    [`Agent to agent, ${AGENTS} listening`, percentiles(ours.times)],
    ['The same, with Synapse frozen', percentiles(alone.times)],
    ['Floor', percentiles(floor.times)],
    ["The service's peak memory", `${peakMegabytes(processOf(commons, 'service')).toFixed(0)} MB`],
    ['Processor time for a message', busy.per(PLAN.count)],
    [
      `${AGENTS} idle: the service's and Synapse's share of one core`,
      `${((idle.ms.service + idle.ms.Synapse) / PERCENT_MS).toFixed(1)}% (${idle.per(PERCENT_MS, '%')})`,
    ],
  ];
};
