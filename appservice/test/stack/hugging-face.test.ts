// The tests' real model comes through the same code from the real hub. This one stands in for it, to inject faults.
import { hash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { toolCache } from '../../../bin/launcher/paths.js';
import { fetchFromHub } from '../../src/stack/hugging-face.ts';
import { commonsCommand, onCleanup, scratchFolder, until } from '../support/index.ts';

const MODEL = Buffer.concat([Buffer.from('GGUF'), randomBytes(300_000)]);
const HALF = MODEL.length / 2;
/** Where each request for the file began, by repository. */
const offsets: Record<string, number[]> = {};

const folderOf = (repository: string) => join(toolCache(), 'hugging-face/owner', repository);
const filesOf = (repository: string) =>
  existsSync(folderOf(repository)) ? readdirSync(folderOf(repository)) : [];
const fetchModel = (repository: string) => fetchFromHub(`owner/${repository}/model.gguf`);

beforeAll(async () => {
  const hub = createServer(({ url = '', headers }, response) => {
    const [, owner, repository = ''] = url.split('/');
    if (repository === 'gated') return void response.writeHead(403).end();
    if (owner !== 'storage') {
      const checksum = `"${hash('sha256', MODEL)}"`;
      return void response
        .writeHead(302, { location: `/storage/${repository}`, 'x-linked-etag': checksum })
        .end();
    }
    const from = repository === 'no-ranges' ? 0 : Number(/\d+/.exec(headers.range ?? '0')?.[0]);
    const isFirst = (offsets[repository] ??= []).push(from) === 1;
    response.writeHead(from > 0 ? 206 : 200, { 'content-length': MODEL.length - from });
    if (!isFirst) return void response.end(MODEL.subarray(from));
    if (repository === 'damaged') return void response.end(Buffer.alloc(MODEL.length));
    response.write(MODEL.subarray(0, HALF));
    const hasArrived = () =>
      filesOf(repository).some((name) => statSync(join(folderOf(repository), name)).size === HALF);
    void until('half to be saved', hasArrived).then(() => response.destroy());
  }).listen(0, '127.0.0.1');
  await once(hub, 'listening');
  onCleanup(() => once(hub.close(), 'close'));
  process.env.HF_ENDPOINT = `http://127.0.0.1:${(hub.address() as AddressInfo).port}`;
  process.env.XDG_CACHE_HOME = scratchFolder('cache');
});

test.each([
  ['cut', /stopped sending .*; try again/, [0, HALF - 1]],
  ['no-ranges', /stopped sending/, [0, 0]],
  ['damaged', /does not have the checksum/, [0, 0]],
])(
  'a download that fails (%s) leaves no model, and the next one ends whole',
  async (repository, why, starts) => {
    await expect(fetchModel(repository)).rejects.toThrow(why);
    expect(filesOf(repository)).not.toContain('model.gguf');
    expect(readFileSync(await fetchModel(repository)).equals(MODEL)).toBe(true);
    await fetchModel(repository);
    expect(offsets[repository]).toEqual(starts);
    expect(filesOf(repository)).toEqual(['model.gguf']);
  },
);

test('a refused download stops the start in plain words, and is not remembered', async () => {
  const home = scratchFolder();
  const { code, stderr } = await commonsCommand([
    'up',
    '--home',
    home,
    '--model',
    'local:owner/gated/model.gguf',
  ]).ended;
  expect(code).toBe(1);
  expect(stderr).toMatch(
    /^commons: cannot download owner\/gated\/model.gguf: \S+ answered 403; check the name, or .* give its path\n$/m,
  );
  expect(existsSync(join(home, 'config.yaml'))).toBe(false);
});
