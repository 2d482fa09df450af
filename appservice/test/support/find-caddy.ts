import { join } from 'node:path';
import { installFromCondaForge } from '../../../bin/launcher/install.js';
import { onPath, toolCache } from '../../../bin/launcher/paths.js';

/** The Caddy on the PATH, or else conda-forge's. */
export async function findCaddy(): Promise<string> {
  const [found] = onPath('caddy');
  if (found) return found;
  const folder = join(toolCache(), 'caddy-2');
  await installFromCondaForge(folder, {
    title: 'Caddy',
    spec: 'caddy=2',
    byHand: process.platform === 'darwin' ? 'brew install caddy' : 'sudo apt install caddy',
  });
  return join(folder, 'bin/caddy');
}
