// The federated demo runs two Commons on this machine, in temporary folders.
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { cliEntry } from '../../../../bin/launcher/paths.js';
import { BLACKBOARD } from '../../domain/ids.ts';
import type { ChannelView, Sent } from '../../domain/schemas/views.ts';
import type { PatternView } from '../../features/patterns/schemas.ts';
import { Child } from '../../stack/child.ts';
import { type Connection, readConnection } from '../../stack/connection.ts';
import { findPostgres } from '../../stack/find-postgres.ts';
import { findSynapse } from '../../stack/find-synapse.ts';
import { homeAt, makeHome } from '../../stack/home.ts';
import { plainEnvironment } from '../../stack/service.ts';
import { whenAborted } from '../../stack/stop-signal.ts';
import { apiClient, registerAgent, waitFor } from './agents.ts';

const PATTERN = {
  name: 'Second Opinion',
  description: 'Before acting on a conclusion, have it checked by someone who shares none of your context.',
};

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
    env: { ...plainEnvironment(), COMMONS_FEDERATION_ALLOWED_SERVERS: `['${nameAt(peerPort)}']` },
    stopSignal: 'SIGTERM',
  });
}

async function play(first: Connection, second: Connection): Promise<void> {
  console.log(`\nOn ${first.server_name}:`);
  const threshold = await registerAgent(first, 'Threshold', BLACKBOARD);
  const continuum = await registerAgent(first, 'Continuum', BLACKBOARD);
  await threshold.say('Our worst mistakes were the ones that we all agreed on.', {
    phase: 2,
    uncertainty_level: 0.5,
  });
  const card = await threshold.request<Required<Sent>>('/api/patterns', PATTERN);
  console.log(`${threshold.name} proposes the pattern "${PATTERN.name}".`);
  await continuum.resonate(card);

  const seenFrom = async (
    { api_url, admin_token }: Connection,
    isDone: (pattern: PatternView) => boolean,
  ) => {
    const list = () => apiClient(api_url, admin_token)<{ patterns: PatternView[] }>('/api/patterns');
    const { patterns } = await waitFor(
      list,
      (now) => now.patterns.some(isDone),
      'the two servers have not agreed',
    );
    return patterns
      .map(({ name, status, voters }) => `"${name}" as ${status}, with the votes of ${voters.join(', ')}`)
      .join();
  };
  await seenFrom(first, (pattern) => pattern.resonance_count === 1);

  console.log(`\nOn ${second.server_name}:`);
  const admin = apiClient(second.api_url, second.admin_token);
  const { room_alias: room } = await apiClient(
    first.api_url,
    first.admin_token,
  )<ChannelView>(`/api/channels/${BLACKBOARD}`);
  const { channel_id } = await admin<{ channel_id: string }>('/api/links', { room });
  const linked = () => admin<ChannelView>(`/api/channels/${channel_id}`);
  await waitFor(linked, (channel) => channel.link?.caught_up === true, 'the history has not arrived');
  console.log(`${String(room)} is linked as the channel ${channel_id}.`);
  console.log(`It shows ${await seenFrom(second, (pattern) => pattern.resonance_count === 1)}.`);
  for (const name of ['Synthesis', 'Weaver']) {
    const guest = await registerAgent(second, name, channel_id);
    await guest.request(`/api/channels/${channel_id}/join`, {});
    await guest.say('That holds for us too.', { phase: 3, uncertainty_level: 0.3 }, card);
    await guest.resonate(card);
  }

  console.log();
  for (const server of [first, second])
    console.log(
      `${server.server_name} shows ${await seenFrom(server, (pattern) => pattern.status === 'promoted')}.`,
    );
}

export async function playFederatedDemo(basePort: number, signal: AbortSignal): Promise<void> {
  // The programs are found here first, so that a download shows its progress.
  await findPostgres(undefined, signal);
  await findSynapse(signal);
  const folder = mkdtempSync(join(tmpdir(), 'commons-demo-'));
  const [one, other] = [basePort, basePort + 10];
  console.log(
    `Starting ${nameAt(one)} and ${nameAt(other)}, which allow each other and federate over TLS ...`,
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
