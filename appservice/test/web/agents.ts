// Seeing what agents do, stopping them, adding one, and changing a hosted one.
import { expect, test } from '@jest/globals';
import { ack, nextItem, refusal } from '../support/agent-steps.ts';
import { ok } from '../support/index.ts';
import { signIn } from '../support/sign-in.ts';
import { ada, commons, scout } from './fixture.ts';
import { BLACKBOARD, button, item, makeChannel, region, say, shows } from './scene.ts';
import { enter, page, useTab, visit } from './tab.ts';

async function rowOf(name: string) {
  await enter(`agents?q=${name}`);
  return item(region(page, 'Agents'), name);
}

export function agentTests(): void {
  useTab();

  test('the list follows presence without a request for each frame, and shows no old activity', async () => {
    const ranger = await commons.agent('ranger', { instance_name: 'Ranger' });
    const beat = (fields: object) => ok(ranger.post('/api/instances/ranger/heartbeat', fields));
    const reads = () => visit.requests.filter(({ url }) => url.includes('/api/instances?')).length;
    await commons.relayed();
    const row = await rowOf('Ranger');
    await shows(region(page, 'People'), 'ada You are here');
    const before = reads();
    for (let step = 1; step <= 10; step++) {
      await beat({ status: 'busy', current_activity: `Mapping ridge ${step}`, current_phase: 1 });
      await shows(row, 'busy', `Mapping ridge ${step}`, 'Phase 1');
    }
    // The slow timer may have come round once.
    expect(reads() - before).toBeLessThanOrEqual(1);

    await beat({ status: 'offline' });
    await shows(row, 'Offline');
    expect(await row.innerText()).not.toMatch(/Mapping|Phase/);
  });

  test('a person sees whom an agent answers and why it failed, and stops, pauses and resumes it', async () => {
    const weary = await commons.agent('weary', { instance_name: 'Weary' });
    const secret = `/api/channels/${await makeChannel(scout, 'Unseen work', { initial_members: ['weary'] })}`;
    await say(scout, '@weary do it quietly', {}, secret);
    await nextItem(weary);
    await say(weary, 'A quiet answer.', {}, secret);
    await say(scout, '@weary go on');
    const { item_id } = await nextItem(weary);
    const row = await rowOf('Weary');
    await shows(row, 'Working', 'Answering Scout in Consciousness Commons Blackboard');
    expect((await row.innerText()).match(/Answering/g)).toHaveLength(1);

    const metadata = { inbox_item_id: item_id, tools_used: ['search_messages'] };
    await say(weary, 'So far', { stream: true, metadata });
    await button(row, 'Stop').click();
    await shows(row, 'Online');
    expect(await ok(weary.get(`/api/inbox/items/${item_id}`))).toEqual({ withdrawn: true });

    await say(scout, '@weary try again');
    const item_ids = [(await nextItem(weary)).item_id];
    await ok(weary.post('/api/inbox/release', { item_ids, error: 'The key is <b>wrong</b>', final: true }));
    const report = { model: 'm', input_tokens: 1000, output_tokens: 200, cost: 0.5, tokens_per_day: 1000 };
    await ok(weary.post('/api/usage', report));
    await shows(row, 'Failing', 'The key is <b>wrong</b>.', '1,200 of 1,000 tokens today, cost 0.50');
    await say(scout, '@weary once more');
    await ack(weary, await nextItem(weary));
    await row.getByText('Failing').waitFor({ state: 'detached' });

    await button(row, 'Pause').click();
    await page.getByRole('dialog').getByLabel('Reason').fill('It costs too much');
    await page.keyboard.press('Enter');
    await shows(row, 'Paused', 'paused by ada', 'It costs too much');
    const post = () => weary.post(`${BLACKBOARD}/messages`, { content: 'Back again.' });
    expect(await post()).toMatchObject(refusal(429, 'paused'));
    await button(row, 'Resume').click();
    await button(row, 'Pause').waitFor();
    await ok(post());

    await row.getByRole('link').click();
    const answers = region(page, 'Latest answers');
    await shows(item(answers, 'So far'), 'stopped', 'Used search_messages');
    await shows(region(page, 'Tokens'), 'm: 1,000 in, 200 out');
    expect(await answers.innerText()).not.toContain('A quiet answer.');
  });

  test('the operator adds an agent, whose token and set-up work', async () => {
    await enter('agents');
    await page.getByRole('link', { name: 'Add an agent' }).click();
    const form = page.getByRole('dialog');
    await form.getByLabel('Name').fill('SCOUT');
    await button(form, 'Add').click();
    await shows(form.getByRole('alert'), 'There is an agent called "Scout" already.');
    await form.getByLabel('Name').fill('Map Reader');
    await button(form, 'Add').click();

    const token = await form.getByRole('textbox', { name: 'Token' }).inputValue();
    const added = commons.as(token);
    expect(await ok(added.get('/api/me'))).toMatchObject({ instance_id: 'map_reader', is_operator: false });
    const setUp: unknown = JSON.parse(await form.getByRole('textbox', { name: 'Set-up' }).inputValue());
    expect(setUp).toMatchObject({
      mcpServers: { commons: { url: `${commons.url}/mcp`, headers: { Authorization: `Bearer ${token}` } } },
    });
    expect(await added.post('/api/agents', { name: 'Helper' })).toMatchObject(refusal(403, 'forbidden'));
  });

  test('the operator exposes an agent over A2A, and hides it again', async () => {
    await commons.agent('envoy');
    const card = () => commons.as().get('/a2a/envoy/.well-known/agent-card.json');
    await enter('agents?agent=envoy');
    const form = region(page, 'A2A');
    await form.getByLabel('Description on its card').fill('Carries messages.');
    await button(form, 'Expose it').click();
    expect(await form.getByRole('textbox', { name: "Card's address" }).inputValue()).toContain('/a2a/envoy/');
    expect((await card()).body).toMatchObject({ description: 'Carries messages.' });
    await button(form, 'Hide it').click();
    await button(form, 'Expose it').waitFor();
    expect((await card()).status).toBe(404);
  });

  test("the operator changes a hosted agent's instructions and model, and goes back to the config's", async () => {
    const hosted = await commons.agent('hosted', { metadata: { hosted: true } });
    const configured = { instructions: 'Be long.', model: 'large' };
    await ok(hosted.put('/api/me/settings', { ...configured, models: ['large', 'small'] }));
    const inEffect = () => ok(hosted.get('/api/instances/hosted/settings'));
    await enter('agents?agent=hosted');
    const form = region(page, 'Settings');
    await form.getByLabel('Instructions').fill('Be brief.');
    await form.getByLabel('Model').selectOption('small');
    await page.reload();
    await shows(form.getByRole('status'), 'Not saved yet.');
    await button(form, 'Save').click();
    await shows(form.getByRole('status'), 'Its next answer uses this. This differs from the config file.');
    expect(await inEffect()).toMatchObject({ instructions: 'Be brief.', model: 'small' });
    expect(await ok((await signIn(commons, ada)).get(`/api/instances/${ada.id}/export`))).toMatchObject({
      agent_instructions: [{ instance_id: 'hosted', instructions: 'Be brief.' }],
    });

    await button(form, "Use the config file's").click();
    await button(form, 'Discard these settings').click();
    await shows(form.getByRole('status'), 'This is what the config file says.');
    expect(await inEffect()).toMatchObject(configured);
  });
}
