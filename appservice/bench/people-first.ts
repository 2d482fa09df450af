// How soon a person hears of what is meant for them while agents keep Synapse busy, and what agents' tasks cost it.
import { BLACKBOARD } from '../src/domain/ids.ts';
import { type Agent, type Commons, ok, until } from '../test/support/index.ts';
import { join, startDirect } from './baselines.ts';
import { call, followSync, sendToChannel } from './load.ts';
import {
  type Bench,
  drain,
  type Figure,
  IS_QUICK,
  PATIENCE,
  percentile,
  registerAgents,
  roomOf,
  sample,
  type Scenario,
  UNANNOUNCED,
} from './scenario.ts';

const BACKLOG = IS_QUICK ? 200 : 2_000;
const TASKS = IS_QUICK ? 20 : 300;
/** The baseline's tasks each cost Synapse over a second, so there are fewer. */
const TASKS_WITH_ROOMS = IS_QUICK ? 3 : 20;
const AGENTS = IS_QUICK ? 2 : 10;
const DIRECT_SENDS = 40;

const timed = async (work: () => Promise<unknown>): Promise<number> => {
  const began = performance.now();
  await work();
  return performance.now() - began;
};

const seconds = (ms: number): string => `${(ms / 1000).toFixed(2)} s`;

/** Each agent does its share, one after the other. */
const shareOut = (agents: Agent[], count: number, work: (agent: Agent) => Promise<unknown>) =>
  Promise.all(
    agents.map(async (agent, first) => {
      for (let index = first; index < count; index += agents.length) await work(agent);
    }),
  );

/** A Commons whose operator follows `/sync`, with one agent that leads and others that work. */
async function setUp(start: Bench['start']) {
  // One agent starts all the tasks, and those with rooms make more events than its share of the outbox.
  const commons = await start({
    config: { ...UNANNOUNCED.config, relay: { max_entries_per_sender: 20_000 } },
  });
  const [lead, agents] = [await commons.agent('lead'), await registerAgents(commons, 'worker', AGENTS)];
  const ada = await commons.person('ada');
  ada.client.stopClient();
  await join(ada.http, await roomOf(commons, BLACKBOARD));
  await drain(commons);
  const newTask = async (worker: Agent, watchers: string[] = []) => {
    const task = { description: 'Count the otters.', agents: [worker.id], watchers };
    return (JSON.parse(await call(lead, 'POST /api/tasks', task)) as { task_id: string }).task_id;
  };
  return { commons, lead, agents, ada, newTask };
}

const waiting = async (commons: Commons) =>
  (await ok(commons.admin.get<{ pending: number }>('/api/relay'))).pending;

export const peopleFirst: Scenario = async ({ start }) => {
  const { commons, lead, agents, ada, newTask } = await setUp(start);
  const heardAt = new Map<string, number>();
  await followSync(ada.http, (body) => {
    const label = /Urgent \d+/.exec(String(body))?.[0];
    if (label !== undefined && !heardAt.has(label)) heardAt.set(label, performance.now());
  });
  const { channel_id: chat } = await ok(
    lead.post<{ channel_id: string }>('/api/dm', { to_instance_id: ada.id, content: 'Hello.' }),
  );
  await drain(commons);
  await join(ada.http, (await ok(lead.get<{ room_id: string }>(`/api/channels/${chat}`))).room_id);

  const sendDirectly = (await startDirect(commons, lead))(lead);
  const direct = await timed(async () => {
    for (let index = 0; index < DIRECT_SENDS; index++) await sendDirectly(sample('Direct.'));
  });
  await drain(commons);

  let sent = 0;
  /** Three mentions and three approvals, each from its request to the person's `/sync`. */
  async function measure(where: string, channel_id: string): Promise<Figure> {
    const before = await waiting(commons);
    const times: number[] = [];
    for (let index = 0; index < 6; index++) {
      const [content, began] = [`Urgent ${++sent}`, performance.now()];
      await (index % 2 === 0
        ? call(lead, `POST /api/channels/${channel_id}/messages`, {
            content,
            metadata: { addressed_to: [ada.id] },
          })
        : call(lead, 'POST /api/approvals', { content, approvers: [ada.id], channel_id }));
      times.push((await until('the person to hear', () => heardAt.get(content), PATIENCE)) - began);
    }
    const [median, slowest] = [percentile(times, 50), percentile(times, 100)];
    const sends = ((slowest / direct) * DIRECT_SENDS).toFixed(0);
    return [
      `${where}, with ${before} entries waiting`,
      `median ${seconds(median)}, slowest ${seconds(slowest)}, or ${sends} direct sends`,
    ];
  }

  const figures: Figure[] = [[`${DIRECT_SENDS} direct sends`, seconds(direct)], await measure('Idle', chat)];
  await shareOut(agents, TASKS, (worker) => newTask(worker));
  figures.push(await measure(`Behind ${TASKS} new tasks`, chat));
  await shareOut(agents, BACKLOG, (agent) => sendToChannel(agent, BLACKBOARD)(sample('Backlog.')));
  figures.push(await measure(`Behind ${BACKLOG} messages in its channel`, BLACKBOARD));
  await shareOut(agents, TASKS, (worker) => newTask(worker, [ada.id]));
  figures.push(await measure(`Behind those and ${TASKS} tasks that need rooms`, chat));
  return figures;
};

export const tasks: Scenario = async ({ start }) => {
  const { commons, agents, ada, newTask } = await setUp(start);
  const count = async (table: string) => (await commons.synapseSql(`SELECT FROM ${table}`)).length;

  /** From the first request until every task is completed, and Synapse has all that it is to get. */
  async function run(what: string, total: number, watchers: string[]): Promise<Figure> {
    const [rooms, events] = [await count('rooms'), await count('events')];
    const ms = await timed(async () => {
      await shareOut(agents, total, async (worker) => {
        const path = `/api/tasks/${await newTask(worker, watchers)}`;
        await call(worker, `POST ${path}/claim`, {});
        await call(worker, `POST ${path}/steps/1/complete`, { result: 'Eleven.' });
      });
      await commons.relayed(PATIENCE);
    });
    if ((await commons.sql("SELECT FROM tasks WHERE status <> 'completed'")).length > 0)
      throw new Error('A task was not completed.');
    const cost = `${(await count('rooms')) - rooms} rooms and ${(await count('events')) - events} events`;
    return [`${total} one-step tasks ${what}`, `${seconds(ms)}, ${(ms / total).toFixed(0)} ms each, ${cost}`];
  }

  return [await run('that nobody opens', TASKS, []), await run('with a watcher', TASKS_WITH_ROOMS, [ada.id])];
};
