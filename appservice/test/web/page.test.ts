// One person's visit to the dashboard as a page. The tests follow each other in one tab.
import { afterEach, beforeAll, expect, test } from '@jest/globals';
import type { Page } from 'playwright-core';
import { launchBrowser } from '../support/browser.ts';
import { type Agent, type Commons, eventually, ok, type Person, startCommons } from '../support/index.ts';
import {
  button,
  item,
  join,
  makeChannel,
  newVisit,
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
  type Visit,
} from './scene.ts';

let commons: Commons;
let ada: Person;
let scout: Agent;
let sage: Agent;
let blackboard: string;
let visit: Visit;
let page: Page;

beforeAll(async () => {
  commons = await startCommons({
    config: { patterns: { threshold: 2 }, federation: { allowed_servers: ['far.example'] } },
  });
  [visit, ada, scout, sage] = await Promise.all([
    launchBrowser().then((browser) => newVisit(browser, { colorScheme: 'light' })),
    commons.person('ada', PASSWORD),
    commons.agent('scout', { instance_name: 'Scout' }),
    commons.agent('sage', { instance_name: 'Sage' }),
  ]);
  page = visit.page;
  blackboard = await join(commons, ada, 'blackboard_global');
});

afterEach(() => {
  expect(visit.mishaps.splice(0)).toEqual([]);
  const origins = new Set(visit.requests.map(({ url }) => new URL(url).origin));
  expect(origins).toEqual(new Set([commons.url, commons.homeserverUrl]));
});

const hasFocus = async (name: string) => (await page.locator(':focus').allInnerTexts()).includes(name);

async function tabTo(name: string): Promise<void> {
  for (let presses = 0; presses < 40 && !(await hasFocus(name)); presses++) await page.keyboard.press('Tab');
  expect(await hasFocus(name)).toBe(true);
}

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

test('empty views say what would fill them', async () => {
  await open(page, 'Patterns');
  await shows(page.getByRole('main'), 'No proposal is open', 'The library is empty');
  await open(page, 'Plots');
  await shows(page.getByRole('main'), 'Nothing was reported', 'Nobody resonated');
  await open(page, 'Tasks');
  await shows(page.getByRole('main'), 'You have no running task');
});

test('who is here follows presence, without a request for each frame', async () => {
  await open(page, 'Now');
  const roster = region(page, 'Who is here');
  const beat = (fields: object) => ok(scout.post('/api/instances/scout/heartbeat', fields));
  const reads = () => visit.requests.filter(({ url }) => url.includes('/api/instances')).length;
  await scout.connect();
  const before = reads();
  for (let step = 1; step <= 10; step++) {
    await beat({ status: 'busy', current_activity: `Mapping ridge ${step}`, current_phase: 1 });
    await shows(item(roster, 'Scout'), 'Agent on localhost', 'busy', `Mapping ridge ${step}`, 'Phase 1');
  }
  // The slow timer may have come round once.
  expect(reads() - before).toBeLessThanOrEqual(1);

  expect(await item(roster, 'Reasoning Agent').count()).toBe(0);
  await roster.getByRole('button', { name: /^Show \d+ offline/ }).click();
  await shows(item(roster, 'Reasoning Agent'), 'offline');
  await commons.agent('newcomer');
  await shows(roster, 'newcomer');
});

test('by keyboard alone, a person resonates with a proposal and sees it promoted', async () => {
  await tabTo('Patterns');
  await page.keyboard.press('Enter');
  const { message_id } = await propose(commons, scout, 'Name the doubt');
  const card = item(region(page, 'Open proposals'), 'Name the doubt');
  await shows(card, 'By Scout', '0 of 2 votes');

  await tabTo('Resonate');
  await page.keyboard.press('Space');
  await shows(card, '1 of 2 votes', 'ada', 'You resonate');
  expect(await hasFocus('You resonate')).toBe(true);
  const votes = await ada.history(blackboard, { type: 'm.reaction', sender: ada.id });
  expect(votes).toHaveLength(1);

  await ada.client.redactEvent(blackboard, votes[0]?.event_id ?? '');
  await shows(card, '0 of 2 votes', 'Resonate');
  await page.keyboard.press('Space');
  await shows(card, 'You resonate');
  await resonate(sage, message_id);
  await shows(
    item(region(page, 'Library'), 'Name the doubt').getByRole('group', { name: 'Voters' }),
    'ada',
    'Sage',
  );
  expect(await card.count()).toBe(0);
});

