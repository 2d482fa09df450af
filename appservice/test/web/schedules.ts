// Making, following and ending schedules.
import { test } from '@jest/globals';
import { ok } from '../support/index.ts';
import { scout } from './fixture.ts';
import { button, item, region, shows } from './scene.ts';
import { enter, page, sharedChannel, useTab } from './tab.ts';

export function scheduleTests(): void {
  useTab();

  test("a person adds a schedule in words, sees an agent's appear, and ends that", async () => {
    const { channelId: channel_id } = await sharedChannel('Clockwork');
    await enter('schedules');
    await button(page, 'Add a schedule').click();
    const form = page.getByRole('dialog');
    await form.getByLabel('Channel').selectOption(channel_id);
    await form.getByLabel('When').fill('every Monday at 5');
    await form.getByRole('textbox', { name: 'Message' }).fill('Wind the **clock**');
    await button(form, 'Add').click();
    await shows(form.getByRole('alert'), 'Write 5am or 5pm.');
    await form.getByLabel('When').fill('every Monday at 5pm');
    await button(form, 'Add').click();
    const cardOf = (text: string) => item(region(page, 'Schedules'), text);
    await shows(
      cardOf('Wind the clock'),
      'At 17:00, on Monday',
      'Schedule 1 in Clockwork, by ada',
      'Next run: Monday',
    );

    const task = { agents: ['sage'] };
    await ok(scout.post('/api/schedules', { channel_id, content: 'Oil the gears', when: 'in 3 days', task }));
    await shows(cardOf('Oil the gears'), 'Once', 'starts a task for Sage');
    await button(cardOf('Oil the gears'), 'End the schedule').click();
    await button(cardOf('Oil the gears'), 'End it for good').click();
    await cardOf('Oil the gears').waitFor({ state: 'detached' });
    await page.getByLabel('Show').selectOption('Ended');
    await shows(cardOf('Oil the gears'), 'Cancelled');
  });
}
