// The dashboard inside a matrix-widget-api host of another origin, at the address in the room's state.
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { fileURLToPath } from 'node:url';
import { afterEach, beforeAll, expect, test } from '@jest/globals';
import { build, stop } from 'esbuild';
import express from 'express';
import type { FrameLocator } from 'playwright-core';
import { eventually, ok, onCleanup } from '../support/index.ts';
import { ada, blackboard, browser, commons, sage, scout, votesOn } from './fixture.ts';
import {
  button,
  item,
  join,
  makeChannel,
  newVisit,
  open,
  propose,
  pulse,
  region,
  resonate,
  revealToken,
  shows,
  type Visit,
  WIDGET_STATE,
} from './scene.ts';

let hostUrl: string;
let visit: Visit;

async function serveHost(): Promise<string> {
  const entry = fileURLToPath(new URL('host/client.ts', import.meta.url));
  const { outputFiles } = await build({ entryPoints: [entry], bundle: true, write: false }).finally(stop);
  const server = express()
    .get(
      '/',
      (_request, response) => void response.send('<!doctype html><body><script src="client.js"></script>'),
    )
    .get('/client.js', (_request, response) => void response.type('js').send(outputFiles[0]?.text))
    .listen(0, '127.0.0.1');
  await once(server, 'listening');
  onCleanup(() => server.close());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

async function showWidget(theme = 'light', roomId = blackboard): Promise<FrameLocator> {
  const widget = await ok(ada.http.get(`/_matrix/client/v3/rooms/${roomId}/state/${WIDGET_STATE}`));
  const client = {
    homeserver: commons.homeserverUrl,
    userId: ada.id,
    accessToken: ada.http.token,
    roomId,
    widget,
    theme,
  };
  visit = await newVisit(browser);
  await visit.page.goto(`${hostUrl}/#${encodeURIComponent(JSON.stringify(client))}`);
  return visit.page.frameLocator('iframe');
}

const answer = (question: string, choice: 'Allow' | 'Decline') =>
  button(visit.page.getByRole('group', { name: question }), choice).click();

async function enter(theme?: string, roomId?: string): Promise<FrameLocator> {
  const widget = await showWidget(theme, roomId);
  await answer('m.reaction', 'Allow');
  await answer('identity', 'Allow');
  await shows(pulse(widget), 'Live');
  return widget;
}

export function widgetTests(): void {
  beforeAll(async () => {
    hostUrl = await serveHost();
  });

  afterEach(async () => {
    await visit.page.context().close();
    expect(visit.mishaps).toEqual([]);
  });

  test("it signs in by OpenID, takes the client's theme, and votes as the person", async () => {
    await sage.connect();
    const widget = await enter('dark');
    expect(await widget.locator('html').getAttribute('data-theme')).toBe('dark');
    await shows(item(region(widget, 'Agents'), 'Sage'), 'Online');

    const { pattern_id, message_id } = await propose(commons, scout, 'Slow is smooth');
    await resonate(sage, message_id);
    await commons.relayed();
    await open(widget, 'Library');
    await button(item(region(widget, 'Open proposals'), 'Slow is smooth'), 'Resonate').click();

    await shows(item(region(widget, 'Library'), 'Slow is smooth'), 'promoted', 'ada');
    expect(await ok(scout.get(`/api/patterns/${pattern_id}`))).toMatchObject({
      status: 'promoted',
      voters: [sage.id, ada.id],
    });
    expect(await votesOn(message_id)).toMatchObject([
      { content: { 'm.relates_to': { key: '🌀 resonance' } } },
    ]);
  });

  test('a vote in another room asks for that room first', async () => {
    const channel_id = await makeChannel(scout, 'Annex', { is_public: true });
    const annex = await join(commons, ada, channel_id);
    await propose(commons, scout, 'Elsewhere', { channel_id });
    const widget = await enter();
    await open(widget, 'Library');
    const card = item(region(widget, 'Open proposals'), 'Elsewhere');

    await button(card, 'Resonate').click();
    await answer(annex, 'Decline');
    await shows(card.getByRole('alert'), 'did not let the widget vote');
    await button(card, 'Resonate').click();
    await answer(annex, 'Allow');

    await ada.waitFor({ type: 'm.reaction', sender: ada.id, room_id: annex });
  });

  test('it writes in its room as the person, once the client allows that', async () => {
    const widget = await enter();
    await open(widget, 'Talk');
    await widget.getByLabel('Your message').fill('From the side panel');
    await button(widget, 'Send').click();
    await answer('m.room.message', 'Allow');
    await ada.waitFor({ sender: ada.id, room_id: blackboard, content: { body: 'From the side panel' } });
  });

  test("a proposal and a replay start in the widget's own room", async () => {
    const channel_id = await makeChannel(scout, 'Back room', { initial_members: [ada.id] });
    const widget = await enter('light', await join(commons, ada, channel_id));
    await open(widget, 'Replay');
    await shows(widget.getByLabel('Channel').locator('option:checked'), 'Back room');
    await open(widget, 'Library');
    await button(widget, 'Propose a pattern').click();
    await shows(widget.getByRole('dialog').locator('option:checked'), 'Back room (private)');
  });

  test('in a room that takes no proposals, the form chooses no other channel for the person', async () => {
    const channel_id = await makeChannel(scout, 'Old room', { initial_members: [ada.id] });
    const room = await join(commons, ada, channel_id);
    await ok(scout.delete(`/api/channels/${channel_id}`));
    const widget = await enter('light', room);
    await open(widget, 'Library');
    await button(widget, 'Propose a pattern').click();
    await shows(widget.getByRole('dialog').getByLabel('Channel'), '(public)');
    await shows(widget.getByRole('dialog').locator('option:checked'), 'Choose a channel');
  });

  test('declining to be identified is explained and can be undone, and closing the widget revokes its token', async () => {
    const widget = await showWidget();
    await answer('m.reaction', 'Decline');
    await answer('identity', 'Decline');
    await shows(widget.getByRole('alert'), 'did not confirm who you are');
    await button(widget, 'Try again').click();
    await answer('identity', 'Allow');

    const me = commons.as(await revealToken(widget));
    expect(await ok(me.get('/api/me'))).toMatchObject({ instance_id: ada.id });
    await visit.page.evaluate("document.querySelector('iframe').remove()");
    await eventually(async () => {
      expect((await me.get('/api/me')).status).toBe(401);
    });
  });

  test("another server's account is told why it cannot sign in, and its token is not sent", async () => {
    const widget = await showWidget();
    await visit.page.route(/openid\/request_token/, (route) =>
      route.fulfill({
        json: { access_token: 'theirs', matrix_server_name: 'example.org' },
        headers: { 'access-control-allow-origin': '*' },
      }),
    );
    await answer('m.reaction', 'Allow');
    await answer('identity', 'Allow');
    await shows(widget.getByRole('alert'), 'Your account is on example.org', 'only accounts on localhost');
    expect(visit.requests.filter(({ url }) => url.includes('/api/'))).toEqual([]);
  });

  test('opened outside a client, it leads to the page', async () => {
    visit = await newVisit(browser);
    await visit.page.goto(`${commons.url}/dashboard/widget?widgetId=commons_dashboard`);
    await button(visit.page, 'Sign in').waitFor();
    expect(visit.page.url()).toBe(`${commons.url}/dashboard`);
  });
}
