import { httpUrl, LOOPBACK } from '../../src/stack/addresses.ts';
import { homeAt, makeHome } from '../../src/stack/home.ts';
import { type Part, readProcessRecord } from '../../src/stack/process-records.ts';
import { spawnService } from '../../src/stack/service.ts';
import { Agent } from './agent.ts';
import { Api } from './api.ts';
import { onCleanup, scratchFolder } from './cleanup.ts';
import type { Commons } from './commons.ts';
import { reservePorts } from './ports.ts';
import { Server } from './server.ts';
import { overrideConfig } from './stack.ts';

/** One `commons serve` process. A Commons is its own first replica. */
export type Replica = Pick<Commons, 'url' | 'service' | 'folder'>;

/** Another process on the same database. If `balanced`, which needs `faults`, Synapse's pushes go to each replica in turn. */
export async function startReplica(commons: Commons, { balanced = false } = {}): Promise<Replica> {
  const home = makeHome(scratchFolder('replica'));
  const ports = await reservePorts();
  const url = httpUrl({ host: LOOPBACK, port: ports.base });
  const service = new Server(() =>
    spawnService(home, overrideConfig(commons.config, { api: { port: ports.base } })).ready(() =>
      new Api(url).get('/healthz').then(Boolean),
    ),
  );
  onCleanup(async () => {
    await service.kill();
    ports.release();
  });
  await service.start();
  if (balanced) commons.toService.addTarget(ports.base);
  return { url, service, folder: home.root };
}

/** The same agent, calling another replica. */
export function through({ url }: Pick<Replica, 'url'>, { token, id, matrixId }: Agent): Agent {
  const agent = new Agent(url, token, id, matrixId);
  onCleanup(agent.disconnect.bind(agent));
  return agent;
}

/** By its own account in its log. */
export function leads({ service }: Replica): boolean {
  const latest = service
    .log()
    .match(/this replica (leads|has lost the lead)|this replica follows/g)
    ?.at(-1);
  return service.isRunning && latest === 'this replica leads';
}

export function processOf({ folder }: { folder: string }, part: Part): number {
  const record = readProcessRecord(homeAt(folder), part);
  if (!record) throw new Error(`No ${part} runs in ${folder}.`);
  return record.pid;
}

/** A process may have ended by itself meanwhile. */
export function signalAll(pids: number[], signal: NodeJS.Signals): void {
  for (const pid of pids) {
    try {
      process.kill(pid, signal);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ESRCH') throw error;
    }
  }
}

/** Freezes processes for as long as `meanwhile` takes. */
export async function whileSuspended<Result>(
  pids: number[],
  meanwhile: () => Promise<Result>,
): Promise<Result> {
  signalAll(pids, 'SIGSTOP');
  try {
    return await meanwhile();
  } finally {
    signalAll(pids, 'SIGCONT');
  }
}
