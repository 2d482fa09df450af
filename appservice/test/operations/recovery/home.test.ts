// The four commands on data folders, as docs/guides/backup.md gives them.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { readConnection } from '../../../src/stack/connection.ts';
import { localStack, READY } from '../../stack/local-stack.ts';
import { query } from '../../support/alone.ts';
import { Api, commonsCommand, ok, scratchFolder, until } from '../../support/index.ts';
import { list } from './picture.ts';

const MESSAGES = 'channels/blackboard_global/messages';

async function folder(...flags: string[]) {
  const stack = await localStack();
  const place = ['--home', stack.home.root];
  const start = async () => {
    const up = stack.up(flags);
    await up.prints(READY);
    return { ...readConnection(stack.home.root), stop: () => up.ctrlC() };
  };
  return { home: stack.home, start, run: (...args: string[]) => commonsCommand([...args, ...place]).ended };
}

test('a data folder is verified, rebuilt and moved, running or not', async () => {
  const old = await folder();
  const first = await old.start();
  const registration = { instance_id: 'scout', instance_name: 'Scout', instance_type: 'agent' };
  const { token } = await ok(
    new Api(first.api_url, first.admin_token).post<{ token: string }>('/api/instances', registration),
  );
  const scout = new Api(first.api_url, token);
  await ok(scout.post(`/api/${MESSAGES}`, { content: 'Remember me' }));
  await until('the relay', async () => (await ok(scout.get('/api/relay'))).pending === 0);
  const history = await list(scout, MESSAGES);
  expect(await old.run('verify')).toMatchObject({ code: 0 });
  expect(await old.run('rebuild', '--replace')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('is in use'),
  });
  const { url: login } = JSON.parse((await old.run('research', 'login', 'add', 'ada', '--json')).stdout) as {
    url: string;
  };
  const remembered = () => query(login, "SELECT content FROM messages WHERE instance_id = 'scout'");
  expect(await remembered()).toEqual([{ content: 'Remember me' }]);
  await expect(query(new URL('/synapse', login).href, 'SELECT')).rejects.toThrow('permission denied');
  await expect(query(login, 'SELECT pg_advisory_lock(1)')).rejects.toThrow('permission denied');
  await first.stop();

  // As if an earlier release had last run there. A command that reads does not upgrade it.
  const versions = readFileSync(old.home.versions, 'utf8');
  const earlier = JSON.stringify({ format: 1, commons: '0.0.1', synapse: '1.100.0' });
  writeFileSync(old.home.versions, earlier);
  expect(await old.run('verify')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('does not upgrade it'),
  });
  expect([readFileSync(old.home.versions, 'utf8'), existsSync(old.home.backups)]).toEqual([earlier, false]);
  writeFileSync(old.home.versions, versions);

  expect(await old.run('rebuild', '--replace')).toMatchObject({ code: 0 });
  expect(JSON.parse((await old.run('verify', '--json')).stdout)).toMatchObject({
    channels: 2,
    differences: [],
  });
  const file = join(scratchFolder(), 'commons.export');
  expect(await old.run('export', file)).toMatchObject({ code: 0 });
  const second = await old.start();
  expect(await list(scout, MESSAGES)).toEqual(history);
  expect(await remembered()).toEqual([{ content: 'Remember me' }]);
  expect(await old.run('research', 'login', 'remove', 'ada')).toMatchObject({ code: 0, stderr: '' });
  await second.stop();

  const next = await folder('--server-name', 'chat.example.org');
  expect(await next.run('import', file)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('holds no Commons'),
  });
  await (await next.start()).stop();
  const person = '@operator:localhost=@operator:chat.example.org';
  expect(await next.run('import', file, '--person', person)).toMatchObject({ code: 0 });
  const moved = await next.start();
  expect(await list(new Api(moved.api_url, token), MESSAGES)).toMatchObject(
    history.map(({ content }) => ({ content })),
  );
  expect(await next.run('verify')).toMatchObject({ code: 0 });
  await moved.stop();
}, 900_000);
