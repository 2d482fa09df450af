// Runs jest with a fixed seed unless one is given, so that the shuffled order of tests can be repeated.
// jest takes a seed only as a flag, and only once.
import { run } from 'jest';

const args = process.argv.slice(2);
process.env.NODE_ENV ??= 'test';
await run(args.some((arg) => arg.startsWith('--seed')) ? args : ['--seed=1', ...args]);
