// What the dashboard's tests share.
import { expect } from '@jest/globals';
import type { Browser, BrowserContextOptions, FrameLocator, Locator, Page } from 'playwright-core';
import { type Agent, type Commons, eventually, type Fields, ok, type Person } from '../support/index.ts';

export const BLACKBOARD = '/api/channels/blackboard_global';
export const PASSWORD = 'a password for tests';
export const WIDGET_STATE = 'im.vector.modular.widgets/commons_dashboard';

export interface Visit {
  page: Page;
  /** Of every frame. */
  requests: { url: string; body: string }[];
  /** Uncaught errors, script dialogs and breaches of the content security policy. */
  mishaps: string[];
}

/** A tab in a profile of its own. */
export async function newVisit(browser: Browser, options?: BrowserContextOptions): Promise<Visit> {
  const page = await (await browser.newContext(options)).newPage();
  const visit: Visit = { page, requests: [], mishaps: [] };
  page.setDefaultTimeout(120_000);
  page.on('request', (request) =>
    visit.requests.push({ url: request.url(), body: request.postData() ?? '' }),
  );
  page.on('pageerror', (error) => visit.mishaps.push(String(error)));
  page.on('dialog', (dialog) => {
    visit.mishaps.push(`dialog: ${dialog.message()}`);
    void dialog.dismiss();
  });
  page.on('console', (message) => {
    if (/Content Security Policy|Trusted/i.test(message.text())) visit.mishaps.push(message.text());
  });
  return visit;
}

export async function submitLogin(page: Page, user: string, password = PASSWORD): Promise<void> {
  await page.getByLabel('User').fill(user);
  await page.getByLabel('Password').fill(password);
  await page.keyboard.press('Enter');
}

type Surface = Page | FrameLocator;

export const pulse = (surface: Surface): Locator => surface.getByRole('banner').getByRole('status');
export const region = (surface: Surface, name: string): Locator =>
  surface.getByRole('region', { name, exact: true });
export const button = (within: Surface | Locator, name: string): Locator =>
  within.getByRole('button', { name, exact: true });
export const item = (within: Locator, hasText: string): Locator =>
  within.getByRole('listitem').filter({ hasText }).first();

/** On a narrow screen, some views are behind a button. */
export async function open(surface: Surface, view: string): Promise<void> {
  const views = surface.getByRole('navigation', { name: 'Views' });
  await views.waitFor();
  const link = views.getByRole('link', { name: view });
  if (!(await link.isVisible())) await button(views, 'More').click();
  await link.click();
}

/** Waits until the element's text has all of these. */
export const shows = (element: Locator, ...texts: string[]): Promise<void> =>
  eventually(async () => {
    const text = (await element.allInnerTexts()).join(' ').replace(/\s+/g, ' ');
    for (const wanted of texts) expect(text).toContain(wanted);
  });

export async function revealToken(surface: Surface): Promise<string> {
  await open(surface, 'Account');
  await button(surface, 'Show the token').click();
  return surface.getByRole('textbox', { name: 'API token' }).inputValue();
}

/** Resolves once Matrix has its card. */
export async function propose(commons: Commons, by: Agent, name: string, more: Fields = {}) {
  const proposal = { name, description: `What ${name} means.`, ...more };
  const sent = await ok(by.post<{ pattern_id: string; message_id: string }>('/api/patterns', proposal));
  await commons.relayed();
  return sent;
}

export const say = async (
  by: Agent,
  content: string,
  more: Fields = {},
  channel = BLACKBOARD,
): Promise<string> =>
  (await ok(by.post<{ message_id: string }>(`${channel}/messages`, { content, ...more }))).message_id;

export const resonate = (by: Agent, messageId: string) =>
  ok(by.post(`/api/messages/${messageId}/reactions`, { reaction_type: 'resonance' }));

/** Resolves, with the room's id, once the Commons knows of the join. */
export async function join(commons: Commons, person: Person, channelId: string): Promise<string> {
  await commons.relayed();
  const roomId = await person.join(commons.alias(channelId));
  await eventually(async () => {
    const sql = 'SELECT membership FROM channel_members WHERE channel_id = $1 AND instance_id = $2';
    expect(await commons.sql(sql, [channelId, person.id])).toEqual([{ membership: 'join' }]);
  });
  return roomId;
}

export async function makeChannel(owner: Agent, name: string, more: Fields = {}): Promise<string> {
  const request = { channel_type: 'team', name, ...more };
  return (await ok(owner.post<{ channel_id: string }>('/api/channels', request))).channel_id;
}
