import { existsSync, readdirSync, rmdirSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { folderOfTestFile } from './run-folder.ts';

interface FileResult {
  testFilePath: string;
  numFailingTests: number;
  testExecError?: unknown;
}

/** Keeps and names the logs of each file that fails, and removes the rest. */
export default class LogReporter {
  readonly #kept: string[] = [];

  async onTestFileResult(_test: unknown, { testFilePath, numFailingTests, testExecError }: FileResult) {
    const folder = folderOfTestFile(testFilePath);
    const keep = numFailingTests > 0 || testExecError !== undefined || Boolean(process.env.KEEP_LOGS);
    if (keep && existsSync(folder)) this.#kept.push(folder);
    // This process also reads PostgreSQL's output, so it must not block while a large folder goes.
    else await rm(folder, { recursive: true, force: true });
  }

  onRunComplete(): void {
    for (const folder of this.#kept) process.stderr.write(`Logs kept in ${folder}\n`);
    const run = process.env.TEST_RUN_FOLDER;
    if (run && readdirSync(run).length === 0) rmdirSync(run);
  }
}
