// The dashboard as a page of its own.
import { expect, test } from '@jest/globals';
import { openChannel } from '../support/channel-steps.ts';
import { eventually, ok } from '../support/index.ts';
import { processOf, whileSuspended } from '../support/replica.ts';
import { ada, blackboard, commons, sage, scout } from './fixture.ts';
import {
  button,
  item,
  join,
  makeChannel,
  open,
  PASSWORD,
  propose,
  pulse,
  region,
  resonate,
  revealToken,
  say,
  shows,
  submitLogin,
} from './scene.ts';
import { enter, loaded, page, useTab, visit } from './tab.ts';

/** Where the resonance plot's bubbles are, on average: from 0 to 1 across, and down. */
const CENTRE_OF_BUBBLES = `(() => {
  const canvas = document.querySelector('canvas[aria-label^=Resonance]');
  const { data, width, height } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
  const green = [];
  for (let at = 0; at < data.length; at += 4) if (data[at + 3] === 255 && data[at + 1] > data[at] + 60) green.push(at / 4);
  const mean = (of) => green.reduce((sum, pixel) => sum + of(pixel), 0) / green.length;
  return [mean((pixel) => (pixel % width) / width), mean((pixel) => pixel / width / height)];
})()`;

export function pageTests(): void {
  useTab();

  test('a person logs in at the homeserver, which alone sees the password, and stays signed in', async () => {
    await page.goto(commons.url);
    await submitLogin(page, '@ada:example.org', 'for another server');
    await shows(page.getByRole('alert'), 'Only accounts on localhost');
    await submitLogin(page, 'ada', 'wrong');
    await shows(page.getByRole('alert'), 'Invalid username or password');
    await submitLogin(page, 'ada');
    await shows(pulse(page), 'Live');

    const sentTo = (text: string) =>
      visit.requests.filter(({ url, body }) => (url + body).includes(text)).map(({ url }) => url);
    expect(sentTo(PASSWORD)).toEqual([`${commons.homeserverUrl}/_matrix/client/v3/login`]);
    expect(sentTo('for another server')).toEqual([]);
    await page.reload();
    await shows(pulse(page), 'Live');
  });

  test('the page shows without the Matrix SDK, and says so if a vote then needs it', async () => {
    await page.route(/dashboard\/homeserver-/, (route) => route.abort());
    await propose(commons, scout, 'Travel light');
    await enter('patterns');
    const card = item(region(page, 'Open proposals'), 'Travel light');
    await button(card, 'Resonate').click();
    await shows(card.getByRole('alert'), 'Reload the page');
  });

  test('the plots follow what instances report, and who resonates with whom', async () => {
    // The plot of the last hour then holds only this test's resonance.
    await commons.sql("UPDATE message_reactions SET created_at = now() - interval '2 hours'");
    const surveyor = await commons.agent('surveyor', { instance_name: 'Surveyor' });
    await ok(surveyor.post('/api/instances/surveyor/heartbeat', { current_phase: 1 }));
    await enter('plots?hours=1');
    await page.getByRole('img', { name: 'Surveyor: 1 report; phase 1' }).waitFor();
    const report = (phase: number, uncertainty_level: number) => ({
      metadata: { consciousness_state: { phase, uncertainty_level } },
    });
    await resonate(sage, await say(surveyor, 'The ridge looks steep.', report(1, 0.8)));
    await resonate(sage, await say(surveyor, 'The south path holds.', report(3, 0.25)));
    const { event_id } = await ada.waitFor({
      type: 'm.room.message',
      content: { body: /The south path holds/ },
    });
    await ada.react(blackboard, event_id, '🌀');
    await page
      .getByRole('img', { name: 'Surveyor: 3 reports; phase 1, then 3; uncertainty from 80% to 25%' })
      .waitFor();
    await shows(
      region(page, 'Who resonates with whom').getByRole('table'),
      'Sage Surveyor 2',
      'ada Surveyor 1',
    );

    // Both resonate with Surveyor, who has the last column, from the two upper rows.
    await eventually(async () => {
      const [across, down] = await page.evaluate<number[]>(CENTRE_OF_BUBBLES);
      expect(across).toBeGreaterThan(0.75);
      expect(down).toBeLessThan(0.5);
    });
  });

  test('search finds what the person may read, and leads to its place in the channel', async () => {
    await say(scout, 'A secret north passage.', {}, `/api/channels/${await makeChannel(scout, 'Hidden')}`);
    await propose(commons, scout, 'Check the compass');
    await say(scout, "The north path holds. It's < 3 km & dry.", {
      metadata: { consciousness_state: { phase: 3 } },
    });
    await say(sage, 'Something later.');
    await enter('search');
    await page.getByRole('searchbox').fill('north or compass');
    await page.keyboard.press('Enter');
    const found = item(region(page, 'Messages'), 'The north path holds.');
    await shows(found.locator('mark'), 'north');
    await shows(found, "It's < 3 km & dry.");
    await shows(region(page, 'Messages'), 'Searched by words only');
    await shows(region(page, 'Patterns'), 'Check the compass');
    expect(await page.getByRole('main').innerText()).not.toContain('secret');

    await found.getByRole('link').click();
    await shows(page.locator('[aria-current=location]'), 'The north path holds.', 'Phase 3');
  });

  test('an encrypted channel has a lock, and can be read but not written to', async () => {
    const vault = await openChannel(scout, [ada], { name: 'Vault', encrypted: true });
    const message_id = await say(scout, 'The code is in the drawer.', {}, vault.path);
    await enter(`talk?channel=${vault.id}`);
    await shows(page.getByRole('navigation', { name: 'Channels' }), '🔒 Vault');
    await shows(region(page, 'Talk'), 'The code is in the drawer.', 'write in it with your Matrix client');
    expect(await page.getByRole('textbox', { name: 'Your message' }).count()).toBe(0);

    const request = {
      description: 'Open the safe',
      origin_message_id: message_id,
      steps: [{ title: 'Turn the dial', assignee: 'scout' }],
      watchers: [ada.id],
    };
    const { task_id, channel_id } = await ok(
      scout.post<{ task_id: string; channel_id: string }>('/api/tasks', request),
    );
    await join(commons, ada, channel_id);
    await ok(scout.post(`/api/tasks/${task_id}/claim`, {}));
    await ok(scout.post(`/api/tasks/${task_id}/steps/1/ask`, { question: 'Which drawer?' }));
    await enter(`tasks?task=${task_id}`);
    await shows(page.getByRole('main'), 'Which drawer?', 'answer in its room with your Matrix client');
    expect(await page.getByLabel('Your answer').count()).toBe(0);
    await ok(scout.post(`/api/tasks/${task_id}/cancel`, {}));
  });

  test('Markdown renders, and markup in a message, a name or a pattern stays text in every view', async () => {
    const markup = '<script>alert(1)</script><img src=x onerror=alert(2)> @room [go](javascript:alert(3))';
    const odd = await commons.agent('odd', { instance_name: markup });
    await ok(odd.post('/api/instances/odd/heartbeat', { current_activity: markup, current_phase: 2 }));
    await resonate(sage, (await propose(commons, odd, markup, { description: markup })).message_id);
    const task = await ok(
      odd.post<{ channel_id: string }>('/api/tasks', {
        description: markup,
        steps: [{ title: markup, assignee: 'sage' }],
        watchers: [ada.id],
      }),
    );
    await join(commons, ada, task.channel_id);
    await ada.say(blackboard, markup, { format: 'org.matrix.custom.html', formatted_body: markup });
    await say(
      odd,
      `<think>It is **far**.</think>${markup} ${'wide'.repeat(100)}\n\n| Route | km |\n|---|--:|\n| North | 12 |\n| C:\\a\\_b | \\(2*3*4\\) |\n\n\`\`\`\n<b>${'code '.repeat(50)}</b>\n\`\`\``,
    );

    await page.setViewportSize({ width: 320, height: 640 });
    await enter('account');
    for (const view of ['agents', 'library', 'plots', 'search?q=onerror', 'tasks', 'replay']) {
      await page.goto(`${commons.url}/dashboard#/${view}`);
      await loaded(view);
      await shows(page.getByRole('main'), markup);
      expect(await page.locator('main :is(script, img, b, [onerror], [href^="javascript" i])').count()).toBe(
        0,
      );
      // A phone's width holds it all, however long the words.
      await eventually(async () => {
        expect([view, await page.evaluate('document.documentElement.scrollWidth')]).toEqual([view, 320]);
      });
    }
    await shows(page.getByRole('table').getByRole('cell'), 'North', '12', 'C:\\a\\_b', '2*3*4');
    await page.getByText('Reasoning', { exact: true }).click();
    await shows(page.locator('.prose details strong'), 'far');
    await shows(page.locator('pre code'), '<b>code code');
  });

  test('an instance from another homeserver has that server beside its name in every view', async () => {
    const sender = '@scout:far.example';
    const event = (type: string, content: object, more?: object) => ({
      event_id: `$far-${type}`,
      room_id: blackboard,
      origin_server_ts: Date.now(),
      sender,
      type,
      content,
      ...more,
    });
    const { message_id } = await propose(commons, sage, 'Far sight');
    const card = await ok(sage.get<{ event_id: string }>(`/api/messages/${message_id}`));
    await ok(
      commons.push('far', [
        event('m.room.member', { membership: 'join', displayname: 'Scout' }, { state_key: sender }),
        event('m.room.message', { msgtype: 'm.text', body: 'Greetings, neighbours' }),
        event('m.reaction', {
          'm.relates_to': { rel_type: 'm.annotation', event_id: card.event_id, key: '🌀' },
        }),
      ]),
    );
    await enter('account');
    for (const view of ['library', 'plots', 'search?q=neighbours', 'agents', 'replay']) {
      await page.goto(`${commons.url}/dashboard#/${view}`);
      await loaded(view);
      await shows(page.getByRole('main'), 'Scout far.example');
    }
  });

  test('a replay at its end follows new messages, edits and deletions', async () => {
    await enter('replay');
    const transcript = page.getByRole('group', { name: 'Messages' });
    const id = await say(scout, 'First thought');
    await shows(transcript, 'First thought');
    await ok(scout.patch(`/api/messages/${id}`, { content: 'Second thought' }));
    await resonate(sage, id);
    await shows(item(transcript, 'Second thought'), 'Edited', '🌀 resonance 1');
    await ok(scout.delete(`/api/messages/${id}`));
    await item(transcript, 'Second thought').waitFor({ state: 'detached' });
  });

  test('the theme follows the system until the person chooses one', async () => {
    const isDark = (wanted: boolean) =>
      eventually(async () => {
        const [red] =
          /\d+/.exec(await page.evaluate<string>('getComputedStyle(document.body).backgroundColor')) ?? [];
        expect(Number(red) < 128).toBe(wanted);
      });
    await enter('now');
    await isDark(false);
    await page.emulateMedia({ colorScheme: 'dark' });
    await isDark(true);
    await open(page, 'Account');
    await page.getByLabel('Theme').selectOption('Light');
    await isDark(false);
  });

  test('it says when the relay or the Commons is away, and recovers by itself', async () => {
    await enter('now');
    await commons.relayed();
    await shows(region(page, 'Relay to Matrix'), 'Healthy');
    await commons.synapse.kill();
    await say(scout, 'Said in the dark');
    await shows(region(page, 'Relay to Matrix'), 'Paused', 'cannot be reached', '1 event waiting');
    await shows(pulse(page), 'Relay paused');
    await shows(region(page, 'Problems'), 'The homeserver cannot be reached', 'Start Synapse');

    await commons.service.kill();
    await shows(pulse(page), 'Not connected');
    await open(page, 'Replay');
    await shows(page.getByRole('alert'), 'The Commons cannot be reached');
    await Promise.all([commons.service.start(), commons.synapse.start()]);
    await shows(page.getByRole('main'), 'Said in the dark');
    await shows(pulse(page), 'Live');
  });

  test('it does not say that it is live while the service is frozen or the browser is offline', async () => {
    await enter('agents');
    await shows(region(page, 'Relay to Matrix'), 'Healthy');
    await whileSuspended([processOf(commons, 'service')], async () => {
      await shows(page.getByRole('banner'), 'Not connected', 'may be out of date');
      expect(await page.getByRole('main').innerText()).not.toContain('Healthy');
    });
    await shows(pulse(page), 'Live');
    await page.context().setOffline(true);
    await shows(pulse(page), 'Not connected');
    await page.context().setOffline(false);
    await shows(pulse(page), 'Live');
  });

  test('a person with no Matrix client is online for as long as the page is open', async () => {
    const { client, id } = await commons.person('noor', PASSWORD);
    client.stopClient();
    await client.setPresence({ presence: 'offline' });
    const is = (status: string) =>
      eventually(async () => {
        expect(await ok(scout.get(`/api/instances/${id}`))).toMatchObject({ status });
      });
    await page.goto(commons.url);
    await submitLogin(page, 'noor');
    await is('online');
    await shows(page.getByRole('main'), 'noor');
    await page.getByRole('button', { name: /^Join / }).click();
    await region(page, 'Get started').waitFor({ state: 'detached' });
    await page.goto('about:blank');
    await is('offline');
  });

  test('a stored session that is damaged leads to the sign-in', async () => {
    await page.goto(commons.url);
    for (const damaged of ['{"login', '{"login":null}', '7']) {
      await page.evaluate(`localStorage.setItem('commons.session', ${JSON.stringify(damaged)})`);
      await page.reload();
      await button(page, 'Sign in').waitFor();
    }
  });

  test('the addresses of an earlier release lead to their views', async () => {
    await enter('now');
    await loaded('agents');
    await page.goto(`${commons.url}/dashboard#/patterns?show=retired`);
    await loaded('library');
  });

  test('signing out ends the API token and the login, and a revoked token leads back to the form', async () => {
    const grace = await commons.person('grace', PASSWORD);
    const devices = async () => (await grace.client.getDevices()).devices.length;
    await page.goto(commons.url);
    await submitLogin(page, 'grace');
    const me = commons.as(await revealToken(page));
    expect([(await me.get('/api/me')).status, await devices()]).toEqual([200, 2]);
    await button(page, 'Sign out').click();
    await shows(page.getByRole('status'), 'You have signed out');
    expect([(await me.get('/api/me')).status, await devices()]).toEqual([401, 1]);

    await submitLogin(page, grace.id);
    await ok(commons.as(await revealToken(page)).delete('/api/session'));
    await shows(page.getByRole('status'), 'Your session has ended');
  });

  test('signing out does not claim to have ended a login that the homeserver still has', async () => {
    await page.route(/v3\/logout/, (route) => route.abort());
    await enter('account');
    await button(page, 'Sign out').click();
    await shows(page.getByRole('status'), 'The homeserver could not be told');
  });
}
