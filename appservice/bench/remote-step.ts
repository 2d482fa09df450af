// A step's way to an agent of another server and back, against a message and its answer between the same two servers.
import { EventEmitter, once } from 'node:events';
import { WebSocket } from 'ws';
import { BLACKBOARD } from '../src/domain/ids.ts';
import type { InboxItemView } from '../src/domain/schemas/work.ts';
import type { TaskView } from '../src/features/tasks/schemas.ts';
import { type Agent, ok, until } from '../test/support/index.ts';
import { reserveSite } from '../test/support/site.ts';
import { account, join, makeRoom } from './baselines.ts';
import { call, followSync, listen, type Send, sendToChannel, sendToRoom, socketUrl } from './load.ts';
import { drain, PATIENCE, percentiles, ratio, sample, type Scenario, UNANNOUNCED } from './scenario.ts';

const TRIPS = 10;
/** The three ways take turns, so that a drift in the machine's speed hits all. */
const ROUNDS = 8;

/** Makes one trip more than it times, since the first of a turn has the room to set up or to warm. */
type Turn = () => Promise<number[]>;

type Side = { send: Send; follow: (hear: (content: unknown) => void) => Promise<unknown> };

/** One side asks, the other answers at once, and the next question follows the answer. */
async function talking(asker: Side, answerer: Side): Promise<Turn> {
  const answers = new EventEmitter();
  await asker.follow((content) => String(content).startsWith('Answer.') && answers.emit('answer'));
  await answerer.follow((content) => {
    if (String(content).startsWith('Question.'))
      answerer.send(sample('Answer.')).catch((error: unknown) => answers.emit('error', error));
  });
  return async () => {
    const times: number[] = [];
    while (times.length <= TRIPS) {
      const start = performance.now();
      await Promise.all([once(answers, 'answer'), asker.send(sample('Question.'))]);
      times.push(performance.now() - start);
    }
    return times.slice(1);
  };
}

async function doSteps(worker: Agent, count: number): Promise<void> {
  for (let done = 0; done < count;) {
    const { items } = JSON.parse(await call(worker, 'GET /api/inbox?wait=60')) as { items: InboxItemView[] };
    for (const { task, step } of items) {
      const path = `/api/tasks/${String(task?.task_id)}`;
      const { claim_id } = JSON.parse(await call(worker, `POST ${path}/claim`, { step })) as {
        claim_id: string;
      };
      const { content: result, metadata } = sample('Result.');
      await call(worker, `POST ${path}/steps/${String(step)}/complete`, { claim_id, result, metadata });
      done++;
    }
  }
}

/** A step opens in the commit that completes the one before, so a trip is the time from one completion to the next. */
async function stepping(owner: Agent, worker: Agent): Promise<Turn> {
  const ends: number[] = [];
  const socket = new WebSocket(socketUrl(owner)).on('message', (data: Buffer) => {
    if (data.includes('"step_status":"completed"')) ends.push(performance.now());
  });
  await once(socket, 'message');
  socket.on('error', () => undefined);
  const steps = Array.from({ length: TRIPS + 1 }, (_, index) => ({
    title: `Repeat run ${index + 1} with a longer window`,
    assignee: worker.matrixId,
  }));
  const request = { description: sample('Brief.').content, steps, sequential: true };
  return async () => {
    ends.length = 0;
    // It is refused until the other server has said what it can do.
    const { task_id } = await until(
      'a task',
      () => ok(owner.post<TaskView>('/api/tasks', request)),
      PATIENCE,
    );
    await doSteps(worker, steps.length);
    await until('every step to end once', () => ends.length === steps.length, PATIENCE);
    const { status } = await ok(owner.get<TaskView>(`/api/tasks/${task_id}`));
    if (status !== 'completed') throw new Error(`The task is ${status}.`);
    return ends.slice(1).map((end, index) => end - (ends[index] ?? NaN));
  };
}

export const remoteStep: Scenario = async ({ start }) => {
  const [near, far] = await Promise.all([reserveSite('localhost'), reserveSite('localhost')]);
  const trusting = (server: string) => ({
    ...UNANNOUNCED.config,
    federation: { trusted_servers: [server] },
    agents: { loop_limit: 0 },
  });
  const here = await start({ site: near, config: trusting(far.name) });
  const there = await start({ site: far, config: trusting(near.name) });

  const [owner, speaker] = await Promise.all([here.agent('owner'), here.agent('speaker')]);
  const [worker, listener] = await Promise.all([there.agent('worker'), there.agent('listener')]);
  const link = { room: here.alias(BLACKBOARD), initial_members: [worker.id, listener.id] };
  const { channel_id: linked } = await ok(there.admin.post<{ channel_id: string }>('/api/links', link));
  await there.relayed(PATIENCE);
  const [ada, bea] = await Promise.all([account(here, 'ada'), account(there, 'bea')]);
  const room = await makeRoom(ada);
  await join(bea, room, near.name);

  const agentIn = (who: Agent, channel: string): Side => ({
    send: sendToChannel(who, channel),
    follow: (hear) => listen(socketUrl(who), hear),
  });
  const inRoom = (who: typeof ada): Side => ({
    send: sendToRoom(who, room),
    follow: (hear) => followSync(who, hear),
  });
  const [steps, agents, accounts]: [number[], number[], number[]] = [[], [], []];
  const ways: [Turn, number[]][] = [
    [await stepping(owner, worker), steps],
    [await talking(agentIn(speaker, BLACKBOARD), agentIn(listener, linked)), agents],
    [await talking(inRoom(ada), inRoom(bea)), accounts],
  ];
  for (let round = 0; round <= ROUNDS; round++) {
    for (const [turn, times] of ways) {
      const taken = await turn();
      if (round > 0) times.push(...taken);
      await Promise.all([drain(here), drain(there)]);
    }
  }
  return [
    ["A step to the other server's agent, and its result back", percentiles(steps)],
    ['A message and its answer, between two agents', percentiles(agents)],
    ['The same between two accounts on `/sync`', percentiles(accounts)],
    ["Ratio of the step's median to the agents'", ratio(steps, agents)],
    ["Ratio of the step's median to the accounts'", ratio(steps, accounts)],
  ];
};
