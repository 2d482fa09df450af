// `commons runner`, beside a Commons of the tests.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { SERVICE_FLAGS } from '../../../bin/launcher/node-flags.js';
import { cliEntry } from '../../../bin/launcher/paths.js';
import { KEY_VARIABLES } from '../../src/config/hosted.ts';
import { scratchFolder } from './cleanup.ts';
import { Command } from './command.ts';
import type { Commons } from './commons.ts';
import { until } from './until.ts';

export interface HostedConfig {
  models?: Record<string, object>;
  hosted_agents?: Record<string, object>;
}

interface LogLine {
  msg: string;
  agent?: string;
  agents?: string[];
}

/** No test may use a key that happens to be set where it runs. */
const NO_KEYS = Object.fromEntries(
  Object.values(KEY_VARIABLES).flatMap((names) => names.map((name) => [name, ''])),
);

export class RunnerProcess {
  readonly folder = scratchFolder();
  readonly file = join(this.folder, 'config.yaml');
  readonly #launch: () => Command;
  /** The sections by which it finds the service, in the config that the two share. */
  readonly #service: object;
  #command: Command | undefined;
  #config: HostedConfig = {};
  #earlierLog = '';

  constructor(commons: Commons, env: NodeJS.ProcessEnv) {
    const args = [...SERVICE_FLAGS, cliEntry, 'runner', '--config', this.file];
    const { api, appservice } = commons.config;
    this.#service = { api, appservice: { ...appservice, url: commons.url } };
    this.#launch = () => new Command([process.execPath, ...args], { env: { ...NO_KEYS, ...env } });
  }

  get pid(): number {
    return this.#command?.pid ?? NaN;
  }

  /** All that it has written, over every start. */
  get log(): string {
    return this.#earlierLog + (this.#command?.output ?? '');
  }

  /** Starts it, and waits until each agent is online or has said why not. */
  async start(): Promise<void> {
    this.#earlierLog = this.log;
    const from = this.#earlierLog.length;
    this.#command = this.#launch();
    const { agents = [] } = await this.#logs(from, /runner started/);
    for (const agent of agents) await this.#logs(from, /agent is (online|not running)/, agent);
  }

  async stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<void> {
    await this.#command?.signal(signal);
  }

  /** Adds to the config, and waits until the agents that it names have taken that up. */
  async configure({ models, hosted_agents = {} }: HostedConfig): Promise<void> {
    const from = this.log.length;
    this.#config = {
      models: { ...this.#config.models, ...models },
      hosted_agents: { ...this.#config.hosted_agents, ...hosted_agents },
    };
    writeFileSync(this.file, stringify({ ...this.#service, ...this.#config }));
    if (!this.#command) return;
    const { msg } = await this.#logs(from, /config/);
    if (msg !== 'config applied') throw new Error(msg);
    for (const agent of Object.keys(hosted_agents))
      await this.#logs(from, /agent (is online|updated|stopped)/, agent);
  }

  #logs(from: number, pattern: RegExp, agent?: string): Promise<LogLine> {
    const find = () =>
      (this.log.slice(from).match(/^\{.*\}$/gm) ?? [])
        .map((line) => JSON.parse(line) as LogLine)
        .find((line) => pattern.test(line.msg) && line.agent === agent);
    return until(`the runner to log ${String(pattern)}`, find, {
      timeoutMs: 120_000,
      seen: () => this.log.slice(from).split('\n').slice(-20),
    });
  }
}

/** It stops after the file's last test. */
export async function startRunner(commons: Commons, config: HostedConfig = {}, env: NodeJS.ProcessEnv = {}) {
  const runner = new RunnerProcess(commons, env);
  await runner.configure(config);
  await runner.start();
  return runner;
}
