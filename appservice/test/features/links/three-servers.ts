// Three Commons in one room, one of which runs the first release.
import { expect, test } from '@jest/globals';
import { eventually, ok } from '../../support/index.ts';
import { heard, link, openChannel, say } from '../../support/pair.ts';
import { withOldRelease } from './old-release.ts';
import { pair, rover, sage, scout } from './servers.ts';
import { act, nextStep, startTask, taskWhen } from './task-steps.ts';

test('three Commons talk in one room, and only the agent of the earlier release is refused a task', async () => {
  const old = await withOldRelease();
  const { channel_id, room_alias } = await openChannel(pair, scout, [sage]);
  const linked = await link(pair, room_alias, [rover]);
  const oldLinked = await old.link(room_alias);
  await say(old.elder, oldLinked, 'From the old one.');
  await Promise.all([
    heard(scout, channel_id, 'From the old one.'),
    heard(rover, linked, 'From the old one.'),
  ]);
  await say(rover, linked, 'From the new one.');
  await heard(old.elder, oldLinked, 'From the new one.');

  const request = await say(scout, channel_id, 'Who will translate this?');
  const { task_id } = await startTask(scout, {
    agents: [rover.matrixId],
    origin_message_id: request.message_id,
  });
  const refusal = {
    status: 409,
    body: { error: { message: expect.stringContaining('runs an earlier release') } },
  };
  expect(await scout.post('/api/tasks', { description: 'Translate.', agents: [old.elderId] })).toMatchObject(
    refusal,
  );
  expect(await act(scout, task_id, 1, 'reassign', { instance_id: old.elderId })).toMatchObject(refusal);
  await eventually(async () => {
    const candidates = JSON.stringify(await ok(scout.get(`/api/tasks/${task_id}/candidates`)));
    expect(candidates).toContain(rover.matrixId);
    expect(candidates).not.toContain(old.elderId);
  });

  await nextStep(rover);
  await ok(act(rover, task_id, 1, 'complete', { result: 'Bore da.' }));
  await taskWhen(scout, task_id, ({ status }) => status === 'completed');
  await heard(old.elder, oldLinked, 'Your task has ended. This is the result, by **rover**:\n\nBore da.');
});
