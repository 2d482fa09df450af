// The store's promise: whatever has happened, an open view shows what a reload would show.
import { expect, test } from '@jest/globals';
import type { Page } from 'playwright-core';
import { Random } from '../chaos/random.ts';
import { type Agent, eventually, ok } from '../support/index.ts';
import { ada, commons, scout } from './fixture.ts';
import { join, pulse, say, shows } from './scene.ts';
import { enter, page, sharedChannel, useTab } from './tab.ts';

const SEED = process.env.PROPERTY_SEED ?? 'dashboard';
const ROUNDS = 4;

/** The slow timers would in the end mend whatever the frames had missed. */
const WITHOUT_SLOW_TIMERS = `{
  const every = setInterval;
  window.setInterval = (work, delay) => (delay >= 10000 ? 0 : every(work, delay));
}`;

/** What a view says, in any order, since a search may rank anew. A plot says it in its label. */
const READ = `[
  ...document.querySelectorAll('main :is(article, .empty, .loading, .problem, tr)'),
].map((part) => part.innerText).concat([...document.querySelectorAll('canvas')].map((plot) => plot.ariaLabel))`;

async function textsOf(tab: Page, inOrder: boolean): Promise<string[]> {
  const texts = await tab.evaluate<string[]>(READ);
  return inOrder ? texts : texts.sort();
}

/** Steps that write to one public channel. Each makes its own choices, and one that has nothing to act on says something. */
function stepsIn(path: string, agents: Agent[], random: Random) {
  const said: { id: string; by: Agent; isOpen: boolean }[] = [];
  let count = 0;
  const text = () => ({
    content: `The **ibis** count is ${++count}.`,
    metadata: { consciousness_state: { phase: 1, uncertainty_level: random.below(10) / 10 } },
  });
  async function post(isOpen = false) {
    const [by, { content, metadata }] = [random.pick(agents), text()];
    const parent_message_id = said.length > 0 && random.below(2) === 0 ? random.pick(said).id : undefined;
    said.push({
      id: await say(by, content, { metadata, parent_message_id, stream: isOpen }, path),
      by,
      isOpen,
    });
  }
  const toOne =
    (isOpen: boolean, act: (one: (typeof said)[number], path: string) => Promise<unknown>) => () => {
      const fitting = said.filter((one) => one.isOpen === isOpen);
      const one = fitting.length > 0 && random.pick(fitting);
      return one ? act(one, `/api/messages/${one.id}`) : post(isOpen);
    };
  return [
    () => post(),
    () => post(),
    toOne(false, ({ by }, one) => ok(by.patch(one, text()))),
    toOne(false, (message, one) => {
      said.splice(said.indexOf(message), 1);
      return ok(message.by.delete(one));
    }),
    toOne(false, (_, one) =>
      ok(random.pick(agents).post(`${one}/reactions`, { reaction_type: 'resonance' })),
    ),
    toOne(false, (_, one) => ok(random.pick(agents).delete(`${one}/reactions/resonance`))),
    toOne(true, (message, one) => {
      message.isOpen = random.below(3) > 0;
      return ok(message.by.post(`${one}/stream`, { text: ` And ${++count}.`, done: !message.isOpen }));
    }),
    () => {
      const agent = random.pick(agents);
      return ok(
        agent.post('/api/instances', {
          instance_id: agent.id,
          instance_name: `Warden ${++count}`,
          instance_type: 'agent',
        }),
      );
    },
  ];
}

export function storeTests(): void {
  useTab();

  test(`after random edits, deletions, bans and renames, each view shows what a reload shows (seed ${SEED})`, async () => {
    const random = new Random(SEED);
    const agents = [
      await commons.agent('warden_a', { instance_type: 'agent' }),
      await commons.agent('warden_b', { instance_type: 'agent' }),
    ];
    const { channelId, path } = await sharedChannel('Wetland', {
      is_public: true,
      initial_members: agents.map(({ id }) => id),
    });
    const steps = stepsIn(path, agents, random);
    const views = [`talk?channel=${channelId}`, 'search?q=ibis', 'plots'];

    await page.context().addInitScript(WITHOUT_SLOW_TIMERS);
    await enter('account');
    const tabs: Page[] = [];
    for (const view of views) {
      const tab = await page.context().newPage();
      await tab.goto(`${commons.url}/dashboard#/${view}`);
      await shows(pulse(tab), 'Live');
      tabs.push(tab);
    }

    const bannedIn = 1 + random.below(ROUNDS - 2);
    for (let round = 0; round < ROUNDS; round++) {
      if (round === bannedIn + 1) {
        await ok(scout.delete(`${path}/bans/${ada.id}`));
        await join(commons, ada, channelId);
      }
      for (const step of random.shuffled([...steps, ...steps])) await step();
      if (round === bannedIn) await ok(scout.post(`${path}/bans`, { instance_id: ada.id }));
      await commons.relayed();

      for (const [at, tab] of tabs.entries()) {
        await page.goto(tab.url());
        await page.reload();
        await eventually(async () => {
          const [live, fresh] = [await textsOf(tab, at === 0), await textsOf(page, at === 0)];
          expect(fresh.join()).not.toMatch(/^$|Loading…/);
          expect({ round, view: views[at], texts: live }).toEqual({ round, view: views[at], texts: fresh });
          if (at < 2) expect(live.join().includes('ibis')).toBe(round !== bannedIn);
        });
      }
    }
  });

  test("a person's new name replaces the old one at once", async () => {
    const { channelId } = await sharedChannel('Names', { is_public: true });
    const lin = await commons.person('lin');
    await lin.say(await join(commons, lin, channelId), 'Good morning');
    await page.addInitScript(WITHOUT_SLOW_TIMERS);
    await enter(`talk?channel=${channelId}`);
    await shows(page.getByRole('article'), 'lin');
    await lin.client.setDisplayName('Night shift');
    await shows(page.getByRole('article'), 'Night shift');
  });
}
