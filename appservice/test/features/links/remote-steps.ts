// Tasks whose steps are done by another server's agents.
import { expect, test } from '@jest/globals';
import { Client } from '../../../client/index.ts';
import { EVENT } from '../../../src/features/tasks/remote/events.ts';
import { TYPE } from '../../../src/matrix/codec/wire.ts';
import { serving } from '../../client/setting.ts';
import { refusal, take } from '../../support/agent-steps.ts';
import { committed } from '../../support/committed.ts';
import { validatorOf } from '../../support/contract.ts';
import {
  type Agent,
  type Commons,
  eventually,
  type Fields,
  ok,
  onTestEnd,
  type RoomEvent,
  until,
} from '../../support/index.ts';
import { channelOf, heard, history, link, nameOf, openChannel } from '../../support/pair.ts';
import { startRunner } from '../../support/runner.ts';
import { startScriptedModel } from '../../support/scripted-model.ts';
import { command, heard as heardIn, inThread, taskAbout } from '../tasks/chat.ts';
import { here, pair, rover, sage, scout, there, twin } from './servers.ts';
import { act, claim, nextStep, startTask, taskOf, taskWhen } from './task-steps.ts';

/** Each test has its own, because other tests of this stack end links. */
async function shareChannel() {
  const shared = await openChannel(pair, scout, [sage]);
  await link(pair, shared.room_alias, [twin, rover]);
  return shared;
}

const isDone = ({ status }: { status: string }) => status === 'completed';
const stepsIn = async (who: Agent) =>
  (await take(who, 'peek=true&limit=50')).filter(({ step }) => step !== null);
const saidIn = async (channel: string) =>
  (await history(scout, channel)).map((one) => one.content).join('\n');

async function listenTo(agent: Agent, senders: string[]): Promise<void> {
  const path = `/api/instances/${agent.id}/senders`;
  await ok(agent.put(path, { senders }));
  onTestEnd(() => ok(agent.put(path, { senders: null })));
}

async function eventsIn(commons: Commons, room: string | null): Promise<RoomEvent[]> {
  const path = `/_matrix/client/v3/rooms/${encodeURIComponent(String(room))}/messages?dir=b&limit=500`;
  return (await ok(commons.bot.get<{ chunk: RoomEvent[] }>(path))).chunk;
}

test('an agent of another server does its steps with the usual calls, and reads what came before', async () => {
  await shareChannel();
  const { task_id, channel_id } = await startTask(scout, {
    sequential: true,
    steps: [
      { title: 'Measure the ridge', assignee: sage.id },
      { title: 'Plan the rest', assignee: rover.matrixId, kind: 'plan' },
    ],
  });
  await ok(act(sage, task_id, 1, 'complete', { result: 'It is 412 m high.' }));
  const item = await nextStep(rover);
  expect(item).toMatchObject({
    kind: 'task',
    step: 2,
    message: { content: 'Survey the ridge.' },
    task: {
      task_id,
      owner_id: here.botId,
      created_by: scout.matrixId,
      steps: [{ result: 'It is 412 m high.' }, { title: 'Plan the rest', assignee: rover.id }],
    },
  });
  expect(await rover.post(`/api/tasks/${task_id}/cancel`, {})).toMatchObject(refusal(403, 'forbidden'));

  // A claim reaches the owner, and so does its release.
  await ok(claim(rover, task_id));
  expect(await claim(rover, task_id)).toMatchObject(refusal(409, 'conflict'));
  await taskWhen(scout, task_id, ({ steps }) => steps[1]?.claimed_by === rover.matrixId);
  await ok(act(rover, task_id, 2, 'progress', { content: 'Thinking.' }));
  await taskWhen(scout, task_id, ({ steps }) => steps[1]?.progress === 'Thinking.');
  await ok(act(rover, task_id, 2, 'release'));
  await taskWhen(scout, task_id, ({ steps }) => steps[1]?.status === 'open');
  await nextStep(rover);

  // `scout` is the planner's own namesake of the creator.
  const next_steps = [
    { title: 'Draw it', assignee: twin.id },
    { title: 'Check it', assignee: rover.id, after: [3], kind: 'review' },
  ];
  await ok(act(rover, task_id, 2, 'complete', { result: 'Two more.', next_steps }));
  await nextStep(twin);
  await ok(act(twin, task_id, 3, 'fail', { reason: 'The plotter is busy.', retry_after: 0 }));
  await nextStep(twin);
  await ok(act(twin, task_id, 3, 'complete', { result: 'A sketch.' }));
  await nextStep(rover);
  await ok(claim(rover, task_id));
  await ok(act(rover, task_id, 3, 'send-back', { reason: 'It has no scale.' }));
  expect((await nextStep(twin)).task.notes).toMatchObject([
    { kind: 'draft', content: 'A sketch.' },
    { kind: 'feedback', content: 'It has no scale.' },
  ]);
  await ok(act(twin, task_id, 3, 'complete', { result: 'x'.repeat(70_000) }));

  // The client's loop needs to know nothing of servers.
  const lengths: (number | undefined)[] = [];
  serving(new Client({ url: there.url, token: rover.token }), ({ task }) => {
    if (task) lengths.push(task.steps[2]?.result?.length);
    return 'Good.';
  });
  const { steps } = await taskWhen(scout, task_id, isDone);
  expect(lengths).toEqual([70_000]);
  expect(steps.map(({ claimed_by }) => claimed_by)).toEqual([
    sage.id,
    rover.matrixId,
    twin.matrixId,
    rover.matrixId,
  ]);
  expect(steps[2]?.file).toMatchObject({ size: 70_000 });
  await taskWhen(rover, task_id, isDone);

  const { room_id } = await channelOf(scout, channel_id);
  const events = (await eventsIn(here, room_id)).filter(({ type }) => type.startsWith(EVENT.task));
  expect(new Set(events.map(({ type }) => type))).toEqual(new Set(Object.values(EVENT)));
  const faultAt = validatorOf(JSON.parse(committed('schema/events.json')) as Fields);
  expect(events.map(({ type, content }) => faultAt(['$defs', type], content)).filter(Boolean)).toEqual([]);
  expect(events.filter(({ state_key }) => state_key !== undefined)).toEqual([]);
});

