// The library: voting, proposing, revising and closing patterns.
import { expect, test } from '@jest/globals';
import { eventOf } from '../support/channel-steps.ts';
import { eventually, ok } from '../support/index.ts';
import { signIn } from '../support/sign-in.ts';
import { ada, blackboard, commons, sage, scout, votesOn } from './fixture.ts';
import { button, item, join, makeChannel, open, propose, region, resonate, say, shows } from './scene.ts';
import { enter, hasFocus, page, tabTo, useTab, visit } from './tab.ts';

/** Fills in a proposal for a new private channel of Scout's, and does not send it. */
async function draftFor(name: string) {
  const channelId = await makeChannel(scout, name);
  await join(commons, ada, channelId);
  await enter('library');
  await button(page, 'Propose a pattern').click();
  const form = page.getByRole('dialog');
  await form.getByRole('textbox', { name: 'Name' }).fill(`For ${name}`);
  await form.getByLabel('Description').fill('It is not for everyone.');
  await form.getByLabel('Channel').selectOption(channelId);
  return { form, channelId, path: `/api/channels/${channelId}` };
}

const proposalsSent = (): unknown[] =>
  visit.requests
    .filter(({ url, body }) => url.endsWith('/api/patterns') && body)
    .map(({ body }): unknown => JSON.parse(body));