test('a person proposes a pattern, and a refusal keeps what they wrote', async () => {
  await button(page, 'Propose a pattern').click();
  const form = page.getByRole('dialog');
  await form.getByLabel('Name').fill('name the DOUBT');
  await form.getByLabel('Description').fill('Read it twice.');
  await button(form, 'Propose').click();
  await shows(form.getByRole('alert'), 'already');
  await form.getByLabel('Name').fill('Second reading');
  await button(form, 'Propose').click();

  await shows(
    item(region(page, 'Open proposals'), 'Second reading'),
    'By ada',
    'Read it twice.',
    'Your proposal',
  );
  await form.waitFor({ state: 'detached' });
  await ada.waitFor({ type: 'm.room.message', content: { body: /Second reading/ } });
});

/** Where the resonance plot's bubbles are, on average: from 0 to 1 across, and down. */
const CENTRE_OF_BUBBLES = `(() => {
  const canvas = document.querySelector('canvas[aria-label^=Resonance]');
  const { data, width, height } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
  const green = [];
  for (let at = 0; at < data.length; at += 4) if (data[at + 3] === 255 && data[at + 1] > data[at] + 60) green.push(at / 4);
  const mean = (of) => green.reduce((sum, pixel) => sum + of(pixel), 0) / green.length;
  return [mean((pixel) => (pixel % width) / width), mean((pixel) => pixel / width / height)];
})()`;

test('the plots follow what instances report, and who resonates with whom', async () => {
  await open(page, 'Plots');
  await page.getByRole('img', { name: 'Scout: 1 report; phase 1' }).waitFor();
  const report = (phase: number, uncertainty_level: number) => ({
    metadata: { consciousness_state: { phase, uncertainty_level } },
  });
  await say(scout, 'The ridge looks steep.', report(1, 0.8));
  await resonate(sage, await say(scout, 'The north path holds.', report(3, 0.25)));
  await page
    .getByRole('img', { name: 'Scout: 3 reports; phase 1, then 3; uncertainty from 80% to 25%' })
    .waitFor();
  await shows(region(page, 'Who resonates with whom').getByRole('table'), 'Sage Scout 2', 'ada Scout 1');

  // Both resonate with Scout, who has the last column, from the two upper rows.
  await eventually(async () => {
    const [across, down] = await page.evaluate<number[]>(CENTRE_OF_BUBBLES);
    expect(across).toBeGreaterThan(0.75);
    expect(down).toBeLessThan(0.5);
  });
});

test('search finds what the person may read, and leads to its place in the channel', async () => {
  await say(scout, 'A secret north passage.', {}, `/api/channels/${await makeChannel(scout, 'Hidden')}`);
  await say(sage, 'Something later.');
  await open(page, 'Search');
  await page.getByRole('searchbox').fill('north or doubt');
  await page.keyboard.press('Enter');
  const found = item(region(page, 'Messages'), 'The north path holds.');
  await shows(found.locator('mark'), 'north');
  await shows(region(page, 'Patterns'), 'Name the doubt');
  expect(await page.getByRole('main').innerText()).not.toContain('secret');

  await found.getByRole('link').click();
  await shows(
    page.getByRole('group', { name: 'Messages' }).getByRole('listitem').last(),
    'The north path holds.',
    'Phase 3',
  );
});

