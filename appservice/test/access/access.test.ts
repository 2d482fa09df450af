// One Commons for who may do what, for administration, and for what all of that leaves in the logs.
import { beforeAll, describe } from '@jest/globals';
import { BOARD, enter } from '../support/agent-steps.ts';
import { type Commons, type Person, startCommons } from '../support/index.ts';
import { administration } from './administration.ts';
import { quietLogs } from './logs.ts';
import { accessMatrix } from './matrix.ts';
import type { Scene } from './fixture.ts';

let commons: Commons;
let operator: Person;
let scene: Scene;

beforeAll(async () => {
  commons = await startCommons({
    faults: true,
    config: { announcements: { emergence: false, welcome: false }, log: { level: 'debug' } },
  });
  operator = await commons.person('operator');
  await enter(commons, operator, BOARD);
});

describe('access', () => {
  accessMatrix(
    () => ({ commons, operator }),
    (set) => (scene = set),
  );
});

describe('administration', () => {
  administration(() => ({ commons, operator }));
});

describe('logs', () => {
  quietLogs(() => ({ commons, operator, scene }));
});
