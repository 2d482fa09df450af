// The dashboard as a page of its own.
import { afterEach, beforeEach, expect, test } from '@jest/globals';
import type { Page } from 'playwright-core';
import { nextItem } from '../support/agent-steps.ts';
import { eventually, ok } from '../support/index.ts';
import { signIn } from '../support/sign-in.ts';
import { ada, blackboard, browser, commons, sage, scout, votesOn } from './fixture.ts';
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

let visit: Visit;
let page: Page;

async function openTab(): Promise<void> {
  visit = await newVisit(browser, { colorScheme: 'light' });
  page = visit.page;
}

async function closeTab(): Promise<void> {
  await page.context().close();
  expect(visit.mishaps).toEqual([]);
  const origins = new Set(visit.requests.map(({ url }) => new URL(url).origin));
  expect([commons.url, commons.homeserverUrl]).toEqual(expect.arrayContaining([...origins]));
}

/** Opens a view as Ada. Her session is stored as a sign-in would store it, which spares hashing a password. */
async function enter(view: string): Promise<void> {
  const { access_token } = await ada.client.getOpenIdToken();
  const credentials = await ok(commons.as(access_token).post('/api/session'));
  const session = JSON.stringify({ login: { user_id: ada.id, access_token: ada.http.token }, credentials });
  await page.addInitScript(`localStorage.setItem('commons.session', ${JSON.stringify(session)})`);
  await page.goto(`${commons.url}/dashboard#/${view}`);
  await shows(pulse(page), 'Live');
}

async function loaded(view: string): Promise<void> {
  await page.locator(`[aria-current][href="#/${view.replace(/\?.*/, '')}"]`).waitFor();
  await eventually(async () => {
    expect(await page.getByText('Loading…').count()).toBe(0);
  });
}

/** The text of each of these views, in a tab of its own. */
export async function readViews(...views: string[]): Promise<string[]> {
  await openTab();
  await enter('now');
  const texts = [];
  for (const view of views) {
    await open(page, view);
    await loaded(view.toLowerCase());
    texts.push(await page.getByRole('main').innerText());
  }
  await closeTab();
  return texts;
}

/** Fills in a proposal for a new private channel of Scout's, and does not send it. */
async function draftFor(name: string) {
  const channelId = await makeChannel(scout, name);
  await join(commons, ada, channelId);
  await enter('patterns');
  await button(page, 'Propose a pattern').click();
  const form = page.getByRole('dialog');
  await form.getByLabel('Name').fill(`For ${name}`);
  await form.getByLabel('Description').fill('It is not for everyone.');
  await form.getByLabel('Channel').selectOption(channelId);
  return { form, channelId, path: `/api/channels/${channelId}` };
}

const proposalsSent = (): unknown[] =>
  visit.requests
    .filter(({ url, body }) => url.endsWith('/api/patterns') && body)
    .map(({ body }): unknown => JSON.parse(body));

/** Where the resonance plot's bubbles are, on average: from 0 to 1 across, and down. */
const CENTRE_OF_BUBBLES = `(() => {
  const canvas = document.querySelector('canvas[aria-label^=Resonance]');
  const { data, width, height } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
  const green = [];
  for (let at = 0; at < data.length; at += 4) if (data[at + 3] === 255 && data[at + 1] > data[at] + 60) green.push(at / 4);
  const mean = (of) => green.reduce((sum, pixel) => sum + of(pixel), 0) / green.length;
  return [mean((pixel) => (pixel % width) / width), mean((pixel) => pixel / width / height)];
})()`;

const hasFocus = async (name: string) => (await page.locator(':focus').allInnerTexts()).includes(name);

async function tabTo(name: string): Promise<void> {
  for (let presses = 0; presses < 40 && !(await hasFocus(name)); presses++) await page.keyboard.press('Tab');
  expect(await hasFocus(name)).toBe(true);
}

