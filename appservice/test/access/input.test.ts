// One Commons for input that is hostile, and for input that is too much. fuzz.test.ts tries far more of the first.
import { beforeAll, describe } from '@jest/globals';
import { fuzz, type Fuzzed, startFuzzed } from './fuzz.ts';
import { limits } from './limits.ts';

let fuzzed: Fuzzed;

beforeAll(async () => {
  fuzzed = await startFuzzed();
});

describe('fuzzing', () => {
  fuzz(() => fuzzed, { scale: 1, seed: 1 });
});

describe('limits', () => {
  limits(() => fuzzed.commons);
});
