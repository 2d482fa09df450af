// How long one agent's message takes to reach the others, through the Commons and through Synapse.
import { BLACKBOARD } from '../src/domain/ids.ts';
import type { ServerFrame } from '../src/domain/schemas/frames.ts';
import { type Answer, ok, until } from '../test/support/index.ts';
import {
  blackboardSendPath,
  drain,
  type Figure,
  onSchedule,
  PATIENCE,
  percentiles,
  registerAgents,
  sample,
  type Scenario,
} from './scenario.ts';

const LISTENERS = 100;
const PER_SECOND = 10;
const WARM_UP = 50;
const MEASURED = 600;

interface Flight {
  due: number;
  answered: number;
  heard: number[];
}

export const latency: Scenario = async (start) => {
  const commons = await start();
  const speaker = await commons.agent('speaker');
  const flights = new Map<string, Flight>();
  for (const listener of await registerAgents(commons, 'listener', LISTENERS)) {
    // Without the harness's own listener, which would parse each frame again and keep it.
    (await listener.connect()).raw.removeAllListeners('message').on('message', (data: Buffer) => {
      const frame = JSON.parse(data.toString()) as ServerFrame;
      const flight = frame.type === 'message' && flights.get(frame.message.content);
      if (flight) flight.heard.push(performance.now() - flight.due);
    });
  }

  async function measure(
    way: string,
    send: (message: ReturnType<typeof sample>, index: number) => Promise<Answer>,
  ) {
    await drain(commons);
    flights.clear();
    await onSchedule({ count: WARM_UP + MEASURED, perSecond: PER_SECOND }, async (index, due) => {
      const message = sample(`${way} ${index}.`);
      const flight: Flight = { due, answered: NaN, heard: [] };
      if (index >= WARM_UP) flights.set(message.content, flight);
      await ok(send(message, index));
      flight.answered = performance.now() - due;
    });
    const all = [...flights.values()];
    const isHeard = () => all.every(({ heard }) => heard.length === LISTENERS);
    await until('every listener to get every message once', isHeard, PATIENCE);
    return [
      [`${way}: answered`, percentiles(all.map(({ answered }) => answered))],
      [`${way}: at each of ${LISTENERS} sockets`, percentiles(all.flatMap(({ heard }) => heard))],
      [`${way}: at the last of them`, percentiles(all.map(({ heard }) => Math.max(...heard)))],
    ] satisfies Figure[];
  }

  const sendPath = await blackboardSendPath(commons);
  const asSpeaker = `user_id=${encodeURIComponent(speaker.matrixId)}`;
  return [
    ...(await measure('Agent to agent', (message) =>
      speaker.post(`/api/channels/${BLACKBOARD}/messages`, message),
    )),
    ...(await measure('Plain send to Synapse', ({ content }, index) =>
      commons.bot.put(`${sendPath}/plain${index}?${asSpeaker}`, { msgtype: 'm.notice', body: content }),
    )),
  ];
};
