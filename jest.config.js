import { availableParallelism } from 'node:os';

/** @type {import('jest').Config} */
export default {
  roots: ['<rootDir>/appservice'],
  testMatch: ['**/*.test.ts'],
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { parser: { syntax: 'typescript' }, target: 'es2024' } }] },
  // A file keeps less than one core busy, since its processes mostly wait for each other.
  maxWorkers: Math.min(availableParallelism() + 1, 8),
  // A worker keeps the modules of every file that it has run, and collecting so large a heap is slow.
  workerIdleMemoryLimit: '700MB',
  // Longer than a wait in the harness, so that the wait fails first and says what was missing.
  testTimeout: 360_000,
  // As .mts, jest leaves these four to Node, which strips their types itself.
  globalSetup: '<rootDir>/appservice/test/support/jest/global-setup.mts',
  globalTeardown: '<rootDir>/appservice/test/support/jest/global-teardown.mts',
  reporters: ['default', '<rootDir>/appservice/test/support/jest/log-reporter.mts'],
  testSequencer: '<rootDir>/appservice/test/support/jest/slow-first.mts',
  setupFilesAfterEnv: ['<rootDir>/appservice/test/support/jest/each-file.ts'],
};
