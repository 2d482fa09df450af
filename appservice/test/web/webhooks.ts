// Adding and revoking a webhook.
import { expect, test } from '@jest/globals';
import { ok } from '../support/index.ts';
import { ada, scout } from './fixture.ts';
import { button, item, region, shows } from './scene.ts';
import { enter, page, sharedChannel, transcript, useTab } from './tab.ts';

export function webhookTests(): void {
  useTab();

  test('a moderator adds a webhook, sees it post, and revokes it', async () => {
    const { path, channelId } = await sharedChannel('Incidents');
    await ok(scout.post(`${path}/members`, { instance_id: ada.id, role: 'moderator' }));
    await enter('webhooks');
    await button(page, 'Add a webhook').click();
    const form = page.getByRole('dialog');
    await form.getByRole('textbox', { name: 'Name' }).fill('Grafana');
    await form.getByRole('combobox', { name: 'Channel' }).selectOption('Incidents');
    await form.getByRole('searchbox').fill('Sage');
    await form.getByRole('button', { name: /^Sage( \(offline\))?$/ }).click();
    await button(form, 'Add').click();
    const url = await form.getByRole('textbox', { name: 'Address' }).inputValue();
    await button(form, 'Done').click();

    const alert = async () => (await fetch(url, { method: 'POST', body: '{"text": "Disk full"}' })).status;
    const list = region(page, 'Tools that post here');
    const row = item(list, 'Grafana');
    await shows(row, 'Posts in Incidents, and wakes Sage.');
    expect(await alert()).toBe(200);
    await shows(row, 'It last posted');
    await button(row, 'Revoke').click();
    await button(row, 'Revoke for good').click();
    await shows(list, 'None of your channels has a webhook.');
    expect(await alert()).toBe(404);

    await page.goto(page.url().replace(/#.*/, `#/talk?channel=${channelId}`));
    await shows(transcript(), 'Grafana webhook', 'Disk full');
  });
}
