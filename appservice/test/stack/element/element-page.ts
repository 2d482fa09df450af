import { join } from 'node:path';
import type { Browser, Locator, Page } from 'playwright-core';
import type { Login } from '../../../src/stack/accounts.ts';

/** A person in Element Web. The `mx_` classes are those that Element's own browser tests use. A release has no test ids. */
export class ElementPage {
  readonly page: Page;
  /** Every address that the browser asked for outside the stack. None of them was reached. */
  readonly strays: string[];

  private constructor(page: Page, strays: string[]) {
    this.page = page;
    this.strays = strays;
  }

  static async open(browser: Browser, url: string, origins: string[]): Promise<ElementPage> {
    const context = await browser.newContext({ viewport: { width: 1280, height: 860 }, locale: 'en-GB' });
    context.setDefaultTimeout(30_000);
    const strays: string[] = [];
    await context.route(
      ({ origin, protocol }) => protocol.startsWith('http') && !origins.includes(origin),
      (route) => {
        strays.push(route.request().url());
        return route.abort();
      },
    );
    const page = await context.newPage();
    // Once there is an encrypted room, Element offers to back up its keys, on top of the room list.
    const later = page.locator('.mx_Toast_icon_secure_backup').getByRole('button', { name: 'Later' });
    await page.addLocatorHandler(later, () => later.dispatchEvent('click'));
    await page.goto(url);
    return new ElementPage(page, strays);
  }

  async logIn({ user_id, password }: Login): Promise<void> {
    await this.page.getByRole('textbox', { name: 'Username' }).fill(user_id);
    await this.page.getByPlaceholder('Password').fill(password);
    await this.page.getByRole('button', { name: 'Sign in' }).click();
    await this.page.getByRole('tree', { name: 'Spaces' }).waitFor();
  }

  room(name: string): Locator {
    return this.page.locator('.mx_RoomTile').filter({ hasText: name });
  }

  async enter(name: string): Promise<void> {
    await this.room(name).click();
    await this.page.locator('.mx_RoomHeader').getByText(name).waitFor();
  }

  get timeline(): Locator {
    return this.page.locator('.mx_RoomView_body');
  }

  get thread(): Locator {
    return this.page.locator('.mx_ThreadView');
  }

  /** The first message whose own text has this in it. */
  message(text: string | RegExp, within = this.timeline): Locator {
    const body = this.page.locator('.mx_EventTile_body').filter({ hasText: text });
    return within.locator('li.mx_EventTile').filter({ has: body }).first();
  }

  async write(text: string, within = this.timeline): Promise<void> {
    const composer = within.locator('.mx_BasicMessageComposer_input');
    await composer.fill(text);
    await composer.press('Enter');
  }

  async closePanel(): Promise<void> {
    await this.page.locator('.mx_BaseCard_header').getByRole('button', { name: 'Close' }).click();
  }

  /** Fills in the open dialog that invites someone, and presses its button. */
  async invite(userId: string): Promise<void> {
    await this.page.locator('.mx_InviteDialog_editor input').fill(userId);
    await this.page.locator('.mx_InviteDialog_goButton').click();
  }

  /** Kept if ELEMENT_SCREENSHOTS names a folder. */
  async screenshot(name: string): Promise<void> {
    const folder = process.env.ELEMENT_SCREENSHOTS;
    if (!folder) return;
    await this.page.mouse.move(0, 0);
    await this.page.screenshot({ path: join(folder, `${name}.png`), animations: 'disabled' });
  }
}
