import { existsSync, readFileSync } from 'node:fs';
import { parseEnv } from 'node:util';
import { StartError } from '../config/start-error.ts';
import type { Home } from './home.ts';

export function readKeys({ keys }: Home): NodeJS.ProcessEnv {
  try {
    // The decoder drops a byte order mark.
    return existsSync(keys) ? parseEnv(new TextDecoder().decode(readFileSync(keys))) : {};
  } catch (error) {
    throw new StartError(`cannot read ${keys} (${String((error as NodeJS.ErrnoException).code)})`);
  }
}
