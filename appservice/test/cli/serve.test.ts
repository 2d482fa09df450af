import { expect, test } from '@jest/globals';
import { occupy } from '../../src/stack/addresses.ts';
import { Api, commonsCommand, emptyDatabase, onCleanup, until } from '../support/index.ts';
import { reservePorts } from '../support/ports.ts';

/** Settings from the environment alone, with a homeserver that is down. */
async function setUp() {
  const { base } = await reservePorts();
  const env = {
    COMMONS_HOMESERVER_URL: `http://127.0.0.1:${base + 8}`,
    COMMONS_DATABASE_URL: await emptyDatabase(),
    COMMONS_ENCRYPTION_KEY: 'none',
    COMMONS_API_PORT: String(base),
    COMMONS_API_ADMIN_TOKEN: 'admin-hunter2hunter2',
    COMMONS_APPSERVICE_AS_TOKEN: 'as-hunter2hunter2',
    COMMONS_APPSERVICE_HS_TOKEN: 'hs-hunter2hunter2',
  };
  return { env, port: base };
}

test.each(['SIGINT', 'SIGTERM'] as const)(
  'it waits for its homeserver, and stops cleanly on %s',
  async (signal) => {
    const { env, port } = await setUp();
    const serve = commonsCommand(['serve'], { env });
    const { status } = await until('it to listen', () => new Api(`http://127.0.0.1:${port}`).get('/readyz'));
    expect(status).toBe(503);

    const { code, stdout } = await serve.signal(signal);
    expect(code).toBe(0);
    const messages = stdout
      .trim()
      .split('\n')
      .map((line) => (JSON.parse(line) as { msg: string }).msg);
    expect(messages.at(-1)).toBe('stopped');
    expect(stdout).not.toContain('hunter2');
  },
);

test('a taken port gets one line', async () => {
  const { env, port } = await setUp();
  const squatter = await occupy(port);
  onCleanup(() => squatter?.close());
  const { code, stderr } = await commonsCommand(['serve'], { env }).ended;
  expect(stderr).toMatch(new RegExp(`^commons: .*${port}.*\\n$`));
  expect(code).toBe(1);
});

test('a database that refuses gets one line, without the password', async () => {
  const { env } = await setUp();
  const url = Object.assign(new URL(env.COMMONS_DATABASE_URL), { password: 'hunter2' });
  const { code, stdout, stderr } = await commonsCommand(['serve'], {
    env: { ...env, COMMONS_DATABASE_URL: url.href },
  }).ended;
  expect(stderr).toMatch(/^commons: .*database.*\n$/);
  expect(stdout + stderr).not.toContain('hunter2');
  expect(code).toBe(1);
});