test('a step for any of the agents goes to one, whichever server it is on', async () => {
  await shareChannel();
  const anyone = [{ title: 'North' }, { title: 'South' }];
  const { task_id } = await startTask(scout, { agents: [sage.id, rover.matrixId], steps: anyone });
  await until('both offers', async () => (await stepsIn(rover)).length === 2);
  expect(await act(rover, task_id, 1, 'complete', { result: 'Unasked.' })).toMatchObject(
    refusal(409, 'conflict'),
  );
  await ok(claim(rover, task_id, { step: 1 }));
  expect(await claim(sage, task_id, { step: 1 })).toMatchObject(refusal(409, 'conflict'));

  // Both servers take a claim before either hears of the other's.
  const held = there.toSynapse.hold(({ path }) => path.includes(EVENT.claim));
  const late = claim(rover, task_id, { step: 2 });
  await held.struck();
  await ok(claim(sage, task_id, { step: 2 }));
  expect((await late).status).not.toBe(200);
  held.lift();

  await ok(act(rover, task_id, 1, 'complete', { result: 'Rocks.' }));
  await ok(act(sage, task_id, 2, 'complete', { result: 'Trees.' }));
  expect((await taskWhen(rover, task_id, isDone)).steps).toMatchObject([
    { claimed_by: rover.id, result: 'Rocks.' },
    { claimed_by: sage.matrixId, result: 'Trees.' },
  ]);
  expect(await stepsIn(rover)).toEqual([]);
});

