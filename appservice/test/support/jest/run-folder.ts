import { join, relative } from 'node:path';
import { packageRoot } from '../../../../bin/launcher/paths.js';

/** Where one test file keeps its logs and scratch files, within the folder of this jest run. */
export function folderOfTestFile(testPath: string): string {
  const run = process.env.TEST_RUN_FOLDER;
  if (!run) throw new Error("jest's global set-up has not run.");
  return join(run, relative(join(packageRoot, 'appservice'), testPath).replaceAll('/', '-'));
}
