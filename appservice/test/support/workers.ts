// Synapse as docs/guides/operations.md sets it up:
// the files of synapse/workers, with only their ports changed.
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { packageRoot } from '../../../bin/launcher/paths.js';
import { httpUrl, LOOPBACK } from '../../src/stack/addresses.ts';
import { answersOk, Child, type Probe } from '../../src/stack/child.ts';
import { makeHome } from '../../src/stack/home.ts';
import { onCleanup } from './cleanup.ts';
import { findNginx, findRedis, findRedisLibraries } from './find-tools.ts';
import { reservePorts } from './ports.ts';
import { Server } from './server.ts';
import type { Stack } from './stack.ts';

/** The port on which each process answers `/health`, as the files have it. */
const PROCESSES = {
  main: 8080,
  persister1: 9091,
  persister2: 9092,
  client1: 8081,
  client2: 8082,
  appservices: 8083,
};
const ROUTER_PORT = 8008;
const REDIS_PORT = 6379;
const OTHER_PORTS = [REDIS_PORT, 9090, ...Object.values(PROCESSES)];

type ProcessName = keyof typeof PROCESSES;
export const PROCESS_NAMES = Object.keys(PROCESSES);

const listensOn =
  (port: number): Probe =>
  async () => {
    const socket = connect(port, LOOPBACK);
    await once(socket, 'connect');
    socket.destroy();
    return true;
  };

/** It stands in for the one Synapse process. Redis and the router stay up while that is stopped or killed. */
export class Workers {
  readonly #stack: Stack;
  #processes: Record<ProcessName, Server> | undefined;

  constructor(stack: Stack) {
    this.#stack = stack;
  }

  /** One process, for a test to stop, kill and start. */
  process(name: ProcessName): Server {
    if (!this.#processes) throw new Error('Synapse has not been started.');
    return this.#processes[name];
  }

  async start(): Promise<this> {
    this.#processes ??= await this.#prepare();
    await Promise.all(this.#all.map((server) => server.start()));
    return this;
  }

  async stop(): Promise<void> {
    await Promise.all(this.#all.map((server) => server.stop()));
  }

  async kill(): Promise<void> {
    await Promise.all(this.#all.map((server) => server.kill()));
  }

  get isRunning(): boolean {
    return this.#all.some((server) => server.isRunning);
  }

  /** The file that the main process writes. */
  get log(): string {
    return join(this.#folder, 'main/logs/synapse.log');
  }

  get #all(): Server[] {
    return Object.values(this.#processes ?? {});
  }

  get #folder(): string {
    return join(this.#stack.home.root, 'workers');
  }

  #run(title: string, [command = '', ...args]: string[], env = process.env): Child {
    const home = makeHome(join(this.#folder, title));
    const child = new Child(home, { part: 'synapse', title, command, args, env, stopSignal: 'SIGTERM' });
    onCleanup(() => child.kill());
    return child;
  }

  async #prepare(): Promise<Record<ProcessName, Server>> {
    const { home, addresses, cluster } = this.#stack;
    if (addresses.federation) throw new Error('A story that federates cannot run on workers.');
    const redis = await findRedis();
    const nginx = await findNginx();
    const PYTHONPATH = await findRedisLibraries();

    const ports = await reservePorts();
    onCleanup(() => {
      ports.release();
    });
    const portFor = (shown: number) =>
      shown === ROUTER_PORT ? addresses.homeserver.port : ports.base + OTHER_PORTS.indexOf(shown);
    const shownPorts = new RegExp(`\\b(${[ROUTER_PORT, ...OTHER_PORTS].join('|')})\\b`, 'g');
    const copy = (name: string): string => {
      const text = readFileSync(join(packageRoot, 'synapse/workers', name), 'utf8');
      const file = join(home.synapse, name);
      writeFileSync(
        file,
        text.replace(shownPorts, (port) => String(portFor(Number(port)))),
      );
      return file;
    };

    const nginxConfig = join(home.synapse, 'nginx.conf');
    const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'];
    writeFileSync(
      nginxConfig,
      `${process.getuid?.() === 0 ? 'user root;' : ''}
       daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
       http {
         log_format routed '$upstream_addr $status $request';
         access_log ${join(home.logs, 'router.log')} routed;
         ${temporary.map((kind) => `${kind}_temp_path ${kind};`).join(' ')}
         include ${copy('router.conf')};
       }`,
    );
    const redisPort = portFor(REDIS_PORT);
    await Promise.all([
      this.#run('redis', [redis, '--bind', LOOPBACK, '--port', String(redisPort), '--save', '']).ready(
        listensOn(redisPort),
      ),
      this.#run('nginx', [nginx, '-e', 'stderr', '-p', home.synapse, '-c', nginxConfig]).ready(
        listensOn(addresses.homeserver.port),
      ),
    ]);

    const shared = copy('shared.yaml');
    const servers = Object.entries(PROCESSES).map(([name, port]) => {
      const app = `synapse.app.${name === 'main' ? 'homeserver' : 'generic_worker'}`;
      const configs = [home.synapseConfig, shared, copy(`${name}.yaml`)].flatMap((file) => ['-c', file]);
      const health = answersOk(`${httpUrl({ host: LOOPBACK, port: portFor(port) })}/health`);
      const launch = () =>
        this.#run(name, [cluster.python, '-s', '-m', app, ...configs], { PYTHONPATH }).ready(health);
      return [name, new Server(launch)];
    });
    return Object.fromEntries(servers) as Record<ProcessName, Server>;
  }
}
