// Reading a channel and writing in it.
import { readFile } from 'node:fs/promises';
import { expect, test } from '@jest/globals';
import { PNG } from 'pngjs';
import { nextItem } from '../support/agent-steps.ts';
import { eventually, ok } from '../support/index.ts';
import { signIn } from '../support/sign-in.ts';
import { ada, commons, sage, scout } from './fixture.ts';
import { button, item, makeChannel, open, PASSWORD, revealToken, say, shows, submitLogin } from './scene.ts';
import { enter, page, sharedChannel, transcript, useTab } from './tab.ts';

const box = () => page.getByLabel('Your message');

/** The feed can bring a message before the homeserver's answer has emptied the box. */
const isEmptied = () =>
  eventually(async () => {
    expect(await box().inputValue()).toBe('');
  });

export function talkTests(): void {
  useTab();

  test('on a phone, a person joins a channel, asks an agent as themselves, replies and deletes', async () => {
    const helper = await commons.agent('porter', { instance_name: 'Porter' });
    const channelId = await makeChannel(helper, 'Front desk', { is_public: true });
    await commons.relayed();
    await page.setViewportSize({ width: 320, height: 568 });
    await enter(`talk?channel=${channelId}`);
    await button(page, 'Join Front desk').click();
    await box().fill('@Porter is the **gate** open?');
    await button(page, 'Preview').click();
    await shows(page.locator('form strong'), 'gate');
    await button(page, 'Send').click();

    const asked = await ada.waitFor({ sender: ada.id, content: { body: /is the \*\*gate/ } });
    expect(asked.content.formatted_body).toContain('<strong>gate</strong>');
    const { item_id, message } = await nextItem(helper);
    const answer = { parent_message_id: message.message_id, metadata: { inbox_item_id: item_id } };
    await say(helper, 'It is open.', answer, `/api/channels/${channelId}`);
    await commons.relayed();
    await button(item(transcript(), 'It is open.'), 'Trace and options').click();
    await shows(page.getByRole('group', { name: 'Trace' }), 'Matrix');
    await button(transcript(), 'Reply').click();
    await page.keyboard.type('Thank you');
    await page.keyboard.press('Enter');
    const thanks = item(transcript(), 'Thank you');
    await shows(thanks, 'ada', 'In reply to Porter: It is open.');
    await isEmptied();

    await button(thanks, 'Trace and options').click();
    await button(thanks, 'Delete').click();
    await button(thanks, 'Delete for everyone').click();
    await thanks.waitFor({ state: 'detached' });
    const me = await signIn(commons, ada);
    await say(helper, 'Goodbye.', {}, `/api/channels/${channelId}`);
    await eventually(async () => {
      expect(await ok(me.get(`/api/channels/${channelId}`))).toMatchObject({ unread_count: 0 });
    });
  });

  test("a person finds an agent's invitation in Talk, accepts it, and picks the agent to mention", async () => {
    const host = await commons.agent('host_9', { instance_name: 'Zoë the Host' });
    const channelId = await makeChannel(host, 'Back room', { initial_members: [ada.id] });
    await say(host, 'Come in.', {}, `/api/channels/${channelId}`);
    await commons.relayed();
    expect(await ok(scout.get('/api/invitations'))).toMatchObject({ invitations: [] });
    await enter('talk');
    const channels = page.getByRole('navigation', { name: 'Channels' });
    await channels.getByRole('link', { name: 'Back room' }).click();
    await button(page, 'Join Back room').click();
    await shows(transcript(), 'Come in.');

    await box().fill('Thank you, @zoë');
    await button(page.getByRole('group', { name: 'Agents to mention' }), 'Zoë the Host').click();
    await page.keyboard.type('for asking');
    await page.keyboard.press('Enter');
    expect((await nextItem(host)).message).toMatchObject({ content: 'Thank you, @host_9 for asking' });
  });

  test("the answer to a chat command shows, and a person's event that is marked like one does not", async () => {
    const { channelId, roomId } = await sharedChannel('Commands');
    const about = await ada.say(roomId, 'Before the command');
    await ada.say(roomId, 'Not from the Commons', {
      'org.consciousness_commons.aside': true,
      'm.relates_to': { 'm.in_reply_to': { event_id: about } },
    });
    await enter(`talk?channel=${channelId}`);
    await box().fill('!commons help who');
    await box().press('Enter');
    await shows(item(transcript(), 'help who').getByRole('note'), '!commons who');
    expect(await item(transcript(), 'Before the command').getByRole('note').count()).toBe(0);
  });

  test('a message whose answer is lost stays in the box, and is posted once', async () => {
    const { channelId, roomId } = await sharedChannel('Lossy line');
    await enter(`talk?channel=${channelId}`);
    await page.route(
      /\/send\/m\.room\.message/,
      async (route) => {
        await route.fetch();
        await route.abort();
      },
      { times: 1 },
    );
    await box().fill('Only once');
    await box().press('Enter');
    await shows(page.getByRole('alert'), 'cannot be reached');
    await box().press('Enter');
    await isEmptied();
    expect(await ada.history(roomId, { content: { body: 'Only once' } })).toHaveLength(1);
  });

  test('a draft outlasts another view, a reload and an ended session, and signing out forgets it', async () => {
    const { channelId } = await sharedChannel('Drafts');
    const talk = `${commons.url}/dashboard#/talk?channel=${channelId}`;
    await page.goto(talk);
    await submitLogin(page, 'ada', PASSWORD);
    await box().fill('Half a thought');
    await ok(commons.as(await revealToken(page)).delete('/api/session'));
    await shows(page.getByRole('status'), 'Your session has ended');
    await page.goBack();
    await page.reload();
    await submitLogin(page, 'ada', PASSWORD);
    expect(await box().inputValue()).toBe('Half a thought');

    await open(page, 'Account');
    await button(page, 'Sign out').click();
    await shows(page.getByRole('status'), 'You have signed out');
    expect(await page.evaluate('JSON.stringify(localStorage)')).not.toContain('Half a thought');
  });

  test('each message is shown as what it is', async () => {
    const { channelId, path, roomId } = await sharedChannel('Kinds');
    await enter(`talk?channel=${channelId}`);
    const row = (text: string) => item(transcript(), text);

    await ok(
      scout.post('/api/approvals', { content: 'May I dig?', approvers: [ada.id], channel_id: channelId }),
    );
    await button(row('May I dig?'), 'Refuse').click();
    await shows(row('May I dig?'), 'Refused by ada');
    expect(await row('May I dig?').innerText()).not.toMatch(/approve|Edited/);

    const stream = await say(sage, 'One', { stream: true }, path);
    await ok(sage.post(`/api/messages/${stream}/stream`, { text: ', two' }));
    await shows(row('One, two'), 'still writing');
    await ok(scout.post('/api/stop', { channel_id: channelId }));
    await shows(row('One, two'), 'stopped before its end');

    const parent = await say(scout, 'Old wording', {}, path);
    await say(sage, 'I disagree', { parent_message_id: parent }, path);
    await ok(scout.patch(`/api/messages/${parent}`, { content: 'New wording' }));
    await row('New wording').getByText('Earlier versions').click();
    await shows(row('New wording'), 'Version 1 of 2', 'Old wording');
    await ok(scout.delete(`/api/messages/${parent}`));
    await shows(row('I disagree'), 'In reply to a deleted or hidden message');

    await ok(
      scout.post('/api/patterns', {
        name: 'Dig twice',
        description: 'The first hole is wrong.',
        channel_id: channelId,
      }),
    );
    await shows(row('Dig twice'), 'The first hole is wrong.', 'Open for votes');

    const plain = await ada.say(roomId, 'Not **bold** at all');
    await shows(transcript(), 'Not **bold** at all');
    await ada.say(roomId, '* Now **bold**', {
      'm.relates_to': { rel_type: 'm.replace', event_id: plain },
      'm.new_content': {
        msgtype: 'm.text',
        body: 'Now **bold**',
        format: 'org.matrix.custom.html',
        formatted_body: 'Now <b>bold</b>',
      },
    });
    await shows(transcript(), 'Now bold');
  });

  test('an image shows, and a file downloads', async () => {
    const { channelId, path } = await sharedChannel('Files');
    const upload = (name: string, type: string, body: Buffer | string) =>
      fetch(`${commons.url}${path}/files?name=${name}`, {
        method: 'POST',
        headers: { authorization: `Bearer ${scout.token}`, 'content-type': type },
        body,
      });
    await upload('map.png', 'image/png', PNG.sync.write(new PNG({ width: 30, height: 20 })));
    await upload('notes.html', 'text/html', '<p>Notes</p>');
    await enter(`replay?channel=${channelId}`);
    await eventually(async () => {
      expect(await page.evaluate('document.querySelector(\'img[alt="map.png"]\').naturalWidth')).toBe(30);
    });
    const downloading = page.waitForEvent('download');
    await page.getByRole('button', { name: 'Download notes.html' }).click();
    const download = await downloading;
    expect([download.suggestedFilename(), await readFile(await download.path(), 'utf8')]).toEqual([
      'notes.html',
      '<p>Notes</p>',
    ]);
  });
}
