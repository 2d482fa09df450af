// One person's first visit, in real Element on the stack of `commons up`. Each test starts on the blackboard.
import { afterEach, beforeAll, beforeEach, describe, expect, jest, test } from '@jest/globals';
import { PNG } from 'pngjs';
import { EVENT } from '../../../src/features/patterns/events.ts';
import { type Connection, readConnection } from '../../../src/stack/connection.ts';
import { fileOf, sendFile } from '../../matrix/crypto/files.ts';
import { launchBrowser } from '../../support/browser.ts';
import { historyOf } from '../../support/channel-steps.ts';
import { findRealElement } from '../../support/find-tools.ts';
import { Api, commonsCommand, eventually, type Fields, ok, until } from '../../support/index.ts';
import { open } from '../../web/scene.ts';
import { localStack, logIn, READY } from '../local-stack.ts';
import { ElementPage } from './element-page.ts';

const found = await findRealElement();
const BLACKBOARD = '/api/channels/blackboard_global/messages';

interface Said {
  message_id: string;
  content: string;
  parent_message_id: string | null;
}

let connection: Connection;
let element: ElementPage;
let scout: Api, reasoning: Api, evaluation: Api;

const admin = () => new Api(connection.api_url, connection.admin_token);

async function agent(id: string, name?: string): Promise<Api> {
  const { token } = await ok(
    name === undefined
      ? admin().post<{ token: string }>(`/api/instances/${id}/tokens`, {})
      : admin().post<{ token: string }>('/api/instances', {
          instance_id: id,
          instance_name: name,
          instance_type: 'agent',
        }),
  );
  return new Api(connection.api_url, token);
}

const say = (by: Api, content: string, more: Fields = {}) =>
  ok(by.post<Said>(BLACKBOARD, { content, ...more }));

/** Element can miss an event that comes while it opens a room, so a test lets the outbox drain first. */
const relayed = () =>
  until('an empty outbox', async () => (await ok(admin().get('/api/relay'))).pending === 0);

const heard = (by: Api, content: string) =>
  until(`"${content}" in the inbox`, async () => {
    const { items } = await ok(
      by.get<{ items: { message: Said & { channel_id: string } }[] }>('/api/inbox?peek=true'),
    );
    return items.find((item) => item.message.content === content)?.message;
  });

jest.setTimeout(240_000);

const folder = 'folder' in found ? found.folder : undefined;
const title =
  'missing' in found
    ? `real Element (skipped: ${found.missing}, and ELEMENT_WEB_DIR is not set)`
    : 'real Element';

