// One list of what waits for a person.
import { expect, test } from '@jest/globals';
import { post } from '../support/agent-steps.ts';
import { ok } from '../support/index.ts';
import { signIn } from '../support/sign-in.ts';
import { ada, commons, sage, scout } from './fixture.ts';
import { button, item, join, makeChannel, propose, region, shows } from './scene.ts';
import { enter, page, useTab } from './tab.ts';

export function waitingTests(): void {
  useTab();

  test("approvals, a held loop, a task's question and a vote are each answered in the list, and stay there", async () => {
    const asker = await commons.agent('asker', { instance_name: 'Asker' });
    const channel_id = await makeChannel(scout, 'Echo room', {
      initial_members: ['sage', 'asker'],
      loop_limit: 2,
    });
    await join(commons, ada, channel_id);
    await ok(scout.patch(`/api/channels/${channel_id}/members/${ada.id}`, { role: 'moderator' }));
    const ask = (content: string, more = {}) =>
      ok(asker.post<{ approval_id: string }>('/api/approvals', { content, approvers: [ada.id], ...more }));
    // Ada has not accepted the invitation to this one's direct chat.
    const direct = await ask('May I drain the pond?');
    await ask('May I fell the oak?', { channel_id });
    await ok(post(scout, channel_id, '@sage your turn'));
    await ok(post(sage, channel_id, '@scout no, yours'));
    const { task_id } = await ok(
      (await signIn(commons, ada)).post<{ task_id: string }>('/api/tasks', {
        description: 'Paint the shed',
        agents: [asker.id],
      }),
    );
    await ok(asker.post(`/api/tasks/${task_id}/steps/1/ask`, { question: 'Which colour?' }));
    await propose(commons, scout, 'Sand before painting');

    await enter('waiting');
    const entry = (text: string) => item(region(page, 'Waiting for you'), text);
    await button(entry('drain the pond'), 'Approve').click();
    await shows(entry('drain the pond'), 'Approved by ada');
    expect(await ok(asker.get(`/api/approvals/${direct.approval_id}`))).toMatchObject({ status: 'approved' });
    await button(entry('fell the oak'), 'Refuse').click();
    await shows(entry('fell the oak'), 'Refused by ada');

    await button(entry('kept answering in Echo room'), 'Let them go on').click();
    await shows(entry('kept answering in Echo room'), 'The hold has ended.');
    await ok(post(scout, channel_id, 'Done.'));

    await entry('Paint the shed').getByLabel('Your answer').fill('Green.');
    await button(entry('Paint the shed'), 'Answer').click();
    await shows(entry('Paint the shed'), 'It needs no answer any more.');
    expect(await ok(asker.get(`/api/tasks/${task_id}`))).toMatchObject({
      notes: [{ kind: 'question' }, { sender_id: ada.id, content: 'Green.' }],
    });

    await button(entry('Sand before painting'), 'Resonate').click();
    await shows(entry('Sand before painting'), 'You resonate');
    await page.reload();
    await page
      .getByText(/Nothing is waiting|Resonate/)
      .first()
      .waitFor();
    expect(await page.getByRole('main').innerText()).not.toMatch(/pond|oak|Echo room|shed|Sand before/);
  });
}
