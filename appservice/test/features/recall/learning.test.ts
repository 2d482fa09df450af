// The loop from a proposal to its marks, with the real embedding model. The parts share one stack.
import { beforeAll, describe } from '@jest/globals';
import { inboxTests } from './inbox.ts';
import { markTests } from './marks.ts';
import { proposingTests } from './proposing.ts';
import { setUp } from './team.ts';

beforeAll(setUp);

describe('recall and search', inboxTests);
describe('answers and marks', markTests);
describe('proposing', proposingTests);
