import { randomBytes } from 'node:crypto';
import { renameSync, rmSync, writeFileSync } from 'node:fs';
import { StartError } from '../config/start-error.ts';

export const newSecret = () => randomBytes(32).toString('hex');

/** Replaces a file whole or not at all, and only its owner can ever read it. */
export function writePrivateFile(file: string, text: string): void {
  const draft = `${file}.${process.pid}.new`;
  try {
    writeFileSync(draft, text, { mode: 0o600, flush: true });
    try {
      renameSync(draft, file);
    } finally {
      rmSync(draft, { force: true });
    }
  } catch (error) {
    throw new StartError(
      `cannot write ${file} (${(error as NodeJS.ErrnoException).code ?? 'unknown error'})`,
    );
  }
}
