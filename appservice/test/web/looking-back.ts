// Search and the replay, and keeping one's place in them.
import { expect, test } from '@jest/globals';
import type { Locator } from 'playwright-core';
import { eventually, ok } from '../support/index.ts';
import { commons, sage, scout } from './fixture.ts';
import { button, item, region, say, shows } from './scene.ts';
import { enter, page, sharedChannel, transcript, useTab, visit } from './tab.ts';

/** A channel with the messages "Entry 1." to "Entry 300.", two to each second. Synapse would take long over them. */
async function longChannel(name: string) {
  const channel = await sharedChannel(name);
  await commons.sql(
    `INSERT INTO channel_messages (message_id, channel_id, sender_id, sender_type, content, search, nonce, seq, delivery, created_at)
     SELECT md5($1 || n)::uuid, $1, 'scout', 'agent', 'Entry ' || n || '.', '', n, 0, 'delivered',
       '2025-01-01Z'::timestamptz + n / 2 * interval '1 second'
     FROM generate_series(1, 300) n ORDER BY n`,
    [channel.channelId],
  );
  const idOf = async (n: number) =>
    (await commons.sql<{ id: string }>('SELECT md5($1)::uuid AS id', [`${channel.channelId}${n}`]))[0]?.id ??
    '';
  return { ...channel, idOf };
}

const entry = (n: number): Locator => item(transcript(), `Entry ${n}.`);
const topOf = async (row: Locator): Promise<number> => Math.round((await row.boundingBox())?.y ?? NaN);

const isInView = (row: Locator) =>
  eventually(async () => {
    const [top, box] = [await topOf(row), await transcript().boundingBox()];
    expect(top).toBeGreaterThanOrEqual(box?.y ?? NaN);
    expect(top).toBeLessThan((box?.y ?? NaN) + (box?.height ?? NaN) - 20);
  });

export function lookingBackTests(): void {
  useTab();

  test('search shows the text as written, asks again for the same words, and follows Back', async () => {
    await say(scout, 'We don\'t call it "closed" & **quokka** depth < 3');
    await enter('search?q=quokka');
    const found = item(region(page, 'Messages'), 'quokka');
    await shows(found, 'We don\'t call it "closed" & quokka depth < 3');
    await shows(found.locator('strong mark'), 'quokka');

    const searches = () => visit.requests.filter(({ url }) => url.includes('search/messages')).length;
    const before = searches();
    await page.getByRole('searchbox').press('Enter');
    await eventually(() => {
      expect(searches()).toBeGreaterThan(before);
    });
    await page.getByRole('searchbox').fill('wombat');
    await page.keyboard.press('Enter');
    await shows(region(page, 'Messages'), 'No message matches');
    await page.goBack();
    await shows(found, 'quokka');
    expect(await page.getByRole('searchbox').inputValue()).toBe('quokka');
  });

  test('a message in a long channel is marked and in view, and nothing moves it', async () => {
    const { idOf, path } = await longChannel('Long log');
    await enter(`talk?message=${await idOf(150)}`);
    const marked = page.locator('[aria-current=location]');
    await shows(marked, 'Entry 150.');
    await isInView(marked);

    const top = await topOf(marked);
    await ok(scout.delete(`/api/messages/${await idOf(120)}`));
    await entry(120).waitFor({ state: 'detached' });
    await say(sage, 'Entry 301.', {}, path);
    // A real click would scroll to the button.
    for (const [name, reaches] of [
      ['Load earlier', 60],
      ['Load earlier', 10],
      ['Load earlier', 1],
      ['Load later', 240],
      ['Load later', 290],
      ['Load later', 301],
    ] as const) {
      await button(page, name).dispatchEvent('click');
      await entry(reaches).waitFor();
    }
    expect(await topOf(marked)).toBe(top);
    const numbers = [...(await transcript().innerText()).matchAll(/Entry (\d+)/g)].map(([, n]) => Number(n));
    expect(numbers).toEqual(Array.from({ length: 301 }, (_, at) => at + 1).filter((n) => n !== 120));

    await page.reload();
    await isInView(marked);
    await page.evaluate(
      "[...document.querySelectorAll('[data-id]')].find((row) => row.innerText.includes('Entry 180.')).scrollIntoView({ block: 'center' })",
    );
    await page.waitForURL(/at=/);
    await page.reload();
    await isInView(entry(180));
    await button(page, 'Show the latest').click();
    await isInView(entry(301));
  });

  test('a replay opens at a released address, and keeps its place while messages come and go', async () => {
    const { channelId, idOf } = await longChannel('Long replay');
    await enter(`replay?channel=${channelId}&at=2025-01-01T00:01:40.000Z`);
    const last = transcript().getByRole('listitem').last();
    await shows(last, 'Entry 201.');
    await ok(scout.delete(`/api/messages/${await idOf(201)}`));
    await shows(last, 'Entry 200.');
    await button(page, 'Load earlier').dispatchEvent('click');
    await entry(110).waitFor();
    await shows(last, 'Entry 200.');
    await isInView(last);

    await button(page, 'Play').click();
    await entry(202).waitFor();
    await button(page, 'Pause').click();
    await page.getByRole('link', { name: 'Go to the start' }).click();
    await shows(region(page, 'Replay'), 'This is the start', '0 of');
    await button(page, 'Play').click();
    await entry(1).waitFor();
  });

  test('a list keeps its order under the pointer', async () => {
    await say(scout, 'A numbat, among other animals that were seen on the long walk of that day.');
    await enter('search?q=numbat');
    const rows = region(page, 'Messages').getByRole('listitem');
    await rows.first().hover();
    await say(sage, 'Numbat numbat');
    await shows(rows.nth(1), 'Numbat numbat');
    await page.mouse.move(0, 0);
    await shows(rows.first(), 'Numbat numbat');
  });
}
