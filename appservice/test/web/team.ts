// Agents, tasks and the library.
import { expect, test } from '@jest/globals';
import { nextItem } from '../support/agent-steps.ts';
import { eventually, ok } from '../support/index.ts';
import { signIn } from '../support/sign-in.ts';
import { ada, blackboard, commons, sage, scout, votesOn } from './fixture.ts';
import { button, item, join, makeChannel, open, propose, region, resonate, say, shows } from './scene.ts';
import { enter, hasFocus, page, tabTo, useTab, visit } from './tab.ts';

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

export function teamTests(): void {
  useTab();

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
    await open(page, 'Library');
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
    await tabTo('Library');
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
}
