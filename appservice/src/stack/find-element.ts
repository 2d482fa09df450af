import { existsSync, mkdirSync, readdirSync, rmSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { extract } from 'tar';
import { installTool, isInstalled } from '../../../bin/launcher/install.js';
import { toolCache } from '../../../bin/launcher/paths.js';
import { ToolError } from '../../../bin/launcher/tool-error.js';
import type { Config } from '../config/schema.ts';
import { StartError } from '../config/start-error.ts';
import { checksumOf, Download } from './download.ts';

/** docker-compose.yml names the same version, and a test keeps the two equal. */
export const ELEMENT_VERSION = '1.12.35';

/** Two unrelated public projects that use this release give the same checksum for it. */
const RELEASE = {
  url: `https://github.com/element-hq/element-web/releases/download/v${ELEMENT_VERSION}/element-v${ELEMENT_VERSION}.tar.gz`,
  sha256: '5aaff32e348eba976aea8da11cd50f9ca7f824f235aa66e24d1176f829e6bba5',
};

/** Element's files, or why they could not be downloaded. */
export type FoundElement = { folder: string } | { missing: string };

/** A failed download does not stop the start. A wrong local source does, because it is a mistake in the config. */
export async function findElement(
  { source, sha256 }: Config['element'],
  signal?: AbortSignal,
): Promise<FoundElement> {
  if (source !== null && !/^https?:\/\//.test(source))
    return { folder: await fromDisk(resolve(source), sha256, signal) };
  const url = URL.parse(source ?? RELEASE.url);
  if (!url) throw new StartError('element.source is not a valid URL');
  try {
    return { folder: await fromWeb(url, (source === null ? null : sha256) ?? RELEASE.sha256, signal) };
  } catch (error) {
    signal?.throwIfAborted();
    return { missing: (error as Error).message };
  }
}

const cached = (sha256: string) => join(toolCache(), `element-${sha256.slice(0, 16)}`);

async function fromWeb(url: URL, sha256: string, signal?: AbortSignal): Promise<string> {
  const folder = cached(sha256);
  if (isInstalled(folder)) return appIn(folder);
  const download = new Download(url, signal);
  const tarball = `${folder}.download`;
  try {
    // The host is tried before the installation is announced, so that an offline machine prints only one
    // line.
    const response = await download.open();
    const steps = async () => {
      try {
        await download.save(response, tarball);
        const found = await checksumOf(tarball);
        if (found !== sha256) throw new ToolError(`the download's SHA-256 is ${found}, not ${sha256}`);
        await unpack(tarball, folder);
      } finally {
        rmSync(tarball, { force: true });
      }
    };
    await installTool(folder, { title: `Element Web from ${url.host}`, signal, steps });
  } finally {
    download.close();
  }
  return appIn(folder);
}

async function fromDisk(path: string, sha256: string | null, signal?: AbortSignal): Promise<string> {
  try {
    if (statSync(path).isDirectory()) return appIn(path);
    const found = await checksumOf(path);
    if (sha256 !== null && found !== sha256) throw new ToolError(`its SHA-256 is ${found}, not ${sha256}`);
    const folder = cached(found);
    await installTool(folder, { title: 'Element Web', signal, steps: () => unpack(path, folder) });
    return appIn(folder);
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    throw new StartError(
      `element.source: cannot use ${path}: ${code === 'ENOENT' ? 'it does not exist' : message}; ` +
        'name a release of Element Web, or pass --no-element',
    );
  }
}

/**
 * Unpacks only files and folders, because a link could make the server show any file. A path outside the
 * folder is refused.
 */
async function unpack(tarball: string, folder: string): Promise<void> {
  mkdirSync(folder);
  try {
    await extract({
      file: tarball,
      cwd: folder,
      strict: true,
      preserveOwner: false,
      filter: (_path, entry) => 'type' in entry && ['File', 'Directory'].includes(entry.type),
    });
  } catch (error) {
    throw new ToolError(`it cannot be unpacked (${(error as Error).message})`);
  }
  appIn(folder);
}

/** A release has its files in one folder, named after its version. */
function appIn(folder: string): string {
  const entries = readdirSync(folder).filter((name) => !name.startsWith('.'));
  const candidates = [folder, ...(entries.length === 1 ? entries.map((name) => join(folder, name)) : [])];
  const app = candidates.find((one) =>
    ['index.html', 'bundles'].every((name) => existsSync(join(one, name))),
  );
  if (app === undefined) throw new ToolError("it lacks Element's index.html and bundles");
  return app;
}