test('a task is followed to its end, and its archived channel is replayed', async () => {
  await open(page, 'Tasks');
  const task = { description: 'Cross the ridge', steps: [{ title: 'Survey', assignee: 'scout' }] };
  const { task_id, channel_id } = await ok(
    sage.post<{ task_id: string; channel_id: string }>('/api/tasks', task),
  );
  await join(commons, ada, channel_id);
  const card = item(region(page, 'Tasks'), 'Cross the ridge');
  await shows(card, 'Started by Sage', '0 of 1 step', 'Scout · open');
  await ok(scout.post(`/api/tasks/${task_id}/claim`, {}));
  await shows(card, 'Scout · in progress');
  await ok(scout.post(`/api/tasks/${task_id}/steps/1/complete`, { result: 'It is passable.' }));
  await shows(region(page, 'Tasks'), 'You have no running task');

  await page.getByLabel('Show').selectOption('Completed');
  await card.getByRole('link', { name: 'Replay its channel' }).click();
  await shows(page.getByLabel('Channel').locator('option:checked'), '(archived)');
  const transcript = page.getByRole('group', { name: 'Messages' });
  await shows(transcript, 'Cross the ridge', 'It is passable.');
  await page.getByRole('slider').press('Home');
  await shows(region(page, 'Replay'), '1 of');
  expect(await transcript.innerText()).not.toContain('It is passable.');
  await button(page, 'Play').click();
  await shows(transcript, 'It is passable.');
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
    }),
  );
  await join(commons, ada, task.channel_id);
  await ada.say(blackboard, markup, { format: 'org.matrix.custom.html', formatted_body: markup });
  await say(
    odd,
    `${markup} ${'wide'.repeat(100)}\n\n| Route | km |\n|---|--:|\n| North | 12 |\n\n\`\`\`\n<b>${'code '.repeat(50)}</b>\n\`\`\``,
  );

  await page.setViewportSize({ width: 320, height: 640 });
  for (const view of ['now', 'patterns', 'plots', 'search?q=onerror', 'tasks', 'replay']) {
    await page.goto(`${commons.url}/dashboard#/${view}`);
    await eventually(async () => {
      expect(await page.locator('[aria-current]').getAttribute('href')).toBe(`#/${view.replace(/\?.*/, '')}`);
      expect(await page.getByText('Loading…').count()).toBe(0);
    });
    await shows(page.getByRole('main'), markup);
    expect(await page.locator('main :is(script, img, b, [onerror], [href^="javascript" i])').count()).toBe(0);
    // A phone's width holds it all, however long the words.
    await eventually(async () => {
      expect([view, await page.evaluate('document.documentElement.scrollWidth')]).toEqual([view, 320]);
    });
  }
  await shows(page.getByRole('table').getByRole('cell'), 'North', '12');
  await shows(page.locator('pre code'), '<b>code code');
  await page.setViewportSize({ width: 1280, height: 720 });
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
  for (const view of ['patterns', 'plots', 'search?q=neighbours', 'now', 'replay']) {
    await page.goto(`${commons.url}/dashboard#/${view}`);
    await page.locator(`[aria-current][href="#/${view.replace(/\?.*/, '')}"]`).waitFor();
    await shows(page.getByRole('main'), 'Scout far.example');
  }
});

test('a replay at its end follows new messages, edits and deletions', async () => {
  const transcript = page.getByRole('group', { name: 'Messages' });
  const id = await say(scout, 'First thought');
  await shows(transcript, 'First thought');
  await ok(scout.patch(`/api/messages/${id}`, { content: 'Second thought' }));
  await resonate(sage, id);
  await shows(item(transcript, 'Second thought'), 'edited', '🌀 resonance 1');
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
  await isDark(false);
  await page.emulateMedia({ colorScheme: 'dark' });
  await isDark(true);
  await open(page, 'Account');
  await page.getByLabel('Theme').selectOption('Light');
  await isDark(false);
});

test('it says when the relay or the Commons is away, and recovers by itself', async () => {
  await open(page, 'Now');
  await commons.relayed();
  await shows(region(page, 'Relay to Matrix'), 'Healthy');
  await commons.synapse.kill();
  await say(scout, 'Said in the dark');
  await shows(region(page, 'Relay to Matrix'), 'Paused', 'cannot be reached', '1 event waiting');
  await shows(pulse(page), 'Relay paused');

  await commons.service.kill();
  await shows(pulse(page), 'Connecting');
  await open(page, 'Replay');
  await shows(page.getByRole('alert'), 'The Commons cannot be reached');
  await Promise.all([commons.service.start(), commons.synapse.start()]);
  await shows(page.getByRole('main'), 'Said in the dark');
  await shows(pulse(page), 'Live');
});

test('signing out ends the API token and the login, and a revoked token leads back to the form', async () => {
  const devices = async () => (await ada.client.getDevices()).devices.length;
  const me = commons.as(await revealToken(page));
  expect([(await me.get('/api/me')).status, await devices()]).toEqual([200, 2]);
  await button(page, 'Sign out').click();
  await shows(page.getByRole('status'), 'You have signed out');
  expect([(await me.get('/api/me')).status, await devices()]).toEqual([401, 1]);

  await submitLogin(page, ada.id);
  await ok(commons.as(await revealToken(page)).delete('/api/session'));
  await shows(page.getByRole('status'), 'Your session has ended');
});
