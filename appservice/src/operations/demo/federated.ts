// The federated demo runs two Commons on this machine, in temporary folders.
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { cliEntry } from '../../../../bin/launcher/paths.js';
import { Child } from '../../stack/child.ts';
import { readConnection } from '../../stack/connection.ts';
import { findPostgres } from '../../stack/find-postgres.ts';
import { findSynapse } from '../../stack/find-synapse.ts';
import { homeAt, makeHome } from '../../stack/home.ts';
import { plainEnvironment } from '../../stack/service.ts';
import { whenAborted } from '../../stack/stop-signal.ts';
import { play } from './shared-task.ts';

const nameAt = (basePort: number) => `localhost:${basePort + 9}`;

function startServer(folder: string, basePort: number, peerPort: number): Child {
  const flags = [
    '--home',
    join(folder, 'home'),
    '--base-port',
    String(basePort),
    '--server-name',
    nameAt(basePort),
  ];
  return new Child(makeHome(folder), {
    part: 'service',
    title: `the Commons at ${nameAt(basePort)}`,
    command: process.execPath,
    args: [cliEntry, 'up', '--no-element', ...flags],
    env: { ...plainEnvironment(), COMMONS_FEDERATION_TRUSTED_SERVERS: `['${nameAt(peerPort)}']` },
    stopSignal: 'SIGTERM',
  });
}

export async function playFederatedDemo(basePort: number, signal: AbortSignal): Promise<void> {
  // The programs are found here first, so that a download shows its progress.
  await findPostgres(undefined, signal);
  await findSynapse(signal);
  const folder = mkdtempSync(join(tmpdir(), 'commons-demo-'));
  const [one, other] = [basePort, basePort + 10];
  console.log(
    `Starting ${nameAt(one)} and ${nameAt(other)}, which trust each other and federate over TLS ...`,
  );
  const children = [
    startServer(join(folder, 'first'), one, other),
    startServer(join(folder, 'second'), other, one),
  ] as const;
  const connect = async (child: Child, name: string) => {
    const home = homeAt(join(folder, name, 'home'));
    await child.ready(() => Promise.resolve(existsSync(home.connection)), signal);
    return readConnection(home.root);
  };
  try {
    const [first, second] = await Promise.all([
      connect(children[0], 'first'),
      connect(children[1], 'second'),
    ]);
    await Promise.race([play(first, second), whenAborted(signal)]);
  } catch (error) {
    // After a failure the folder is kept, because the message points to its logs.
    if (!signal.aborted) throw error;
  } finally {
    await Promise.all(children.map((child) => child.stop()));
  }
  rmSync(folder, { recursive: true, force: true });
  console.log('\nBoth servers have stopped, and their data is deleted.');
  // An interrupted demo is still polling the stopped servers, which would keep the process alive.
  if (signal.aborted) process.exit();
}