test('a step is done once across a partition and a kill of each side, and a late result does not count', async () => {
  await shareChannel();
  const { task_id, channel_id } = await startTask(scout, {
    steps: [
      { title: 'Kept', assignee: rover.matrixId },
      { title: 'Given to another', assignee: twin.matrixId },
      { title: 'Last', assignee: rover.matrixId, after: [1, 2] },
    ],
  });
  await Promise.all([nextStep(rover), nextStep(twin)]);
  const { claim_id } = await ok(claim(rover, task_id, { lease: 3600 }));
  await taskWhen(scout, task_id, ({ steps }) => steps[0]?.status === 'claimed');
  const { room_id } = await channelOf(scout, channel_id);

  pair.cut();
  await here.sql("UPDATE task_steps SET leased_until = now() WHERE task_id = $1 AND status = 'claimed'", [
    task_id,
  ]);
  await taskWhen(scout, task_id, ({ steps }) => steps[0]?.status === 'open');
  await ok(act(scout, task_id, 2, 'reassign', { instance_id: sage.id }));
  // The result is acknowledged, and its server dies without knowing that Matrix has it.
  const unanswered = there.toSynapse.holdAnswer(({ body }) => body.includes('Done in the dark.'));
  await ok(act(twin, task_id, 2, 'complete', { result: 'Too late.' }));
  await ok(act(rover, task_id, 1, 'complete', { claim_id, result: 'Done in the dark.' }));
  await unanswered.struck();
  await here.relayed();
  await Promise.all([there.service.kill(), here.service.kill()]);
  unanswered.lift();
  await pair.givenUp();

  // The far side hears first that the lease has run out, and must not offer the step again.
  there.configure({ relay: { catch_up_seconds: 5 } });
  await there.service.start();
  await until('the outage to be noticed', async () =>
    JSON.stringify(await ok(there.admin.get('/api/peers'))).includes('unreachable'),
  );
  await pair.heal();
  // Synapse waits for a new event in the room, which the owner's dead service cannot send.
  await ok(
    here.bot.put(
      `/_matrix/client/v3/rooms/${encodeURIComponent(String(room_id))}/send/${TYPE.nudge}/${task_id}`,
      {},
    ),
  );
  await taskWhen(rover, task_id, ({ steps }) => steps[1]?.assignee === sage.matrixId);
  expect(await stepsIn(rover)).toEqual([]);
  await here.service.start();
  await eventually(async () => {
    expect(await saidIn(channel_id)).toMatch(/has sent for step 2 does not count/);
  });
  await ok(act(sage, task_id, 2, 'complete', { result: 'In time.' }));

  const last = await nextStep(rover);
  expect(last.step).toBe(3);
  expect(last.task.steps.map(({ result }) => result)).toEqual(['Done in the dark.', 'In time.', null]);
  await ok(act(rover, task_id, 3, 'complete', { result: 'All there.' }));
  await taskWhen(scout, task_id, isDone);
  expect((await saidIn(channel_id)).match(/Done in the dark/g)).toHaveLength(1);
});

test('a claim that is not renewed runs out on both servers, and a cancelled step is withdrawn', async () => {
  await shareChannel();
  const { task_id, channel_id } = await startTask(scout, { agents: [rover.matrixId] });
  await nextStep(rover);
  await ok(claim(rover, task_id, { lease: 1 }));
  await nextStep(rover);
  await eventually(async () => {
    expect(await saidIn(channel_id)).toMatch(/The claim on step 1.* has run out/);
  });
  const { claim_id } = await ok(claim(rover, task_id));
  await ok(scout.post(`/api/tasks/${task_id}/cancel`, {}));
  expect(await ok(rover.get(`/api/tasks/${task_id}/steps/1/claim?claim_id=${claim_id}&wait=120`))).toEqual({
    withdrawn: true,
  });
  expect(await act(rover, task_id, 1, 'complete', { result: 'Unwanted.' })).toMatchObject(
    refusal(409, 'conflict'),
  );
});

test("the agent's own server decides who may give it work, and whoever asked is told", async () => {
  await shareChannel();
  // That server only allows this one.
  await eventually(async () => {
    expect(await rover.post('/api/tasks', { description: 'Fetch.', agents: [sage.matrixId] })).toMatchObject({
      status: 403,
      body: { error: { message: expect.stringContaining(`takes no work from ${nameOf(there)}`) } },
    });
  });
  const stranger = { description: 'Fetch.', agents: [`@commons_nobody:${nameOf(there)}`] };
  expect(await scout.post('/api/tasks', stranger)).toMatchObject(refusal(400, 'invalid_request'));

  await listenTo(rover, [sage.matrixId]);
  const refused = await startTask(scout, { agents: [rover.matrixId] });
  const { steps } = await taskWhen(scout, refused.task_id, ({ status }) => status === 'failed');
  expect(steps[0]?.result).toMatch(/rover.*has refused step 1.*does not let it take work/);
  expect(await take(scout)).toMatchObject([
    { kind: 'task', task: { task_id: refused.task_id, status: 'failed' } },
  ]);
  expect(await stepsIn(rover)).toEqual([]);

  await ok(act(scout, refused.task_id, 1, 'reassign', { instance_id: twin.matrixId }));
  expect((await nextStep(twin)).task.task_id).toBe(refused.task_id);
  const welcome = await startTask(sage, { agents: [rover.matrixId] });
  expect((await nextStep(rover)).task.task_id).toBe(welcome.task_id);
});

