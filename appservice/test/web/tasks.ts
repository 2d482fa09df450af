// Starting, following and steering tasks.
import { expect, test } from '@jest/globals';
import { eventually, ok } from '../support/index.ts';
import { commons, sage, scout } from './fixture.ts';
import { button, item, region, shows } from './scene.ts';
import { enter, page, useTab } from './tab.ts';

export function taskTests(): void {
  useTab();

  test('a person starts a task, retries and reassigns its failed step, and cancels it', async () => {
    await enter('tasks');
    await button(page, 'Start a task').click();
    const form = page.getByRole('dialog');
    await form.getByLabel('Brief').fill('Count the otters');
    await form.getByLabel('Who does it').selectOption('Agents that I choose');
    await button(form, 'Start').click();
    await shows(form.getByRole('alert'), 'Choose at least one agent.');
    const choose = async (name: string) => {
      await form.getByRole('searchbox').fill(name);
      await form.getByRole('button', { name: new RegExp(`^${name}( \\(offline\\))?$`) }).click();
    };
    await choose('Scout');
    await button(form, 'Start').click();
    await page.waitForURL(/task=/);
    const path = `/api/tasks/${String(/task=([\w-]+)/.exec(page.url())?.[1])}`;
    await page.getByRole('link', { name: 'All tasks' }).click();

    const card = item(region(page, 'Tasks'), 'Count the otters');
    const fail = (reason: string) => ok(scout.post(`${path}/steps/1/fail`, { reason }));
    await ok(scout.post(`${path}/claim`, {}));
    await ok(scout.post(`${path}/steps/1/progress`, { content: 'Three so far.' }));
    await fail('The river froze.');
    await shows(card, 'Failed', 'Three so far.', 'Why it failed The river froze.');
    await button(card, 'Retry').click();
    await shows(card, 'Running', 'Scout · not yet taken');
    await fail('It is still frozen.');
    await shows(card, 'It is still frozen.');
    await button(card, 'Reassign').click();
    await choose('Sage');
    await button(form, 'Reassign').click();
    await shows(card, 'Running', 'Sage · not yet taken');

    await button(card, 'Cancel the task').click();
    await form.getByLabel('Reason').fill('They have left.');
    await button(form, 'Cancel the task').click();
    await shows(card, 'Cancelled', 'ada has cancelled the task: They have left.');
    expect(await card.getByRole('button').count()).toBe(0);
  });

  test('a task that ends stays with its result, also among the running ones, and its channel is replayed', async () => {
    await page.clock.install();
    const task = { description: 'Cross the ridge', steps: [{ title: 'Survey', assignee: 'scout' }] };
    const { task_id, channel_id } = await ok(
      sage.post<{ task_id: string; channel_id: string }>('/api/tasks', task),
    );
    await enter(`talk?channel=${channel_id}`);
    await button(page, 'Join Task: Cross the ridge').click();
    await shows(page.getByRole('group', { name: 'Messages' }), 'Cross the ridge');
    await page.goto(`${commons.url}/dashboard#/tasks?show=running`);
    const card = item(region(page, 'Tasks'), 'Cross the ridge');
    await shows(card, 'Started by Sage', '0 of 1 step', 'Scout · not yet taken');
    await ok(scout.post(`/api/tasks/${task_id}/claim`, {}));
    await shows(card, 'Scout · in progress');
    await ok(scout.post(`/api/tasks/${task_id}/steps/1/complete`, { result: 'It is passable.' }));
    await shows(card, 'Completed', '1 of 1 step', 'Result It is passable.');

    await card.getByRole('link', { name: 'Replay its channel' }).click();
    await shows(page.getByLabel('Channel').locator('option:checked'), '(archived)');
    const transcript = page.getByRole('group', { name: 'Messages' });
    await shows(transcript, 'Cross the ridge', 'It is passable.');
    await page.getByRole('slider').press('Home');
    await shows(region(page, 'Replay'), '1 of');
    expect(await transcript.innerText()).not.toContain('It is passable.');
    await button(page, 'Play').click();
    await eventually(async () => {
      await page.clock.fastForward(1000);
      expect(await transcript.innerText()).toContain('It is passable.');
    });
  });
}
