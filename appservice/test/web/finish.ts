// Every view, with whatever the other tests have left in it, is fit for a phone, a keyboard and a screen reader.
import { expect, test } from '@jest/globals';
import axe from 'axe-core';
import { eventually } from '../support/index.ts';
import { commons } from './fixture.ts';
import { propose, say } from './scene.ts';
import { enter, hasFocus, loaded, page, tabTo, useTab } from './tab.ts';

const VIEWS = [
  'agents',
  'waiting',
  'talk',
  'tasks',
  'schedules',
  'library',
  'search?q=heron',
  'replay',
  'plots',
  'webhooks',
  'account',
];

/** The targets that are smaller than 44 px. As in WCAG, a link within a line of text is exempt. */
const SMALL_TARGETS = `[...document.querySelectorAll('a, button, input, select, textarea, summary')]
  .filter((one) => one.checkVisibility() && !(one.matches('a') && getComputedStyle(one).display === 'inline'))
  .filter((one) => Math.min(one.offsetWidth, one.offsetHeight) < 44)
  .map((one) => one.outerHTML.slice(0, 120))`;

async function seriousFindings(): Promise<string[]> {
  if (await page.evaluate('!window.axe')) await page.evaluate(axe.source);
  const violations = await page.evaluate<axe.Result[]>(
    "axe.run({ resultTypes: ['violations'], preload: false }).then(({ violations }) => violations)",
  );
  return violations
    .filter(({ impact }) => impact === 'serious' || impact === 'critical')
    .flatMap(({ id, nodes }) =>
      nodes.map(({ html, failureSummary }) => `${id}: ${html} ${failureSummary ?? ''}`),
    );
}

export function finishTests(): void {
  useTab();

  test.each([
    ['light', 320],
    ['dark', 1280],
  ] as const)(
    'in %s at %d px, axe finds nothing serious, targets are large and nothing overflows',
    async (colorScheme, width) => {
      const heron = await commons.agent(`heron_${colorScheme}`);
      await say(heron, 'A **heron** stands in the `shallows`.', {
        metadata: { consciousness_state: { phase: 2, uncertainty_level: 0.3 } },
      });
      await propose(commons, heron, `Stand like a ${colorScheme} heron`);
      await page.emulateMedia({ colorScheme });
      await page.setViewportSize({ width, height: 640 });
      await page.goto(commons.url);
      await page.getByLabel('User').waitFor();
      const faults = await seriousFindings();

      await page.goto('about:blank');
      await enter('account');
      for (const view of VIEWS) {
        await page.goto(`${commons.url}/dashboard#/${view}`);
        await loaded(view);
        await eventually(async () => {
          expect([view, await page.evaluate('document.documentElement.scrollWidth')]).toEqual([view, width]);
        });
        const found = [...(await seriousFindings()), ...(await page.evaluate<string[]>(SMALL_TARGETS))];
        faults.push(...found.map((fault) => `${view}: ${fault}`));
      }
      expect(faults).toEqual([]);
    },
  );

  test('on a narrow screen, the keyboard reaches the views behind More', async () => {
    await page.setViewportSize({ width: 320, height: 568 });
    await enter('talk');
    await tabTo('More');
    await page.keyboard.press('Enter');
    await tabTo('Search');
    await page.keyboard.press('Escape');
    expect(await hasFocus('More')).toBe(true);
    await page.keyboard.press('Enter');
    await tabTo('Plots');
    await page.keyboard.press('Enter');
    await loaded('plots');
    await page.locator('main:focus').waitFor();
  });
}
