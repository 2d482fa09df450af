import { randomBytes } from 'node:crypto';
import { existsSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { isDiskFull, StartError } from '../config/start-error.ts';

export const newSecret = () => randomBytes(32).toString('hex');

/** Replaces a file whole or not at all, and only its owner can ever read it. */
export function writePrivateFile(file: string, text: string): void {
  const draft = `${file}.${process.pid}.new`;
  try {
    writeFileSync(draft, text, { mode: 0o600, flush: true });
    renameSync(draft, file);
  } catch (error) {
    if (existsSync(draft)) rmSync(draft);
    if (isDiskFull(error)) throw new StartError(`cannot write ${file}, because the disk is full`);
    throw new StartError(
      `cannot write ${file} (${(error as NodeJS.ErrnoException).code ?? 'unknown error'})`,
    );
  }
}
