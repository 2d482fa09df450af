// The dashboard in Chromium. The page and the widget are in one test file so that they share a Synapse.
import { beforeAll, describe, expect, test } from '@jest/globals';
import { setUp } from './fixture.ts';
import { pageTests } from './page.ts';
import { readViews } from './tab.ts';
import { teamTests } from './team.ts';
import { widgetTests } from './widget.ts';

let emptyViews: string[];

beforeAll(async () => {
  await setUp();
  // They are read here, since any test may fill them.
  emptyViews = await readViews('Library', 'Plots', 'Tasks');
});

test('empty views say what would fill them', () => {
  expect(emptyViews).toEqual([
    expect.stringMatching(/No proposal is open.*The library is empty/s),
    expect.stringMatching(/Nothing was reported.*Nobody resonated/s),
    expect.stringContaining('You have no running task'),
  ]);
});

describe('as a page', pageTests);
describe('running the team', teamTests);
describe('as a widget', widgetTests);
