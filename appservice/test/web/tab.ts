// The tab in which a test uses the page.
import { afterEach, beforeEach, expect } from '@jest/globals';
import type { Locator, Page } from 'playwright-core';
import { eventually, type Fields, ok } from '../support/index.ts';
import { ada, browser, commons, sage, scout } from './fixture.ts';
import { join, makeChannel, newVisit, open, pulse, shows, type Visit } from './scene.ts';

export let visit: Visit;
export let page: Page;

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
export async function enter(view: string): Promise<void> {
  const { access_token } = await ada.client.getOpenIdToken();
  const credentials = await ok(commons.as(access_token).post('/api/session'));
  const session = JSON.stringify({ login: { user_id: ada.id, access_token: ada.http.token }, credentials });
  await page.addInitScript(`localStorage.setItem('commons.session', ${JSON.stringify(session)})`);
  await page.goto(`${commons.url}/dashboard#/${view}`);
  await shows(pulse(page), 'Live');
}

export async function loaded(view: string): Promise<void> {
  await page.locator(`[aria-current][href="#/${view.replace(/\?.*/, '')}"]`).waitFor({ state: 'attached' });
  await eventually(async () => {
    expect(await page.getByText('Loading…').count()).toBe(0);
  });
}

/** The text of each of these views, in a tab of its own. */
export async function readViews(...views: string[]): Promise<string[]> {
  await openTab();
  await enter('agents');
  const texts = [];
  for (const view of views) {
    await open(page, view);
    await loaded(view.toLowerCase());
    texts.push(await page.getByRole('main').innerText());
  }
  await closeTab();
  return texts;
}

export const hasFocus = async (name: string) => (await page.locator(':focus').allInnerTexts()).includes(name);

export async function tabTo(name: string): Promise<void> {
  for (let presses = 0; presses < 40 && !(await hasFocus(name)); presses++) await page.keyboard.press('Tab');
  expect(await hasFocus(name)).toBe(true);
}

/** Gives each test of the enclosing group a tab of its own. */
export function useTab(): void {
  beforeEach(openTab);
  afterEach(closeTab);
}

export const transcript = (): Locator => page.getByRole('group', { name: 'Messages' });

/** A new channel of Scout's, which Ada has joined. Unless `more` says otherwise, it is private and has Sage too. */
export async function sharedChannel(name: string, more: Fields = {}) {
  const channelId = await makeChannel(scout, name, { initial_members: [sage.id, ada.id], ...more });
  return { channelId, path: `/api/channels/${channelId}`, roomId: await join(commons, ada, channelId) };
}
