import { mkdirSync, mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

type Step = () => unknown;

const afterFile: Step[] = [];
const afterTest: Step[] = [];

/** Under jest, this runs after the file's last test. */
export function onCleanup(step: Step): void {
  afterFile.push(step);
}

/** Runs when the current test has ended, whether it passed or not. A test puts back here what it changed. */
export function onTestEnd(step: Step): void {
  afterTest.push(step);
}

export const cleanUp = () => runAll(afterFile);
export const endTest = () => runAll(afterTest);

/** Newest first, and one that fails does not hold up the rest. */
async function runAll(steps: Step[]): Promise<void> {
  const errors: unknown[] = [];
  for (const step of steps.splice(0).reverse()) {
    await Promise.try(step).catch((error: unknown) => errors.push(error));
  }
  if (errors.length > 0) throw errors[0];
}

/** A new folder. Under jest it is removed if the file passes, and named if it fails. */
export function scratchFolder(name = 'scratch'): string {
  const parent = process.env.TEST_FILE_FOLDER ?? tmpdir();
  mkdirSync(parent, { recursive: true });
  return mkdtempSync(join(parent, `${name}-`));
}
