import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { identify } from '../../../bin/launcher/process-identity.js';
import { accessTo } from '../../src/stack/connection.ts';
import { type Home, homeAt } from '../../src/stack/home.ts';
import { readProcessRecord } from '../../src/stack/process-records.ts';
import { ack, take } from '../support/agent-steps.ts';
import { Api, commonsCommand, ok, onCleanup, scratchFolder, until } from '../support/index.ts';
import { reservePorts } from '../support/ports.ts';

export const READY = /The Commons is ready[^]*logs in/;

/** A data folder that does not exist yet, with ports of its own. */
export async function localStack(name = "ada's commons é") {
  // The scratch folder is private, as /root is, and the name has what tends to break scripts.
  const home = homeAt(join(scratchFolder(), name));
  const ports = await reservePorts();
  onCleanup(() => {
    ports.release();
  });
  const flags = ['--home', home.root, '--base-port', String(ports.base), '--no-element'];
  return {
    home,
    basePort: ports.base,
    flags,
    up: (more: string[] = [], env?: NodeJS.ProcessEnv) => commonsCommand(['up', ...flags, ...more], { env }),
    /** The ids of PostgreSQL, Synapse and the service, as far as they have been started. */
    pids: () =>
      (['postgres', 'synapse', 'service'] as const).flatMap(
        (part) => readProcessRecord(home, part)?.pid ?? [],
      ),
  };
}

export const stillRunning = (pids: number[]) => pids.filter((pid) => identify(pid) !== undefined);

/** Logs in as a Matrix client would. */
export async function logIn(
  homeserverUrl: string,
  { user_id, password }: { user_id: string; password: string },
) {
  const login = { type: 'm.login.password', identifier: { type: 'm.id.user', user: user_id }, password };
  const session = await ok(
    new Api(homeserverUrl).post<{ access_token: string }>('/_matrix/client/v3/login', login),
  );
  return new Api(homeserverUrl, session.access_token);
}

/** Adds an agent to a running stack. It can then ask another in a direct chat, and wait for the whole answer. */
export async function askerIn(home: Home) {
  const { api_url, admin_token } = await accessTo(home.root);
  const profile = { instance_id: 'asker', instance_name: 'Asker', instance_type: 'agent' };
  const { token } = await ok(
    new Api(api_url, admin_token).post<{ token: string }>('/api/instances', profile),
  );
  const asker = new Api(api_url, token);
  return async function ask(id: string, content: string): Promise<string> {
    await until(`${id} to exist`, async () => (await asker.get(`/api/instances/${id}`)).status === 200);
    const sent = await ok(asker.post<{ channel_id: string }>('/api/dm', { to_instance_id: id, content }));
    const answered = async () =>
      (await take(asker, 'wait=5')).find((item) => item.channel_id === sent.channel_id);
    const item = await until(`${id} to answer`, answered, { timeoutMs: 180_000 });
    await ack(asker, item);
    return item.message.content;
  };
}

/** The files under a folder that hold this text. */
export const filesWith = (text: string, folder: string): string =>
  spawnSync('grep', ['-rlF', '-D', 'skip', '--', text, folder], { encoding: 'utf8' }).stdout;

export async function joinedRooms(person: Api): Promise<string[]> {
  return (
    await ok(person.get<{ joined_rooms: string[] }>('/_matrix/client/v3/joined_rooms'))
  ).joined_rooms.sort();
}
