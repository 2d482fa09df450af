// What a run of the fault suite stands on: two replicas, Synapse and a PostgreSQL of their own.
import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { BLACKBOARD } from '../../src/domain/ids.ts';
import { LOOPBACK } from '../../src/stack/addresses.ts';
import { administer, databaseUrl } from '../../src/stack/databases.ts';
import type { Api } from '../support/api.ts';
import { emptyDatabase, type OwnCluster } from '../support/cluster.ts';
import {
  type Agent,
  type Commons,
  ok,
  onCleanup,
  type Person,
  scratchFolder,
  startCluster,
  startCommons,
} from '../support/index.ts';
import { processOf, type Replica, startReplica } from '../support/replica.ts';
import { WireTap } from '../support/wire-tap.ts';
import { type Hosted, startHosted } from './hosted.ts';

export const PATIENCE = { timeoutMs: 150_000 };

const AGENTS = 5;
const PEOPLE = ['ada', 'bea'];
const TEAMS = 2;

export interface Deployment {
  cluster: OwnCluster;
  commons: Commons;
  replicas: Replica[];
  /** Before each replica, for the agents. */
  taps: WireTap[];
  /** Between the replicas and PostgreSQL. */
  toDatabase: WireTap;
  agents: Agent[];
  people: Person[];
  hosted: Hosted;
  /** Puts the clocks of the replicas and the runner so far ahead. */
  shiftClocks: (ms: number) => void;
  /** Everyone is a member of each. The last is encrypted, and the one before it is a digest channel. */
  channels: { id: string; room: string; encrypted: boolean; digests: boolean }[];
}

async function tap(url: string): Promise<WireTap> {
  const started = await WireTap.start(url);
  onCleanup(started.stop.bind(started));
  return started;
}

/** Every process of Node that is started from now on gets it, as on one machine. */
function loadShiftedClock(): Deployment['shiftClocks'] {
  const file = join(scratchFolder(), 'clock-shift');
  const shift = (ms: number) => {
    writeFileSync(`${file}.new`, String(ms));
    renameSync(`${file}.new`, file);
  };
  shift(0);
  process.env.CLOCK_SHIFT_FILE = file;
  process.env.NODE_OPTIONS = `${process.env.NODE_OPTIONS ?? ''} --import=${new URL('shifted-clock.js', import.meta.url).href}`;
  return shift;
}

export async function startDeployment(): Promise<Deployment> {
  const shiftClocks = loadShiftedClock();
  const cluster = await startCluster({ durable: true });
  onCleanup(() => cluster.stop());
  const url = new URL(await emptyDatabase(cluster));
  const toDatabase = await tap(url.href);
  const { port } = new URL(toDatabase.url);
  url.host = `${LOOPBACK}:${port}`;
  const commons = await startCommons({
    cluster,
    faults: true,
    config: {
      database: { url: url.href },
      agents: { loop_limit: 0 },
      announcements: { emergence: false, welcome: false },
      people: { invite_operator_to_teams: false },
      log: { level: 'info' },
    },
  });
  const [second, hosted] = await Promise.all([
    startReplica(commons, { balanced: true }),
    startHosted(commons),
  ]);
  const replicas = [commons, second];
  const taps = await Promise.all(replicas.map((replica) => tap(replica.url)));

  const agents: Agent[] = [];
  for (let index = 0; index < AGENTS; index++) agents.push(await commons.agent(`agent_${index}`));
  const people: Person[] = [];
  for (const name of PEOPLE) people.push(await commons.person(name, undefined, { encrypts: true }));

  const owner: Api = agents[0] ?? commons.admin;
  const ids: string[] = [BLACKBOARD];
  for (let index = 0; index < TEAMS; index++) {
    const initial_members = [...agents.slice(1), ...people].map(({ id }) => id);
    const team = {
      name: `Team ${index}`,
      channel_type: 'team',
      initial_members,
      encrypted: index === TEAMS - 1,
      matrix_mode: index === TEAMS - 2 ? 'digest' : 'full',
    };
    ids.push((await ok(owner.post<{ channel_id: string }>('/api/channels', team))).channel_id);
  }
  await commons.relayed(PATIENCE);
  const channels: Deployment['channels'] = [];
  for (const id of ids) {
    const {
      room_id: room,
      encrypted,
      matrix_mode,
    } = await ok(
      owner.get<{ room_id: string; encrypted: boolean; matrix_mode: string }>(`/api/channels/${id}`),
    );
    for (const person of people) await person.join(room);
    channels.push({ id, room, encrypted, digests: matrix_mode === 'digest' });
  }
  return { cluster, commons, replicas, taps, toDatabase, agents, people, hosted, shiftClocks, channels };
}

/** PostgreSQL's own process first, and then those that it has started. */
export async function postgresProcesses({ cluster }: Deployment): Promise<number[]> {
  const { rows } = await administer(
    databaseUrl(cluster.server, 'postgres'),
    'SELECT pid FROM pg_stat_activity',
  );
  return [processOf(cluster, 'postgres'), ...(rows as { pid: number }[]).map(({ pid }) => pid)];
}
