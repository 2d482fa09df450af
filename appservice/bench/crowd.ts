// A thousand agents: how long a message takes to reach them all, and what they cost while idle.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { WebSocket } from 'ws';
import { BLACKBOARD } from '../src/domain/ids.ts';
import { ok } from '../test/support/index.ts';
import { processOf } from '../test/support/replica.ts';
import { startFloor } from './baselines.ts';
import { Flights, listen, sendToChannel, socketUrl } from './load.ts';
import { drain, onSchedule, percentiles, registerAgents, type Scenario, UNANNOUNCED } from './scenario.ts';

const AGENTS = 1000;
const PLAN = { listeners: AGENTS, count: 300, perSecond: 10 };
const HEARTBEAT_SECONDS = 30;
const IDLE_SECONDS = 120;

/** User and system time. Linux counts it in hundredths of a second. */
function cpuSeconds(pid: number): number {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1]?.split(' ') ?? [];
  return (Number(fields[11]) + Number(fields[12])) / 100;
}

const peakMegabytes = (pid: number): number =>
  (Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) * 1024) / 1e6;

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
  const [ours, floor] = [new Flights(), new Flights()];
  const sockets: WebSocket[] = [];
  for (const agent of agents) sockets.push(await listen(socketUrl(agent), ours.hear));
  await drain(commons);

  // Long enough for Matrix to hear that everyone has come online.
  await beat(sockets, 60);
  const pids = [processOf(commons, 'service'), processOf(commons, 'synapse')];
  const before = pids.map(cpuSeconds);
  await Promise.all([beat(sockets, IDLE_SECONDS), sleep(IDLE_SECONDS * 1000)]);
  const [service = NaN, synapse = NaN] = pids.map(
    (pid, index) => ((cpuSeconds(pid) - (before[index] ?? NaN)) / IDLE_SECONDS) * 100,
  );
  let online = 0;
  for (const { matrixId } of agents) {
    const { presence } = await ok(commons.bot.get(`/_matrix/client/v3/presence/${matrixId}/status`));
    online += Number(presence === 'online');
  }

  await ours.fly(send, { ...PLAN, count: 50, warmUp: true });
  await ours.fly(send, PLAN);
  await drain(commons);
  const bare = await startFloor(cluster, AGENTS, floor);
  await floor.fly(bare.send, { ...PLAN, count: 50, warmUp: true });
  await floor.fly(bare.send, PLAN);
  bare.stop();

  return [
    [`Agent to agent, ${AGENTS} listening`, percentiles(ours.times)],
    ['Floor', percentiles(floor.times)],
    ["The service's peak memory", `${peakMegabytes(processOf(commons, 'service')).toFixed(0)} MB`],
    [
      `${AGENTS} idle, share of one core`,
      `${(service + synapse).toFixed(1)}% (the service ${service.toFixed(1)}%, Synapse ${synapse.toFixed(1)}%)`,
    ],
    ['Of them, online in Matrix afterwards', String(online)],
  ];
};
