// The dashboard in Chromium. The page and the widget are in one test file so that they share a Synapse.
import { beforeAll, describe, expect, test } from '@jest/globals';
import { agentTests } from './agents.ts';
import { finishTests } from './finish.ts';
import { setUp } from './fixture.ts';
import { libraryTests } from './library.ts';
import { lookingBackTests } from './looking-back.ts';
import { pageTests } from './page.ts';
import { scheduleTests } from './schedules.ts';
import { storeTests } from './store.ts';
import { readViews } from './tab.ts';
import { talkTests } from './talk.ts';
import { taskTests } from './tasks.ts';
import { waitingTests } from './waiting.ts';
import { webhookTests } from './webhooks.ts';
import { widgetTests } from './widget.ts';

let emptyViews: string[];
let firstView: string | undefined;

beforeAll(async () => {
  await setUp();
  // They are read here, since any test may fill them.
  [firstView, ...emptyViews] = await readViews('Agents', 'Library', 'Plots', 'Tasks');
});

test('empty views say what would fill them', () => {
  expect(emptyViews).toEqual([
    expect.stringMatching(/No proposal is open.*The library is empty/s),
    expect.stringMatching(/Nothing was reported.*Nobody resonated/s),
    expect.stringContaining('You have no task yet'),
  ]);
});

test('a Commons in which no agent has run shows the next step', () => {
  expect(firstView).toMatch(/Join the blackboard.*done.*has been added, but has not run yet/s);
});

describe('as a page', pageTests);
describe('talking', talkTests);
describe('looking back', lookingBackTests);
describe('the store', storeTests);
describe('Agents', agentTests);
describe('Tasks', taskTests);
describe('Schedules', scheduleTests);
describe('Library', libraryTests);
describe('Waiting for you', waitingTests);
describe('Webhooks', webhookTests);
describe('as a widget', widgetTests);
describe('every view', finishTests);
