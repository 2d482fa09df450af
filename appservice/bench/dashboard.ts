// How soon each view of the dashboard can be used, in a large Commons.
import type { Page } from 'playwright-core';
import { ensureDashboard } from '../../bin/launcher/dashboard.js';
import { BLACKBOARD } from '../src/domain/ids.ts';
import { launchBrowser } from '../test/support/browser.ts';
import { type Commons, ok } from '../test/support/index.ts';
import { signIn } from '../test/support/sign-in.ts';
import { drain, type Figure, percentile, sample, type Scenario, UNANNOUNCED } from './scenario.ts';
import { insertMessages, wordsRead } from './searching.ts';

const AGENTS = 1_000;
const MESSAGES = 100_000;
const CARDS = 30;
const LOADS = 5;
const PASSWORD = 'a password for the benchmark';

/** Agents and messages go straight into the tables, since Synapse would take hours over them. */
async function fill(commons: Commons): Promise<void> {
  await commons.sql(
    `INSERT INTO instance_presence (instance_id, instance_name, instance_type, status, current_activity, last_heartbeat)
     SELECT 'worker_' || n, 'Worker ' || n, 'agent', 'online', 'Calibrating', now() + interval '1 hour'
     FROM generate_series(1, ${AGENTS}) n`,
  );
  await commons.sql(
    `INSERT INTO channel_members (channel_id, instance_id) SELECT $1, 'worker_' || n FROM generate_series(1, ${AGENTS}) n`,
    [BLACKBOARD],
  );
  await insertMessages(
    commons,
    BLACKBOARD,
    `SELECT n, 'worker_' || 1 + n % ${AGENTS} AS sender, 'Run ' || n || $2 AS content FROM generate_series(1, ${MESSAGES}) n`,
    [sample('.').content],
  );
  await commons.sql(
    `UPDATE channel_messages SET metadata = jsonb_build_object('consciousness_state',
       jsonb_build_object('phase', 1 + id / 30000, 'uncertainty_level', id % 97 / 100.0))
     WHERE sender_id LIKE 'worker%'`,
  );
  await commons.sql('VACUUM ANALYZE');
}

/** Milliseconds from the start of a page's load until a frame has been drawn with the element, and nothing still loads. */
async function timeToShow(page: Page, address: string, selector: string): Promise<number> {
  await page.goto('about:blank');
  await page.goto(address, { waitUntil: 'commit' });
  return page.evaluate<number>(`new Promise((resolve) => {
    const look = () =>
      document.querySelector(${JSON.stringify(`main ${selector}`)}) && !document.querySelector('.loading')
        ? requestAnimationFrame(() => setTimeout(() => resolve(performance.now())))
        : requestAnimationFrame(look);
    look();
  })`);
}

export const dashboard: Scenario = async ({ start }) => {
  await ensureDashboard(process.execPath);
  const commons = await start({ config: { ...UNANNOUNCED.config, search: { model: 'none' } } });
  const [lead, person] = [await commons.agent('lead'), await commons.person('reader', PASSWORD)];
  await commons.relayed();
  await person.join(commons.alias(BLACKBOARD));
  person.client.stopClient();
  await drain(commons);
  const me = await signIn(commons, person);
  for (let index = 0; index < CARDS; index++) {
    const description = sample(`Case ${index}.`).content;
    await ok(lead.post('/api/patterns', { name: `Lesson ${index}`, description }));
    await ok(me.post('/api/tasks', { description, steps: [{ title: 'Measure', assignee: lead.id }] }));
  }
  await drain(commons);
  await fill(commons);
  await wordsRead(lead);
  const [middle] = await commons.sql<{ message_id: string }>(
    'SELECT message_id FROM channel_messages WHERE nonce = $1',
    [String(MESSAGES / 2)],
  );

  const page = await (await launchBrowser()).newPage();
  await page.goto(commons.url);
  await page.getByLabel('User').fill('reader');
  await page.getByLabel('Password').fill(PASSWORD);
  await page.keyboard.press('Enter');
  await page.getByRole('navigation').waitFor();

  const views = [
    ['Agents', 'agents', '[title^=worker_]'],
    ['Waiting for you', 'waiting', 'li'],
    ['Talk', 'talk', 'article'],
    ['Talk, at an old message', `talk?message=${middle?.message_id ?? ''}`, '[aria-current=location]'],
    ['Tasks', 'tasks', 'li'],
    ['Library', 'library', 'li'],
    ['Search, a word that is in every message', 'search?q=drift', 'article'],
    ['Replay', 'replay', 'article'],
    ['Plots', 'plots', 'canvas[width]'],
  ] as const;
  const figures: Figure[] = [];
  for (const [name, view, selector] of views) {
    const times = [];
    for (let load = 0; load < LOADS; load++)
      times.push(await timeToShow(page, `${commons.url}/dashboard#/${view}`, selector));
    figures.push([
      name,
      `median ${percentile(times, 50).toFixed(0)} ms, slowest ${Math.max(...times).toFixed(0)} ms`,
    ]);
  }
  return figures;
};