export function libraryTests(): void {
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
    const used = { metadata: { patterns_used: [hidden.pattern_id, pattern_id] } };
    await eventOf(scout, await say(scout, 'I turned it.', used));

    await enter('replay');
    const answer = item(page.getByRole('main'), 'I turned it.');
    await shows(answer, "Used the team's pattern Turn the compost");
    await button(answer, 'Misled 0').click();
    await shows(answer, 'Misled 1');
    expect(await answer.innerText()).not.toMatch(/manure|helped/);

    await eventually(async () => {
      expect(await ok(sage.get(`/api/patterns/${pattern_id}/uses`))).toMatchObject({
        messages: [{ reactions: [{ reaction_type: '👎 #2 misled', reacted_by: [ada.id] }] }],
      });
    });
    await ok(sage.post(`/api/patterns/${pattern_id}/mark`, { mark: 'misled' }));
    await open(page, 'Library');
    await button(item(region(page, 'Up for review'), 'Turn the compost'), 'Keep').click();
    await shows(item(region(page, 'Library'), 'Turn the compost'), 'Helped 0 Misled 0');

    await button(page, 'Propose a pattern').click();
    const form = page.getByRole('dialog');
    await form.getByRole('textbox', { name: 'Name' }).fill('Compost');
    await form.getByLabel('Description').fill(description);
    await button(form, 'Propose').click();
    await shows(form, 'seems to repeat', 'Turn the compost');
    await button(form, 'Delete mine').click();
    await form.waitFor({ state: 'detached' });
  });

  test('by keyboard alone, a person votes, takes the vote back, and decides a proposal that then stays in place', async () => {
    const next = await propose(commons, scout, 'Next in line');
    const { message_id } = await propose(commons, scout, 'Name the risk');
    await enter('library');
    const card = item(region(page, 'Open proposals'), 'Name the risk');
    await shows(card, 'By Scout', '0 of 2 votes');

    await tabTo('Resonate');
    await page.keyboard.press('Space');
    await shows(card, '1 of 2 votes', 'Voted for by ada', 'You resonate');
    expect(await hasFocus('You resonate')).toBe(true);
    expect(await votesOn(message_id)).toHaveLength(1);
    await tabTo('Take it back');
    await page.keyboard.press('Space');
    await shows(card, '0 of 2 votes', 'Resonate');
    await commons.relayed();
    expect(await votesOn(message_id)).toEqual([]);

    await resonate(sage, message_id);
    await shows(card, '1 of 2 votes');
    await tabTo('Resonate');
    const place = await button(card, 'Resonate').boundingBox();
    await page.keyboard.press('Space');
    await shows(region(page, 'Library').getByRole('listitem').first(), 'Name the risk', 'Sage and ada');
    await button(card, 'Promoted').waitFor();
    expect(await hasFocus('Promoted')).toBe(true);
    expect(await button(card, 'Promoted').boundingBox()).toEqual(place);
    await page.keyboard.press('Space');
    await commons.relayed();
    expect(await votesOn(next.message_id)).toEqual([]);
  });

  test('a draft outlasts Escape, a reload and refusals, and is saved once though its answer is lost', async () => {
    await propose(commons, scout, 'First reading');
    await enter('library');
    const form = page.getByRole('dialog');
    await button(page, 'Propose a pattern').click();
    await form.getByRole('textbox', { name: 'Name' }).fill('first READING');
    await form.getByLabel('Description').fill('Read it **twice**.');
    await page.keyboard.press('Escape');
    await page.reload();
    await button(page, 'Propose a pattern').click();
    await form.getByText('Preview').click();
    await shows(form.locator('strong'), 'twice');

    await form.getByText('Optional details').click();
    await form.getByLabel('Examples').fill('An example\n'.repeat(21));
    await button(form, 'Propose').click();
    await shows(form.getByRole('alert'), 'at most 20 examples, and this one has 21');
    await form.getByLabel('Examples').fill('');
    await button(form, 'Propose').click();
    await shows(form, 'This channel already has the pattern "First reading". Choose', 'Find that pattern');

    await page.route('**/api/patterns', (route) => route.fetch().then(() => route.abort()), { times: 1 });
    await form.getByRole('textbox', { name: 'Name' }).fill('Second look at it');
    await button(form, 'Propose').click();
    await form.waitFor({ state: 'detached' });
    const cards = region(page, 'Open proposals')
      .getByRole('listitem')
      .filter({ hasText: 'Second look at it' });
    await shows(cards, 'By ada', 'Read it twice.', 'Your proposal');
    expect([proposalsSent().length, await cards.count()]).toEqual([3, 1]);
  });

  test('a pattern is found, shows its evidence and where it misled, and is revised and retired', async () => {
    const evidence = await say(scout, 'The kiln cracked when it cooled fast.');
    const { pattern_id, message_id } = await propose(commons, scout, 'Cool the kiln', {
      description: 'Let it cool for one night.',
      evidence_ids: [evidence],
    });
    const potter = await commons.agent('potter', { instance_name: 'Potter' });
    for (const voter of [sage, potter]) await resonate(voter, message_id);
    await commons.relayed();
    const used = { metadata: { patterns_used: [pattern_id] } };
    const answer = await say(scout, 'I opened it at dawn.', used);
    await eventOf(scout, answer);
    await say(scout, 'A private firing.', used, `/api/channels/${await makeChannel(scout, 'Kiln shed')}`);

    await enter('library');
    await page.getByRole('searchbox').fill('kiln');
    await page.keyboard.press('Enter');
    await region(page, 'Matching patterns').getByRole('link', { name: 'Cool the kiln' }).click();
    await shows(region(page, 'Evidence'), 'The kiln cracked');
    const use = item(region(page, 'Where it was used'), 'I opened it at dawn.');
    await button(use, 'Misled 0').click();
    await shows(use, 'Misled here ada');
    expect(await page.getByRole('main').innerText()).not.toContain('private firing');

    await button(page, 'Revise').click();
    const form = page.getByRole('dialog');
    await form.getByLabel('Description').fill('Let it cool for two days.');
    await button(form, 'Propose').click();
    const card = page.getByRole('main').getByRole('listitem').first();
    await shows(card, 'Proposal', 'If it is promoted, it retires Cool the kiln.');
    await shows(card.locator('del'), 'one night');
    await shows(card.locator('ins'), 'two days');
    await shows(region(page, 'Evidence'), 'The kiln cracked');
    await button(card, 'Withdraw').click();
    await button(form, 'Withdraw').click();
    await shows(card, 'Withdrawn by ada');

    await item(region(page, 'Revisions'), 'By Scout').getByRole('link').click();
    await button(page, 'Retire').click();
    await form.getByLabel('Reason').fill('We sold the kiln.');
    await button(form, 'Retire').click();
    await shows(card, 'Retired by ada', 'We sold the kiln.');
  });

  test("a tally names a voter who was removed, says that it needs a person's vote, and lapses with its channel", async () => {
    const leaver = await commons.agent('leaver_7', { instance_name: 'Early Leaver' });
    const channel_id = await makeChannel(scout, 'People decide', {
      pattern_threshold: 1,
      pattern_human_votes: 1,
      initial_members: ['sage', leaver.id],
    });
    await join(commons, ada, channel_id);
    const { message_id } = await propose(commons, scout, 'Ask a person', { channel_id });
    for (const voter of [sage, leaver]) await resonate(voter, message_id);
    await commons.relayed();
    await ok(commons.admin.delete(`/api/agents/${leaver.id}`));
    await enter('library');
    const card = item(region(page, 'Open proposals'), 'Ask a person');
    await shows(card, '2 votes It still needs 1 from a person.', 'Voted for by Sage and Early Leaver.');
    await ok(scout.delete(`/api/channels/${channel_id}`));
    await shows(card, 'Withdrawn', 'Its channel was archived.');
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
      await form.getByRole('textbox', { name: 'Name' }).press('Enter');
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
}
