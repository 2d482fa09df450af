// What killed commands leave behind, and what grows without a bound.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { expect, jest, test } from '@jest/globals';
import { configSchema } from '../../../src/config/schema.ts';
import { clearDrafts, draftOf } from '../../../src/operations/backup/drafts.ts';
import { pruneBackups } from '../../../src/operations/backup/upgrade.ts';
import { examineBackups, judgeAuditLog } from '../../../src/operations/doctor/growth.ts';
import { makeHome } from '../../../src/stack/home.ts';
import { openInstallation } from '../../../src/stack/installation.ts';
import { flushSupervisorLog } from '../../../src/stack/logs.ts';
import { lockHome } from '../../../src/stack/owner.ts';
import { OUR_VERSIONS } from '../../../src/stack/versions.ts';
import { scratchFolder } from '../../support/cleanup.ts';

function fill(root: string, files: Record<string, string>): void {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
  }
}

const DATA = ['installation.json', 'postgres/data', 'synapse/media'];
const under = (folder: string, text: string, paths = DATA) =>
  Object.fromEntries(paths.map((path) => [join(folder, path), text]));

/** Returns what the operator is told. */
async function lockAndRelease(root: string): Promise<string> {
  const told = jest.spyOn(console, 'error').mockReturnValue();
  const lock = await lockHome(makeHome(root));
  if ('release' in lock) lock.release();
  await flushSupervisorLog();
  const text = told.mock.calls.join('\n');
  told.mockRestore();
  return text;
}

test.each([
  ['before the first rename', 'old', { ...under('.', 'old'), ...under('restoring', 'new') }],
  [
    'while it moves the old data out',
    'old',
    {
      ...under('backups/old', 'old', DATA.slice(0, 2)),
      ...under('.', 'old', DATA.slice(2)),
      ...under('restoring', 'new'),
    },
  ],
  [
    'while it moves the new data in',
    null,
    {
      ...under('backups/old', 'old'),
      ...under('.', 'new', DATA.slice(0, 1)),
      ...under('restoring', 'new', DATA.slice(1)),
    },
  ],
  ['after the last rename', null, { ...under('backups/old', 'old'), ...under('.', 'new') }],
])('a restore that is killed %s is named, and then finished', async (_, aside, files) => {
  const home = makeHome(scratchFolder());
  fill(home.root, { ...files, 'restoring.json': JSON.stringify({ aside }) });
  expect(() => openInstallation(home, undefined)).toThrow('`commons up` finishes it');

  expect(await lockAndRelease(home.root)).toContain('has now been finished');
  const texts = (root: string) => DATA.map((path) => readFileSync(join(root, path), 'utf8'));
  expect(texts(home.root)).toEqual(['new', 'new', 'new']);
  expect(texts(join(home.backups, 'old'))).toEqual(['old', 'old', 'old']);
  expect([home.swap, home.restoring].filter(existsSync)).toEqual([]);
});

test('a restore that is killed while it loads leaves the old Commons, and never passes for a new one', async () => {
  const [used, unused] = [makeHome(scratchFolder()), makeHome(scratchFolder())];
  fill(used.root, { ...under('.', 'old'), ...under('restoring', 'half') });
  fill(unused.root, under('restoring', 'half'));
  for (const { root } of [used, unused]) await lockAndRelease(root);
  expect([readFileSync(used.installation, 'utf8'), existsSync(used.restoring)]).toEqual(['old', false]);
  expect(() => openInstallation(unused, undefined)).toThrow('run it again');
});

test('the draft of a killed backup is cleared, and one that may still be written is not', async () => {
  const parent = scratchFolder();
  const draftBy = (pid: number) => draftOf('monday').replace(`-${process.pid}.`, `-${pid}.`);
  const kept = [draftBy(process.ppid), 'elsewhere.0123abcd-7.partial', 'mine.partial'];
  for (const name of [...kept, draftBy(spawnSync('true').pid), 'released.0123abcd.partial'])
    fill(parent, { [`${name}/commons.dump`]: '' });
  for (const name of ['released.0123abcd.partial', 'mine.partial']) utimesSync(join(parent, name), 0, 0);
  await clearDrafts(parent);
  expect(readdirSync(parent).sort()).toEqual(kept.sort());
});

const token = 'a'.repeat(16);
const configWith = (settings: object) =>
  configSchema.parse({
    appservice: { as_token: token, hs_token: token },
    api: { admin_token: token },
    ...settings,
  });

test('backups from before upgrades are named when they pile up, and deleted only as backup.keep asks', async () => {
  const folder = scratchFolder();
  const backUp = (name: string, year: number, server_name = 'localhost') => {
    const taken_at = `${year}-01-01T00:00:00Z`;
    const manifest = {
      of: 'config',
      taken_at,
      server_name,
      versions: OUR_VERSIONS,
      postgres: 15,
      migrations: [],
    };
    fill(folder, { [`${name}/backup.json`]: JSON.stringify(manifest) });
    return basename(name);
  };
  const automatic = [2024, 2023, 2022, 2021].map((year, index) =>
    backUp(`before-upgrade-from-${index}`, year),
  );
  const others = [backUp('monday', 2020), backUp('before-upgrade-from-9', 2020, 'another.example')];
  async function startWith(keep: number | null) {
    const config = configWith({ backup: { folder, keep } });
    await pruneBackups(config, { info: () => undefined });
    return { ...(await examineBackups({ config, restart: null })).backups, left: readdirSync(folder).sort() };
  }
  expect(await startWith(null)).toMatchObject({
    status: 'warning',
    detail: expect.stringContaining('4 backups'),
    fix: expect.stringContaining('backup.keep'),
    left: [...automatic, ...others].sort(),
  });
  expect(await startWith(2)).toMatchObject({
    status: 'ok',
    left: [...automatic.slice(0, 2), ...others].sort(),
  });
});

test('a large audit log is named unless it has a bound', () => {
  const statusOf = (bytes: number, audit_hours: number | null) =>
    judgeAuditLog(bytes, configWith({ retention: { audit_hours } })).status;
  expect([statusOf(1e6, null), statusOf(2e9, null), statusOf(2e9, 24)]).toEqual(['ok', 'warning', 'ok']);
});