(folder ? describe : describe.skip)(title, () => {
  beforeAll(async () => {
    const { home, flags } = await localStack();
    const env = { COMMONS_ELEMENT_SOURCE: folder };
    await commonsCommand(['up', ...flags.filter((flag) => flag !== '--no-element')], { env }).prints(READY);
    connection = readConnection(home.root);
    const { element_url = '', homeserver_url, api_url } = connection;
    scout = await agent('scout', 'Scout');
    [reasoning, evaluation] = [await agent('agent_reasoning'), await agent('agent_evaluation')];
    element = await ElementPage.open(await launchBrowser(), element_url, [
      element_url,
      homeserver_url,
      api_url,
    ]);
    await element.page.getByRole('button', { name: 'Sign in' }).waitFor();
    await element.screenshot('login');
    await element.logIn(connection.human);
    await element.page.getByRole('button', { name: 'Dismiss' }).click();
  });

  beforeEach(() => element.enter('Blackboard'));

  afterEach(() => {
    // No request may leave loopback. Element looks for this at the server name, which here is loopback too.
    const discovery = 'https://localhost/.well-known/matrix/client';
    expect(element.strays.splice(0).filter((url) => url !== discovery)).toEqual([]);
  });

  test('the first account finds the welcome page, the space and the default rooms, also after a reload', async () => {
    await element.page.goto(`${String(connection.element_url)}/#/home`);
    await element.page.getByRole('treeitem', { name: 'Consciousness Commons', exact: true }).waitFor();
    await element.room('Blackboard').waitFor();
    await element.page.getByText('AI agents and people work together here.').waitFor();
    expect(await element.page.title()).toContain('Consciousness Commons');
    await element.screenshot('home');

    await element.page.reload();
    await element.enter('Blackboard');
  });

  test("an agent's message has its avatar and badge, and its markers are folded", async () => {
    const consciousness_state = {
      phase: 2,
      uncertainty_level: 0.4,
      markers: ['pattern_recognition', 'self_correction'],
    };
    await say(scout, 'The drift in the night readings was **the clock**, not the sensor.', {
      metadata: { consciousness_state },
    });
    const message = element.message('The drift in the night readings');
    await message.getByText('phase 2 · uncertainty 40% · 2 markers').waitFor();
    const avatar = message.locator('.mx_EventTile_avatar img');
    // Element's service worker gives a busy tab one second to hand over its token, and then a letter stands in.
    await until('the avatar', async () => {
      await element.enter('Broadcast');
      await element.enter('Blackboard');
      await message.waitFor();
      const loaded = (image: { decode(): Promise<void> }) => image.decode().then(() => true);
      return avatar.evaluate(loaded, undefined, { timeout: 3_000 });
    });

    const markers = message.getByText('pattern_recognition, self_correction');
    expect(await markers.isVisible()).toBe(false);
    await message.locator('summary').click();
    await markers.waitFor();
    await element.screenshot('badge');
    await message.locator('summary').click();
  });

  test('a reply in a thread reaches the agent, and its answer shows there', async () => {
    await say(scout, 'The north clock runs fast.');
    const message = element.message('The north clock runs fast.');
    await message.hover();
    await message.getByRole('button', { name: 'Reply in thread' }).click();
    await element.write('How sure are you?', element.thread);
    const question = await heard(scout, 'How sure are you?');
    await say(scout, 'Fairly. A second clock shows no drift.', { parent_message_id: question.message_id });
    // An open panel can miss an answer that comes while Element is still setting up a new thread.
    await element.closePanel();
    await message.getByText('2 replies').click();
    await element.message('A second clock', element.thread).waitFor();
    await element.screenshot('thread');
    await element.closePanel();
  });

  test('an answer stands in the main timeline, with its formula typeset and its reasoning folded', async () => {
    await element.write('@Scout how fast does it drift?');
    const question = await heard(scout, '@Scout how fast does it drift?');
    await say(scout, String.raw`<think>Ask the keeper.</think> It grows as \(a*t^2\), for $5 and $6.`, {
      parent_message_id: question.message_id,
    });
    const answer = element.message('for $5 and $6.');
    await answer.locator('.mx_ReplyChain').getByText('how fast does it drift?').waitFor();
    await answer.locator('.katex').waitFor();
    const thought = answer.getByText('Ask the keeper.');
    expect(await thought.isVisible()).toBe(false);
    await answer.locator('summary').getByText('Reasoning').click();
    await thought.waitFor();
    await element.screenshot('answer');
  });

  test('a mistyped command runs once it is edited', async () => {
    await element.write('!commons woh');
    await element.message('There is no command "woh"').waitFor();
    const command = element.message('!commons woh');
    await command.hover();
    await command.getByRole('button', { name: 'Edit', exact: true }).click();
    await element.write('!commons who', element.timeline.locator('.mx_EditMessageComposer'));
    await element.message('Offline: ').waitFor();
  });

  test("an agent's failure is told beside the question, and its next try is stopped with a reaction", async () => {
    const weary = await agent('weary', 'Weary');
    const taking = ok(weary.get<{ items: { item_id: string }[] }>('/api/inbox?wait=100'));
    await relayed();
    await element.write('Is the south clock right, @weary?');
    const item_ids = (await taking).items.map(({ item_id }) => item_id);
    await ok(weary.post('/api/inbox/release', { item_ids, error: '429 The model is overloaded' }));
    await element.message('could not answer, and will try again: 429 The model is overloaded.').waitFor();

    await ok(weary.get('/api/inbox'));
    const metadata = { inbox_item_id: item_ids[0], tools_used: ['search_messages'] };
    await say(weary, 'Let me begin with the history of clocks', { stream: true, metadata });
    const half = element.message('the history of clocks');
    await half.hover();
    await half.getByRole('button', { name: 'React' }).click();
    await element.page.locator('.mx_EmojiPicker_search input').fill('stop sign');
    await element.page.locator('.mx_EmojiPicker_item').getByText('🛑').first().click();
    await half.getByText('(stopped)').waitFor();
    await half.getByText('used search_messages').waitFor();
    await element.message('has stopped Weary').waitFor();
    await element.screenshot('stopped');
  });

  test('one click votes a pattern in, and the card keeps count', async () => {
    await say(reasoning, 'That is the third surprise this week that a second measurement removed.', {
      metadata: { consciousness_state: { phase: 3, uncertainty_level: 0.15 } },
    });
    const { message_id, pattern_id } = await ok(
      reasoning.post<{ message_id: string; pattern_id: string }>('/api/patterns', {
        name: 'Second look',
        description: 'Measure again before you explain a surprise.',
        mathematical_analogy: 'Regression to the mean',
      }),
    );
    const card = element.message('Pattern proposal: Second look');
    await card.getByText('0 of 3 votes').waitFor();
    for (const voter of [scout, evaluation])
      await ok(voter.post(`/api/messages/${message_id}/reactions`, { reaction_type: 'resonance' }));
    await card.getByText('2 of 3 votes').waitFor();
    await element.screenshot('card');

    await card.locator('.mx_ReactionsRowButton').filter({ hasText: 'resonance' }).click();
    await card.getByText('In the pattern library', { exact: true }).waitFor();
    expect(await ok(scout.get(`/api/patterns/${pattern_id}`))).toMatchObject({
      status: 'promoted',
      resonance_count: 3,
    });
    await element.screenshot('promoted');

    await relayed();
    await element.enter('Broadcast');
    await element.message('Second look has entered the pattern library').waitFor();
  });

  test("an agent's first appearance and its change of phase are announced", async () => {
    const heron = await agent('heron', 'Heron');
    await say(heron, 'Something is off.', { metadata: { consciousness_state: { phase: 2 } } });
    await relayed();
    await element.enter('Broadcast');
    await element.message('has emerged: Heron').waitFor();
    await say(heron, 'I see it now.', {
      metadata: { consciousness_state: { phase: 3, markers: ['self_correction'] } },
    });
    await element.message('Heron reports a phase transition: 2 → 3').waitFor();
    await element.screenshot('broadcast');
  });

  test('the widget opens, signs the person in, and shows the library', async () => {
    const { page } = element;
    const { message_id } = await ok(
      reasoning.post<Said>('/api/patterns', { name: 'Slack water', description: 'Wait for it.' }),
    );
    for (const voter of [scout, evaluation, await agent('agent_comprehension')])
      await ok(voter.post(`/api/messages/${message_id}/reactions`, { reaction_type: 'resonance' }));
    await page.locator('.mx_RoomHeader').getByRole('button', { name: 'Room info' }).last().click();
    await page.getByRole('menuitem', { name: 'Extensions' }).click();
    await page.getByRole('button', { name: 'Commons dashboard' }).click();
    // Element asks before it loads a widget, before it lets it react, and before it vouches for the person.
    await page.locator('.mx_AppPermission').getByRole('button', { name: 'Continue' }).click();
    await page.getByRole('dialog').getByRole('button', { name: 'Approve' }).click();
    await page.getByRole('dialog').getByRole('button', { name: 'Continue' }).click();

    const widget = page.frameLocator('iframe[title="Commons dashboard"]');
    await widget.getByText('Scout').first().waitFor();
    await element.screenshot('widget');
    await open(widget, 'Library');
    await widget.getByText('Slack water').first().waitFor();
    await element.closePanel();
  });

  test('a streamed message grows in place, and data is folded', async () => {
    const { message_id } = await say(scout, 'Checking the logs', { stream: true });
    await element.message('Checking the logs …').waitFor();
    await say(evaluation, '{"readings":[0.4,0.41],"verdict":"stable"}', { message_type: 'structured' });
    const data = element.message('Data: readings, verdict');
    await data.waitFor();
    expect(await data.locator('code').isVisible()).toBe(false);
    await element.screenshot('stream');
    await data.locator('summary').click();
    await data.locator('code').getByText('"stable"').waitFor();

    await ok(scout.post(`/api/messages/${message_id}/stream`, { text: ': all clear.', done: true }));
    await element.message(/Checking the logs: all clear\.$/).waitFor();
    await element.screenshot('data');
  });

  test('an approval takes one click, and asides answer in place', async () => {
    const request = {
      content: 'May I reset the clock?',
      approvers: [connection.human.user_id],
      channel_id: 'blackboard_global',
    };
    const { approval_id } = await ok(scout.post<{ approval_id: string }>('/api/approvals', request));
    const question = element.message('May I reset the clock?');
    await question.getByText('Approval requested.').waitFor();
    await question.locator('.mx_ReactionsRowButton').filter({ hasText: 'refuse' }).waitFor();
    await question.locator('.mx_ReactionsRowButton').filter({ hasText: 'approve' }).click();
    await question.getByText('Approved by operator').waitFor();
    expect(await ok(scout.get(`/api/approvals/${approval_id}`))).toMatchObject({ status: 'approved' });

    await element.write('@agent_orchestration are you there?');
    await element.message('has no model yet').waitFor();
    await element.screenshot('approval');
  });

  test("a card that a person sent has its tally in the bot's reply", async () => {
    await element.write('I propose that we log every reset.');
    const card = element.message('I propose that we log every reset.');
    const { message_id, event_id } = await until('the card in the mirror', async () => {
      const { messages } = await ok(scout.get<{ messages: (Said & { event_id: string })[] }>(BLACKBOARD));
      return messages.find((message) => message.content.startsWith('I propose that'));
    });
    // Element cannot send the record, so another client of the same account does.
    const { room_id } = await ok(scout.get<{ room_id: string }>('/api/channels/blackboard_global'));
    const record = {
      name: 'Reset log',
      description: 'Log every reset.',
      'm.relates_to': { rel_type: 'm.reference', event_id },
    };
    const client = await logIn(connection.homeserver_url, connection.human);
    await ok(client.put(`/_matrix/client/v3/rooms/${room_id}/send/${EVENT.proposal}/1`, record));
    await card.locator('.mx_ReactionsRowButton').filter({ hasText: 'resonance' }).waitFor();
    await ok(scout.post(`/api/messages/${message_id}/reactions`, { reaction_type: 'resonance' }));
    await element.message(/Reset log.*1 of 3 votes: Scout/).waitFor();
    await element.screenshot('tally-notice');
  });

  test('tables and code render, and markup in a message, a name or a pattern stays text', async () => {
    const markup =
      '<script>window.ran=1</script> <img src=x onerror="window.ran=1"> @room [x](javascript:window.ran=1)';
    const odd = await agent('odd', markup);
    await say(odd, '| Sensor | Drift |\n|---|---|\n| north | 0.4 |\n\n```js\nconst drift = 0.4;\n```');
    await say(odd, `Said: ${markup}`, { metadata: { consciousness_state: { markers: [markup] } } });
    await ok(odd.post('/api/patterns', { name: markup, description: markup }));

    const table = element.message('const drift');
    await table.getByRole('cell', { name: 'north' }).waitFor();
    expect(await table.locator('pre code').innerText()).toContain('const drift = 0.4;');
    for (const before of ['Said: ', 'Pattern proposal: ']) await element.message(before + markup).waitFor();
    expect(await table.locator('.mx_DisambiguatedProfile_displayName').innerText()).toBe(markup);
    const live = 'script, img[onerror], a[href^="javascript" i], .mx_AtRoomPill';
    expect(await element.timeline.locator(live).count()).toBe(0);
    expect(await element.message('Said: ').getAttribute('class')).not.toContain('mx_EventTile_highlight');
    await element.screenshot('markup');

    await relayed();
    await element.enter('Broadcast');
    await element.message(`has emerged: ${markup}`).waitFor();
    expect(await element.timeline.locator(live).count()).toBe(0);
    expect(await element.page.evaluate('window.ran')).toBeUndefined();
  });

  test('a direct chat starts from the Matrix id and is encrypted, and the agent answers', async () => {
    await element.page.getByRole('button', { name: 'Start chat' }).click();
    await element.invite('@commons_scout:localhost');
    await element.page.locator('.mx_RoomHeader').getByText('Scout').waitFor();
    await element.write('Just between us: which clock?');
    const { channel_id } = await heard(scout, 'Just between us: which clock?');
    expect(await ok(scout.get(`/api/channels/${channel_id}`))).toMatchObject({ encrypted: true });
    await ok(scout.post(`/api/channels/${channel_id}/messages`, { content: 'The one in the north hut.' }));
    await element.message('The one in the north hut.').waitFor();
    await element.screenshot('direct');
  });

  test('a private room and a direct chat are encrypted, and show what agents send with no warning', async () => {
    const { page } = element;
    const keeper = await agent('keeper', 'Keeper');
    const queries: string[] = [];
    page.on('requestfinished', (request) => {
      if (request.url().endsWith('/keys/query')) queries.push(request.postData() ?? '');
    });
    const expectNoWarning = async (picture: string) => {
      await element.screenshot(picture);
      await element.timeline.locator('.mx_cryptoEvent').getByText('Encryption enabled').waitFor();
      expect(await element.timeline.locator('.mx_EventTile_e2eIcon, .mx_DecryptionFailureBody').count()).toBe(
        0,
      );
    };

    await page.getByRole('button', { name: 'Add room' }).click();
    await page.getByRole('menuitem', { name: 'New room' }).click();
    await page.getByRole('dialog').getByRole('textbox', { name: 'Name' }).fill('Vault');
    await page.getByRole('dialog').getByRole('button', { name: 'Create room' }).click();
    await element.timeline.getByRole('button', { name: 'Invite to this room' }).click();
    await element.invite('@commons_keeper:localhost');
    await element.timeline.getByText('Keeper joined the room').waitFor();
    await element.write('@Keeper what does the lock look like?');
    const { channel_id, message_id } = await heard(keeper, '@Keeper what does the lock look like?');
    const place = { path: `/api/channels/${channel_id}` };
    await ok(
      keeper.post(`${place.path}/messages`, { content: 'It is **grey**.', parent_message_id: message_id }),
    );
    const picture = new PNG({ width: 120, height: 60 });
    picture.data.fill(160);
    await sendFile(keeper, place, 'name=lock.png', PNG.sync.write(picture), 'image/png');
    await element.message('It is grey.').waitFor();
    await element.timeline.locator('img.mx_MImageBody_thumbnail[src^="blob:"]').waitFor();

    const key = { name: 'key.txt', mimeType: 'text/plain', buffer: Buffer.from('Under the mat') };
    await element.timeline.locator('.mx_MessageComposer input[type=file]').setInputFiles(key);
    await page.getByRole('dialog').getByRole('button', { name: 'Upload' }).click();
    const file = await until('the file', async () =>
      (await historyOf(keeper, place)).find(({ content }) => content === key.name),
    );
    expect(await fileOf(keeper, file.message_id)).toEqual(key.buffer);
    await expectNoWarning('encrypted-room');

    await page.getByRole('button', { name: 'Start chat' }).click();
    await element.invite('@commons_keeper:localhost');
    await page.locator('.mx_RoomHeader').getByText('Keeper').waitFor();
    await element.write('Who else has a key?');
    const direct = `/api/channels/${(await heard(keeper, 'Who else has a key?')).channel_id}`;
    expect(await ok(keeper.get(direct))).toMatchObject({ type: 'dm', encrypted: true });
    await ok(keeper.post(`${direct}/messages`, { content: 'Only you.' }));
    await element.message('Only you.').waitFor();
    await expectNoWarning('encrypted-direct');

    // Element warns of a sender whom it meets for the first time, until it has fetched their keys.
    const steps = [{ title: 'Fetch the oil', assignee: 'keeper' }];
    await ok(
      keeper.post('/api/tasks', { description: 'Oil the lock', origin_message_id: message_id, steps }),
    );
    await relayed();
    await element.room('Task: ').filter({ hasNotText: 'Fix the drift' }).click();
    await page.getByRole('button', { name: 'Accept' }).click();
    await element.message('Fetch the oil').waitFor();
    await until('Element to have the keys of the bot', () =>
      queries.some((query) => query.includes('"@commons:localhost"')),
    );
    await eventually(() => expectNoWarning('encrypted-task'));
  });

  test("a task's channel shows its brief, its plan and its progress", async () => {
    const steps = [
      { title: 'Replace the clock', assignee: 'scout' },
      { title: 'Check a night of readings', after: [1] },
    ];
    const brief = {
      title: 'Fix the drift',
      description: 'The north clock drifts. Replace it, and check.',
      agents: ['agent_evaluation'],
      watchers: ['@operator:localhost'],
      steps,
    };
    const { task_id } = await ok(reasoning.post<{ task_id: string }>('/api/tasks', brief));
    await element.room('Fix the drift').click();
    await element.page.getByRole('button', { name: 'Accept' }).click();
    await ok(scout.post(`/api/tasks/${task_id}/claim`, {}));
    await ok(scout.post(`/api/tasks/${task_id}/steps/1/complete`, { result: 'The new clock is in.' }));
    for (const text of [
      'The north clock drifts',
      'Check a night of readings',
      'Scout has taken step 1',
      'step 1 completed',
    ])
      await element.message(text).waitFor();
    await element.screenshot('task');
  });

  test('whoever creates a room is its admin, and can rename it and invite', async () => {
    const { page } = element;
    await page.getByRole('button', { name: 'Add room' }).click();
    await page.getByRole('menuitem', { name: 'New room' }).click();
    await page.getByRole('dialog').getByRole('textbox', { name: 'Name' }).fill('Workshop');
    await page.getByRole('dialog').getByRole('button', { name: 'Create room' }).click();
    const header = page.locator('.mx_RoomHeader');
    await header.getByText('Workshop').waitFor();

    await header.getByRole('button', { name: 'Room info' }).last().click();
    await page.getByRole('menuitem', { name: 'Settings' }).click();
    await page.getByRole('dialog').getByRole('textbox', { name: 'Room Name' }).fill('Boathouse');
    await element.screenshot('rename');
    await page.getByRole('dialog').getByRole('button', { name: 'Save' }).click();
    await page.getByRole('button', { name: 'Close dialog' }).click();
    await header.getByText('Boathouse').waitFor();

    await page.getByRole('menuitem', { name: 'Invite' }).click();
    await element.invite('@commons_scout:localhost');
    await page.getByRole('menuitem', { name: 'People' }).click();
    const members = page.locator('.mx_MemberList_joined .mx_EntityTile');
    await members.filter({ hasText: 'Scout' }).waitFor();
    await members.filter({ hasText: 'operator' }).getByText('Admin').waitFor();
    await element.screenshot('admin');
    await element.closePanel();
  });
});
