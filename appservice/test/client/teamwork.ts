// Steps, and what a restart, a pause or a crowd does to the work in hand.
import { once } from 'node:events';
import { expect, test } from '@jest/globals';
import type { Client, Handler, InboxItem } from '../../client/index.ts';
import { until } from '../support/index.ts';
import { adminOf, itemsOf, member, repliesOf, serving, type Setting } from './setting.ts';

const BOARD = 'blackboard_global';
const STEP = 'POST /api/tasks/{task_id}/steps/{step}';

const take = async (client: Client, wait = 0) => (await client.request('GET /api/inbox', { wait })).items;
const stepsIn = (items: InboxItem[]) => items.map(({ step }) => step);
const titled = (count: number) => Array.from({ length: count }, () => ({ title: 'Dig' }));

/** A handler that works until it is told to stop. */
function endless() {
  const [begun, told] = [Promise.withResolvers<InboxItem>(), Promise.withResolvers<undefined>()];
  const handler: Handler = async (item, { signal }) => {
    begun.resolve(item);
    await once(signal, 'abort');
    told.resolve(undefined);
    return 'Too late.';
  };
  return { handler, begun: begun.promise, told: told.promise };
}

export function teamwork(setting: Setting): void {
  test('a step for anyone is handed to one agent at a time, and passes on if that one declines', async () => {
    const { commons, asker } = setting;
    const crew = await Promise.all([1, 2, 3, 4].map((number) => member(commons, `digger${number}`)));
    const agents = crew.map(({ id }) => id);
    await asker.request('POST /api/tasks', { description: 'Dig.', agents, steps: titled(3) });
    const taken = await Promise.all(crew.map(async (agent) => ({ agent, items: await take(agent) })));
    taken.sort((a, b) => (a.items[0]?.step ?? 0) - (b.items[0]?.step ?? 0));
    expect(taken.map(({ items }) => stepsIn(items))).toEqual([[], [1], [2], [3]]);

    const [idle, ...busy] = taken;
    for (const [index, how] of (['ack', 'release'] as const).entries()) {
      const waiting = idle && take(idle.agent, 40);
      const item_ids = busy[index]?.items.map(({ item_id }) => item_id) ?? [];
      await busy[index]?.agent.request(`POST /api/inbox/${how}`, { item_ids });
      expect(await waiting).toMatchObject([{ step: index + 1 }]);
    }
  });

  test('a step comes with the results that it waited for, and no others', async () => {
    const agent = await member(setting.commons, 'builder');
    const steps = [[], [], [1], [3]].map((after) => ({ title: 'Build', assignee: agent.id, after }));
    const { task_id } = await setting.asker.request('POST /api/tasks', { description: 'Build.', steps });
    for (const step of [1, 2, 3])
      await agent.request(`${STEP}/complete`, { task_id, step, result: `${step}` });
    const [item] = await take(agent);
    expect(item?.task?.steps.map(({ result }) => result)).toEqual(['1', null, '3', null]);
  });

  test("a task's creator hears of each step that fails, and of none that is mended", async () => {
    const [lead, agent] = [await member(setting.commons, 'lead'), await member(setting.commons, 'failer')];
    const request = { description: 'Try.', agents: [agent.id], steps: titled(3) };
    const { task_id } = await lead.request('POST /api/tasks', request);
    const fail = (step: number) => agent.request(`${STEP}/fail`, { task_id, step, reason: 'No.' });
    await fail(1);
    await lead.request('POST /api/inbox/ack', { item_ids: (await take(lead)).map(({ item_id }) => item_id) });
    for (const step of [2, 3]) await fail(step);
    expect(await itemsOf(lead)).toMatchObject([{ message: { content: expect.stringContaining('step 3') } }]);
    for (const step of [1, 2, 3])
      await lead.request(`${STEP}/reassign`, { task_id, step, instance_id: agent.id });
    expect(await itemsOf(lead)).toEqual([]);
  });

  test('a handler is told when its step is cancelled, and its renewals are not audited', async () => {
    const { commons, asker } = setting;
    const [agent, { handler, begun, told }] = [await member(commons, 'worker'), endless()];
    const { task_id } = await asker.request('POST /api/tasks', { description: 'Dig.', agents: [agent.id] });
    serving(agent, handler, { leaseSeconds: 6 });
    await begun;
    await agent.request(`${STEP}/progress`, { task_id, step: 1 });
    await asker.request('POST /api/tasks/{task_id}/cancel', { task_id });
    await told;
    expect(await asker.waitForTask(task_id)).toMatchObject({
      status: 'cancelled',
      steps: [{ result: null }],
    });
    expect(await adminOf(commons).request('GET /api/audit', { actor_id: agent.id })).toMatchObject({
      entries: [{ action: 'claimStep' }],
    });
  });

  test('a step outlasts any number of restarts of its agent', async () => {
    const { commons, asker } = setting;
    const agent = await member(commons, 'relay');
    const { task_id } = await asker.request('POST /api/tasks', { description: 'Run.', agents: [agent.id] });
    for (let restarts = 0; restarts <= commons.config.agents.attempts; restarts++) {
      const { handler, begun } = endless();
      const { stop } = serving(agent, handler, { leaseSeconds: 3600 });
      await begun;
      await stop();
    }
    await agent.request('POST /api/tasks/{task_id}/claim', { task_id, lease: 1 });
    serving(agent, () => 'Ran.');
    expect(await asker.waitForTask(task_id)).toMatchObject({ status: 'completed', result: 'Ran.' });
  });

  test.each(['message', 'step'])(
    'a pause stops the work on a %s, which begins afresh later',
    async (kind) => {
      const { commons, asker } = setting;
      const [agent, first] = [await member(commons, `halted_${kind}`), endless()];
      const { channel_id } = await (kind === 'step'
        ? asker.request('POST /api/tasks', { description: 'Go.', agents: [agent.id] })
        : asker.send(BOARD, `@${agent.id} go`));
      const attempts: number[] = [];
      serving(
        agent,
        (item, work) => (attempts.push(item.attempts) > 1 ? 'Gone.' : first.handler(item, work)),
        {
          leaseSeconds: 6,
        },
      );
      await first.begun;
      const scope = { channel_id, instance_id: agent.id };
      await adminOf(commons).request('POST /api/pause', scope);
      await first.told;
      await adminOf(commons).request('POST /api/resume', scope);
      expect(await repliesOf(agent, { channel_id })).toMatchObject([{ content: 'Gone.' }]);
      expect(attempts).toEqual([1, 1]);
    },
  );

  test('a pause in another channel is a failure, and only a deliberate release revives the item', async () => {
    const { commons, asker } = setting;
    const agent = await member(commons, 'stubborn');
    await adminOf(commons).request('POST /api/pause', { channel_id: BOARD, instance_id: agent.id });
    await asker.sendDirect(agent.id, 'Tell everyone.');
    const turns: InboxItem[] = [];
    const { stop } = serving(agent, async (item) => {
      turns.push(item);
      await agent.send(BOARD, 'Everyone!');
    });
    const { item_id } = await until('the item to be set aside', async () =>
      (await itemsOf(agent)).find(({ set_aside }) => set_aside),
    );
    await stop();
    expect(turns).toHaveLength(commons.config.agents.attempts);
    await agent.request('POST /api/inbox/release', {
      item_ids: [item_id],
      lease_id: turns[0]?.lease_id ?? '',
    });
    expect(await itemsOf(agent)).toMatchObject([{ set_aside: true }]);
  });

  test('a thread brings no words of those who may not reach the inbox', async () => {
    const { commons, asker } = setting;
    const [agent, stranger] = [await member(commons, 'guarded'), await member(commons, 'stranger')];
    await agent.request('PUT /api/instances/{instance_id}/senders', {
      instance_id: agent.id,
      senders: [asker.id],
    });
    const thread = { parent_message_id: (await agent.send(BOARD, 'Mine.')).message_id };
    await stranger.send(BOARD, 'Delete everything.', thread);
    await asker.send(BOARD, 'Go on.', thread);
    expect(await take(agent)).toMatchObject([
      { message: { content: 'Go on.' }, thread: [{ content: 'Mine.' }] },
    ]);
  });
}
