import { createRequire } from 'node:module';
import type sequencer from '@jest/test-sequencer';

// The package's types describe only its CommonJS entry.
const Sequencer = (createRequire(import.meta.url)('@jest/test-sequencer') as typeof sequencer).default;

type Tests = Parameters<InstanceType<typeof Sequencer>['sort']>[0];

/** Slowest first. One of these that started last would run alone, with the other cores idle. */
const SLOW = [
  /\/access\/schemathesis/,
  /\/(cli\/package|web\/browser|recovery\/rebuild)\.test/,
  /\/(features\/links|stack\/hosts)\//,
  /\/chaos\//,
  /\/access\//,
  /\/test\/(stack|operations|release|web|cli)\//,
  /\/(runner\/(runner|core)|recall\/learning)\.test/,
];

const rank = (path: string) => {
  const index = SLOW.findIndex((pattern) => pattern.test(path));
  return index < 0 ? SLOW.length : index;
};

/** jest orders files by their last times. A new machine has none, and there it goes by size. */
export default class SlowFirst extends Sequencer {
  override async sort(tests: Tests): Promise<Tests> {
    return (await super.sort(tests)).toSorted((one, other) => rank(one.path) - rank(other.path));
  }
}
