import { existsSync } from 'node:fs';
import { onPath } from '../../../bin/launcher/paths.js';
import { ToolError } from '../../../bin/launcher/tool-error.js';
import { findOrInstall } from './find-debian.ts';

const PROGRAMS = ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable'];
const MAC_APPS = ['Chromium', 'Google Chrome'].map((app) => `/Applications/${app}.app/Contents/MacOS/${app}`);
const DEBIAN_PACKAGES = ['chromium', 'fonts-dejavu-core', 'fonts-noto-color-emoji'];

const installed = () => [...PROGRAMS.flatMap(onPath), ...MAC_APPS].find((file) => existsSync(file));

/** The browser that `CHROMIUM` names, or one on this machine. Root on Debian gets it installed. */
export async function findChromium(): Promise<string> {
  const chosen = process.env.CHROMIUM;
  if (chosen && !existsSync(chosen)) throw new ToolError(`CHROMIUM names ${chosen}, which does not exist`);
  if (chosen) return chosen;

  const found = await findOrInstall({ title: 'Chromium', packages: DEBIAN_PACKAGES, find: installed });
  if (found) return found;
  const line = process.platform === 'darwin' ? 'brew install --cask chromium' : 'sudo apt install chromium';
  throw new ToolError(`the browser tests need Chromium; name one in CHROMIUM, or run: ${line}`);
}
