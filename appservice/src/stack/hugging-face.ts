// Fetches one file of a Hugging Face repository into the tool cache.
import { hash } from 'node:crypto';
import { existsSync, mkdirSync, renameSync, rmSync, statSync, truncateSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { installOnce } from '../../../bin/launcher/install.js';
import { toolCache } from '../../../bin/launcher/paths.js';
import { ToolError } from '../../../bin/launcher/tool-error.js';
import { checksumOf, Download } from './download.ts';

/** OWNER/REPOSITORY/FILE. No part starts with a dot, so the name cannot lead out of the cache. */
export const HUB_FILE = /^\w[\w.+-]*(\/\w[\w.+-]*){2,}$/;

const LIMITS = { answerSeconds: 60, largestMb: Infinity };

function urlOf(name: string): URL {
  const [owner, repository, ...path] = name.split('/');
  // Hugging Face's own clients take a mirror from this variable.
  const hub = (process.env.HF_ENDPOINT || 'https://huggingface.co').replace(/\/+$/, '');
  const url = URL.parse([hub, owner, repository, 'resolve/main', ...path].join('/'));
  if (!url) throw new ToolError('HF_ENDPOINT is not a URL');
  return url;
}

/** The hub gives a large file's SHA-256 as its ETag, before it redirects to where the file is stored. */
async function publishedChecksum(download: Download): Promise<string | undefined> {
  const { headers } = await download.open({ method: 'HEAD', redirect: 'manual' });
  return /^"([0-9a-f]{64})"$/.exec(headers.get('x-linked-etag') ?? headers.get('etag') ?? '')?.[1];
}

async function save(download: Download, file: string): Promise<void> {
  const checksum = await publishedChecksum(download);
  // The checksum is in the name, so that a download is continued only with the same version of the file.
  const partial = `${file}.${checksum ?? 'unchecked'}.partial`;
  mkdirSync(dirname(file), { recursive: true });
  // The last byte is fetched again, because a server refuses the empty range after a complete file.
  const held = checksum && existsSync(partial) ? statSync(partial).size - 1 : 0;
  if (held > 0) truncateSync(partial, held);
  await download.save(await download.open(held > 0 ? { headers: { range: `bytes=${held}-` } } : {}), partial);

  if (checksum && (await checksumOf(partial)) !== checksum) {
    rmSync(partial);
    throw new ToolError('what arrived does not have the checksum that was published for it');
  }
  renameSync(partial, file);
}

/** Returns the file's path. The file exists only once it is whole, and an interrupted download is continued. */
export async function fetchFromHub(name: string, signal?: AbortSignal): Promise<string> {
  const file = join(toolCache(), 'hugging-face', name);
  await installOnce({
    title: `${name} from Hugging Face`,
    name: `hugging-face-${hash('sha256', name).slice(0, 12)}`,
    signal,
    isDone: () => existsSync(file),
    steps: async () => {
      const download = new Download(urlOf(name), signal, LIMITS);
      try {
        await save(download, file);
      } catch (error) {
        signal?.throwIfAborted();
        const { message } = error as Error;
        const remedy = / answered 40[134]$/.test(message)
          ? 'check the name, or download the file yourself and give its path'
          : 'try again, which keeps what has arrived intact';
        throw new ToolError(`cannot download ${name}: ${message}; ${remedy}`);
      } finally {
        download.close();
      }
    },
  });
  return file;
}