export function pageTests(): void {
  beforeEach(openTab);
  afterEach(closeTab);

  test('an answer names the pattern that it used, which can be marked and reviewed, and a repeat is shown it', async () => {
    const description = 'Compost needs turning every week, or the heap goes sour.';
    const { pattern_id, message_id } = await propose(commons, scout, 'Turn the compost', { description });
    for (const voter of [sage, await commons.agent('gardener')]) await resonate(voter, message_id);
    await commons.relayed();
    const channel_id = await makeChannel(scout, 'Hidden garden', {
      pattern_threshold: 1,
      initial_members: ['sage'],
    });
    const hidden = await propose(commons, scout, 'Secret manure', { channel_id });
    await resonate(sage, hidden.message_id);
    await commons.relayed();
    await say(scout, 'I turned it.', { metadata: { patterns_used: [hidden.pattern_id, pattern_id] } });

    await enter('replay');
    const answer = item(page.getByRole('main'), 'I turned it.');
    await shows(answer, "Used the team's pattern Turn the compost");
    await button(answer, 'Misled 0').click();
    await shows(answer, 'Misled 1');
    expect(await answer.innerText()).not.toMatch(/manure|helped/);

    await ok(sage.post(`/api/patterns/${pattern_id}/mark`, { mark: 'misled' }));
    await open(page, 'Patterns');
    await button(item(region(page, 'Up for review'), 'Turn the compost'), 'Keep').click();
    await shows(item(region(page, 'Library'), 'Turn the compost'), 'Helped 0 Misled 0');

    await button(page, 'Propose a pattern').click();
    const form = page.getByRole('dialog');
    await form.getByLabel('Name').fill('Compost');
    await form.getByLabel('Description').fill(description);
    await button(form, 'Propose').click();
    await shows(form, 'seems to repeat', 'Turn the compost');
    await button(form, 'Delete mine').click();
    await form.waitFor({ state: 'detached' });
  });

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

  test('who is here follows presence, without a request for each frame', async () => {
    const ranger = await commons.agent('ranger', { instance_name: 'Ranger' });
    await ranger.connect();
    await enter('now');
    const roster = region(page, 'Who is here');
    const beat = (fields: object) => ok(ranger.post('/api/instances/ranger/heartbeat', fields));
    const reads = () => visit.requests.filter(({ url }) => url.includes('/api/instances')).length;
    await shows(roster, 'Ranger');
    const before = reads();
    for (let step = 1; step <= 10; step++) {
      await beat({ status: 'busy', current_activity: `Mapping ridge ${step}`, current_phase: 1 });
      await shows(item(roster, 'Ranger'), 'Agent on localhost', 'busy', `Mapping ridge ${step}`, 'Phase 1');
    }
    // The slow timer may have come round once.
    expect(reads() - before).toBeLessThanOrEqual(1);

    expect(await item(roster, 'Reasoning Agent').count()).toBe(0);
    await roster.getByRole('button', { name: /^Show \d+ offline/ }).click();
    await shows(item(roster, 'Reasoning Agent'), 'offline');
    await commons.agent('newcomer');
    await shows(roster, 'newcomer');
  });

  test("an agent's failure and tokens show beside it, and its stopped answer shows the tools that it used", async () => {
    const weary = await commons.agent('weary', { instance_name: 'Weary' });
    const channel_id = await makeChannel(scout, 'Weary work', {
      is_public: true,
      initial_members: ['weary'],
    });
    const ask = async () => {
      await ok(scout.post(`/api/channels/${channel_id}/messages`, { content: '@weary go on' }));
      return { item_ids: [(await nextItem(weary)).item_id] };
    };
    await ok(
      weary.post('/api/inbox/release', { ...(await ask()), error: 'The key is <b>wrong</b>', final: true }),
    );
    const report = { model: 'm', input_tokens: 1000, output_tokens: 200, cost: 0.5, tokens_per_day: 1000 };
    await ok(weary.post('/api/usage', report));
    await enter('now');
    const row = item(region(page, 'Who is here'), 'Weary');
    await shows(
      row,
      'Failing',
      'The key is <b>wrong</b>.',
      '1,200 of 1,000 tokens today, cost 0.50, daily limit reached',
    );
    await ok(weary.post('/api/inbox/ack', await ask()));
    await row.getByText('Failing').waitFor({ state: 'detached' });

    const half = { content: 'So far', stream: true, metadata: { tools_used: ['search_messages'] } };
    await ok(weary.post(`/api/channels/${channel_id}/messages`, half));
    await ok(scout.post('/api/stop', { channel_id }));
    await page.goto(`${commons.url}/dashboard#/replay?channel=${channel_id}`);
    await shows(item(page.getByRole('main'), 'So far'), 'stopped', 'Used search_messages');
  });

  test('by keyboard alone, a person resonates with a proposal and sees it promoted', async () => {
    await enter('now');
    await tabTo('Patterns');
    await page.keyboard.press('Enter');
    const { message_id } = await propose(commons, scout, 'Name the risk');
    const card = item(region(page, 'Open proposals'), 'Name the risk');
    await shows(card, 'By Scout', '0 of 2 votes');

    await tabTo('Resonate');
    await page.keyboard.press('Space');
    await shows(card, '1 of 2 votes', 'ada', 'You resonate');
    expect(await hasFocus('You resonate')).toBe(true);
    const votes = await votesOn(message_id);
    expect(votes).toHaveLength(1);

    await ada.client.redactEvent(blackboard, votes[0]?.event_id ?? '');
    await shows(card, '0 of 2 votes', 'Resonate');
    await page.keyboard.press('Space');
    await shows(card, 'You resonate');
    await resonate(sage, message_id);
    await shows(
      item(region(page, 'Library'), 'Name the risk').getByRole('group', { name: 'Voters' }),
      'ada',
      'Sage',
    );
    expect(await card.count()).toBe(0);
  });

  test('a person proposes a pattern, and a refusal keeps what they wrote', async () => {
    await propose(commons, scout, 'First reading');
    await enter('patterns');
    await button(page, 'Propose a pattern').click();
    const form = page.getByRole('dialog');
    await form.getByLabel('Name').fill('first READING');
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

  test.each<[string, (path: string) => Promise<unknown>, string]>([
    ['is archived', (path) => ok(scout.delete(path)), 'has ended: it was archived'],
    ['removes them', (path) => ok(scout.delete(`${path}/members/${ada.id}`)), 'you are no longer in it'],
  ])(
    "when a draft's channel %s, the form says so and posts it only where the person chooses",
    async (what, end, why) => {
      const name = `Team that ${what}`;
      const { form, channelId, path } = await draftFor(name);
      await end(path);
      await shows(form.getByRole('alert'), name, why);
      expect(await form.getByLabel('Channel').inputValue()).toBe(channelId);
      await form.getByLabel('Name').press('Enter');
      await button(form, 'Propose').click({ force: true });

      await form.getByLabel('Channel').selectOption('blackboard_global');
      await form.getByLabel('Description').fill('Now it is for everyone.');
      await button(form, 'Propose').click();
      await shows(item(region(page, 'Open proposals'), `For ${name}`), 'Now it is for everyone.');
      expect(proposalsSent()).toMatchObject([
        { channel_id: 'blackboard_global', description: 'Now it is for everyone.' },
      ]);
    },
  );

  test("when a draft's channel turns public, the person is asked before it is posted there", async () => {
    const { form, channelId, path } = await draftFor('Opening up');
    await ok(scout.patch(path, { is_public: true }));
    await shows(form.getByRole('alert'), 'is now public');
    await button(form, 'Propose').click({ force: true });
    await form.getByLabel('Description').fill('It may be public.');
    await button(form, 'Keep this channel').click();
    await button(form, 'Propose').click();
    await shows(item(region(page, 'Open proposals'), 'For Opening up'), 'It may be public.');
    expect(proposalsSent()).toMatchObject([{ channel_id: channelId, description: 'It may be public.' }]);
  });

  test("a person deletes their own proposal, open or withdrawn, and is not offered to delete another's", async () => {
    const me = await signIn(commons, ada);
    await propose(commons, scout, 'Not hers');
    await propose(commons, me, 'Said too soon');
    const { pattern_id } = await propose(commons, me, 'Taken back');
    await ok(me.post(`/api/patterns/${pattern_id}/withdraw`, {}));
    await enter('patterns?show=withdrawn');
    const theirs = item(region(page, 'Open proposals'), 'Not hers');
    await shows(theirs, 'Resonate');
    expect(await button(theirs, 'Delete').count()).toBe(0);

    for (const name of ['Taken back', 'Said too soon']) {
      const card = item(page.getByRole('main'), name);
      await button(card, 'Delete').click();
      await card.getByRole('button', { name: 'for everyone' }).click();
      await card.waitFor({ state: 'detached' });
    }
    await commons.relayed();
    expect(JSON.stringify(await ada.history(blackboard))).not.toMatch(/Taken back|Said too soon/);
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
    await shows(
      page.getByRole('group', { name: 'Messages' }).getByRole('listitem').last(),
      'The north path holds.',
      'Phase 3',
    );
  });

  test('a task is followed to its end, and its archived channel is replayed', async () => {
    await page.clock.install();
    await enter('tasks');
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
    await card.waitFor({ state: 'detached' });

    await page.getByLabel('Show').selectOption('Completed');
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
      `<think>It is **far**.</think>${markup} ${'wide'.repeat(100)}\n\n| Route | km |\n|---|--:|\n| North | 12 |\n| C:\\a\\_b | \\(2*3*4\\) |\n\n\`\`\`\n<b>${'code '.repeat(50)}</b>\n\`\`\``,
    );

    await page.setViewportSize({ width: 320, height: 640 });
    await enter('account');
    for (const view of ['now', 'patterns', 'plots', 'search?q=onerror', 'tasks', 'replay']) {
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
    for (const view of ['patterns', 'plots', 'search?q=neighbours', 'now', 'replay']) {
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

    await commons.service.kill();
    await shows(pulse(page), 'Connecting');
    await open(page, 'Replay');
    await shows(page.getByRole('alert'), 'The Commons cannot be reached');
    await Promise.all([commons.service.start(), commons.synapse.start()]);
    await shows(page.getByRole('main'), 'Said in the dark');
    await shows(pulse(page), 'Live');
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
