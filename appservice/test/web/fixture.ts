// The Commons and the browser that the page's and the widget's tests share. Each test opens a profile of its own,
// and looks only at what it has made itself.
import type { Browser } from 'playwright-core';
import { launchBrowser } from '../support/browser.ts';
import { type Agent, type Commons, type Person, startCommons } from '../support/index.ts';
import { join, PASSWORD } from './scene.ts';

export let commons: Commons;
export let browser: Browser;
/** The operator. */
export let ada: Person;
export let scout: Agent;
export let sage: Agent;
/** The blackboard's room. */
export let blackboard: string;

export async function setUp(): Promise<void> {
  commons = await startCommons({
    config: { patterns: { threshold: 2 }, federation: { allowed_servers: ['far.example'] } },
  });
  [browser, ada, scout, sage] = await Promise.all([
    launchBrowser(),
    commons.person('ada', PASSWORD),
    commons.agent('scout', { instance_name: 'Scout' }),
    commons.agent('sage', { instance_name: 'Sage' }),
  ]);
  blackboard = await join(commons, ada, 'blackboard_global');
}

/** Ada's reactions to a message, as the homeserver holds them. */
export async function votesOn(messageId: string) {
  const { body } = await scout.get<{ event_id: string }>(`/api/messages/${messageId}`);
  const content = { 'm.relates_to': { event_id: body.event_id } };
  return ada.history(blackboard, { type: 'm.reaction', sender: ada.id, content });
}
