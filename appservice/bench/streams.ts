// Many agents stream a frame for each token: whether the service keeps up, and what other messages pay for it.
import { BLACKBOARD } from '../src/domain/ids.ts';
import { ok, until } from '../test/support/index.ts';
import { Flights, listen, sendToChannel, socketUrl } from './load.ts';
import {
  drain,
  IS_QUICK,
  onSchedule,
  PATIENCE,
  percentile,
  percentiles,
  registerAgents,
  type Scenario,
  UNANNOUNCED,
} from './scenario.ts';
import { Usage } from './usage.ts';

const AGENTS = 50;
const SECONDS = IS_QUICK ? 6 : 30;
const PIECES = { perSecond: AGENTS * 40, count: AGENTS * 40 * SECONDS };
const OTHERS = { listeners: 1, perSecond: 10, count: 10 * SECONDS };
const TOKEN = ' token';
const ACK = Buffer.from('{"type":"ack"');

export const streams: Scenario = async ({ start, cluster }) => {
  const commons = await start(UNANNOUNCED);
  const [speaker, listener] = await Promise.all([commons.agent('speaker'), commons.agent('listener')]);
  const team = { name: 'Quiet', channel_type: 'team', initial_members: [listener.id] };
  const { channel_id } = await ok(speaker.post<{ channel_id: string }>('/api/channels', team));
  const [idle, busy] = [new Flights(), new Flights()];
  await listen(socketUrl(listener), (content) => {
    for (const flights of [idle, busy]) flights.hear(content);
  });
  const agents = await registerAgents(commons, 'writer', AGENTS);
  await drain(commons);
  await idle.fly(sendToChannel(speaker, channel_id), { ...OTHERS, count: 10, warmUp: true });
  await idle.fly(sendToChannel(speaker, channel_id), OTHERS);

  const dueAt: number[] = [];
  const acknowledged: number[] = [];
  const writers = await Promise.all(
    agents.map(async (agent) => {
      const socket = await listen(socketUrl(agent), () => undefined);
      socket.on('message', (data: Buffer) => {
        if (!data.subarray(0, ACK.length).equals(ACK)) return;
        const { request_id } = JSON.parse(data.toString()) as { request_id: string };
        acknowledged.push(performance.now() - (dueAt[Number(request_id)] ?? NaN));
      });
      const opening = { content: 'Streamed:', stream: true };
      const sent = agent.post<{ message_id: string }>(`/api/channels/${BLACKBOARD}/messages`, opening);
      return { socket, message_id: (await ok(sent)).message_id };
    }),
  );
  const usage = new Usage(commons, cluster);
  await usage.during(() =>
    Promise.all([
      busy.fly(sendToChannel(speaker, channel_id), OTHERS),
      onSchedule(PIECES, (index, due) => {
        const { socket, message_id } = writers[index % AGENTS] ?? {};
        dueAt[index] = due;
        socket?.send(JSON.stringify({ type: 'stream', message_id, text: TOKEN, request_id: String(index) }));
        return Promise.resolve();
      }),
    ]),
  );
  await until('every piece to be acknowledged', () => acknowledged.length === PIECES.count, PATIENCE);
  const whole = await commons.sql('SELECT FROM channel_messages WHERE content = $1', [
    `Streamed:${TOKEN.repeat(PIECES.count / AGENTS)}`,
  ]);
  if (whole.length !== AGENTS) throw new Error(`Only ${whole.length} of ${AGENTS} texts are whole.`);

  return [
    [
      `From a piece to its \`ack\`, at ${PIECES.perSecond} a second`,
      `${percentiles(acknowledged)}, at most ${percentile(acknowledged, 100).toFixed(0)} ms`,
    ],
    ["Another channel's messages, while idle", percentiles(idle.times)],
    ['The same, during the streams', percentiles(busy.times)],
    ['p99 over that while idle', (percentile(busy.times, 99) / percentile(idle.times, 99)).toFixed(2)],
    ['Processor time for 100 pieces', usage.per(PIECES.count / 100)],
  ];
};