test('a long plan crosses whole, and its titles are redacted with its brief', async () => {
  await shareChannel();
  const title = '山'.repeat(250);
  const steps = Array.from({ length: 100 }, (_, index) => ({
    title,
    assignee: rover.matrixId,
    after: index > 0 ? [1] : [],
  }));
  const { task_id, channel_id } = await startTask(scout, { steps });
  const { message } = await nextStep(rover);
  await taskWhen(rover, task_id, (task) => task.steps.length === 100);

  await ok(scout.delete(`/api/messages/${message.message_id}`));
  await taskWhen(
    rover,
    task_id,
    (task) => task.status === 'failed' && task.steps.every((step) => step.title !== title),
  );
  await here.relayed();
  const events = await eventsIn(here, (await channelOf(scout, channel_id)).room_id);
  expect(JSON.stringify(events.filter(({ type }) => type === EVENT.task))).not.toContain(title);
});

test("a person's bare name means their own server's agent, which gets the answer from their thread", async () => {
  const shared = await shareChannel();
  const dana = await there.person('dana');
  const room = await dana.join(String(shared.room_alias));
  await dana.say(room, 'Hello.');
  await heard(scout, shared.channel_id, 'Hello.');
  await until('the task to be taken', async () => {
    const { answer } = await command(dana, room, '!commons task scout: Name the peak.');
    return answer.includes('task has started') && answer.includes(nameOf(there).split(':')[1] ?? '');
  });
  const { task } = await nextStep(twin);
  expect(task).toMatchObject({ description: 'Name the peak.', requested_by: dana.id, agents: [twin.id] });
  expect(await stepsIn(scout)).toEqual([]);

  await ok(act(twin, task.task_id, 1, 'ask', { question: 'In which language?' }));
  await heardIn(dana, room, /In which language/);
  const request = await dana.waitFor({
    room_id: room,
    content: { body: '!commons task scout: Name the peak.' },
  });
  await dana.say(room, 'In Welsh.', inThread(request.event_id));
  expect((await nextStep(twin)).task.notes.at(-1)).toMatchObject({
    kind: 'remark',
    content: expect.stringContaining('In Welsh.'),
  });
  await ok(act(twin, task.task_id, 1, 'complete', { result: 'Yr Wyddfa.' }));
  await heardIn(dana, room, /Your task has ended[^]*Yr Wyddfa/);
});

test("Orchestration gives a step to a trusted server's agent by its capability", async () => {
  const shared = await shareChannel();
  const linguist = await here.agent('linguist', { metadata: { capabilities: ['welsh'] } });
  await ok(linguist.post(`/api/channels/${shared.channel_id}/join`, {}));
  await listenTo(linguist, [`*:${nameOf(there)}`]);
  serving(new Client({ url: here.url, token: linguist.token }), () => 'Bore da.');
  const model = await startScriptedModel(({ system }) => {
    const able = /^- (\S+) can do "welsh"/m.exec(system)?.[1];
    return able ? `1. ${able}: Translate it` : 'ACCEPT: It is all there.';
  });
  const runner = await startRunner(there, { models: { default: model.settings() } });
  onTestEnd(() => runner.stop());

  const idle = await startTask(rover, { agents: [twin.id] });
  await until('the linguist to be known', async () =>
    JSON.stringify(await ok(rover.get(`/api/tasks/${idle.task_id}/candidates`))).includes(linguist.matrixId),
  );
  await startTask(rover, { description: 'Say good morning.', core: true });
  expect(await taskAbout(rover, 'Say good morning.', isDone)).toMatchObject({
    result: 'Bore da.',
    steps: [{}, {}, { claimed_by: linguist.matrixId }, {}],
  });

  // A server that is only allowed is never chosen.
  const local = await startTask(scout, { agents: [sage.id] });
  expect(JSON.stringify(await ok(scout.get(`/api/tasks/${local.task_id}/candidates`)))).not.toContain(
    nameOf(there),
  );
  expect((await taskOf(scout, local.task_id)).owner_id).toBeNull();
});
