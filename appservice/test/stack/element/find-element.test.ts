import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, jest, test } from '@jest/globals';
import { packageRoot, toolCache } from '../../../../bin/launcher/paths.js';
import { ELEMENT_HEADERS } from '../../../src/stack/element.ts';
import { ELEMENT_VERSION, findElement } from '../../../src/stack/find-element.ts';
import { scratchFolder } from '../../support/index.ts';
import { INDEX, release, site } from './element-release.ts';

const progress = jest.spyOn(console, 'error').mockImplementation(() => undefined);

beforeEach(() => {
  process.env.XDG_CACHE_HOME = scratchFolder();
  progress.mockClear();
});

async function folderFrom(source: string, sha256: string | null = null): Promise<string> {
  const found = await findElement({ source, sha256 });
  if ('missing' in found) throw new Error(found.missing);
  return found.folder;
}

function onDisk(bytes: Buffer | string): string {
  const file = join(scratchFolder(), 'element.tar.gz');
  writeFileSync(file, bytes);
  return file;
}

const cachedFiles = () =>
  readdirSync(toolCache(), { recursive: true, encoding: 'utf8' }).filter((name) =>
    /html|download/.test(name),
  );

test('a release is downloaded once, through a redirect and with progress', async () => {
  const { bytes, sha256 } = release();
  const { url, close } = await site((request, response) => {
    if (request.url === '/asset') response.end(bytes);
    else response.writeHead(302, { location: '/asset' }).end();
  });
  const folder = await folderFrom(url, sha256);
  expect(readFileSync(join(folder, 'index.html'), 'utf8')).toBe(INDEX);
  expect(progress).toHaveBeenLastCalledWith('  0.3 of 0.3 MB');
  expect(cachedFiles()).toHaveLength(1);

  close();
  expect(await folderFrom(url, sha256)).toBe(folder);
});

test('a mirror must give the pinned release, and nothing of another file is kept', async () => {
  const { bytes, sha256 } = release();
  const { url } = await site((_request, response) => response.end(bytes));
  expect(await findElement({ source: url, sha256: null })).toEqual({
    missing: expect.stringContaining(`SHA-256 is ${sha256}, not 5aaff32e`),
  });
  expect(cachedFiles()).toEqual([]);
});

test('a download that breaks off is begun again at the next start', async () => {
  const { bytes, sha256 } = release();
  let tries = 0;
  const { url, host } = await site((_request, response) => {
    if (tries++ > 0) response.end(bytes);
    else response.writeHead(200, { 'content-length': bytes.length }).write('half', () => response.destroy());
  });
  expect(await findElement({ source: url, sha256 })).toEqual({
    missing: expect.stringContaining(`${host} stopped sending`),
  });
  expect(existsSync(await folderFrom(url, sha256))).toBe(true);
});

test('a site that refuses, or never answers, is given up with a reason and no other output', async () => {
  const [refusing, silent] = [
    await site((_request, response) => response.writeHead(403).end()),
    await site(Boolean),
  ];
  expect(await findElement({ source: refusing.url, sha256: null })).toEqual({
    missing: `${refusing.host} answered 403`,
  });
  expect(await findElement({ source: silent.url, sha256: null })).toEqual({
    missing: `${silent.host} cannot be reached (silent for 5 s)`,
  });
  expect(progress).not.toHaveBeenCalled();
});

test('Ctrl-C ends a download, and is not taken for being offline', async () => {
  const stop = new AbortController();
  const { url } = await site(() => {
    stop.abort();
  });
  await expect(findElement({ source: url, sha256: null }, stop.signal)).rejects.toMatchObject({
    name: 'AbortError',
  });
});

test('a local tarball is unpacked without its links, and a folder is used in place', async () => {
  const secret = onDisk('private');
  const { bytes } = release(
    { path: 'element-v0/soft', type: 'SymbolicLink', linkpath: secret },
    { path: 'element-v0/hard', type: 'Link', linkpath: 'element-v0/index.html' },
  );
  const folder = await folderFrom(onDisk(bytes));
  expect(readdirSync(folder)).toEqual(['bundles', 'index.html']);
  expect(await folderFrom(folder)).toBe(folder);
});

test('a tarball cannot write outside its folder', async () => {
  const { bytes } = release({ path: '../escaped.html', text: 'x' });
  await expect(folderFrom(onDisk(bytes))).rejects.toThrow(/cannot be unpacked.*'\.\.'/);
  expect(existsSync(join(toolCache(), 'escaped.html'))).toBe(false);
});

test('a wrong local source is named', async () => {
  const checkout = scratchFolder();
  mkdirSync(join(checkout, 'src'));
  await expect(folderFrom(join(checkout, 'absent'))).rejects.toThrow(
    /element\.source.*absent: it does not exist/,
  );
  await expect(folderFrom(checkout)).rejects.toThrow("lacks Element's index.html");
  await expect(folderFrom(onDisk('not a tarball'))).rejects.toThrow('cannot be unpacked');
  await expect(folderFrom(onDisk(release().bytes), '0'.repeat(64))).rejects.toThrow(/SHA-256 is \w+, not 0+/);
});

test('the container has the same version and the same headers', () => {
  const read = (path: string) => readFileSync(join(packageRoot, path), 'utf8');
  expect(read('docker-compose.yml')).toContain(`image: vectorim/element-web:v${ELEMENT_VERSION}\n`);
  const headers = [...read('element-config/nginx.conf').matchAll(/add_header (\S+) "(.*)"/g)];
  expect(Object.fromEntries(headers.map((match) => match.slice(1)))).toEqual(ELEMENT_HEADERS);
});

test("the container's health check is answered by our configuration of nginx, which its image takes as a template", () => {
  const read = (path: string) => readFileSync(join(packageRoot, path), 'utf8');
  const [compose, nginx] = [read('docker-compose.yml'), read('element-config/nginx.conf')];
  expect(compose).toContain('nginx.conf:/etc/nginx/templates/default.conf.template:ro');
  expect(compose).toContain(`http://127.0.0.1:${String(/listen (\d+);/.exec(nginx)?.[1])}/config.json`);
});
