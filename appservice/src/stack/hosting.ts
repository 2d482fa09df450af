// Keeps the runner and the local model running under `commons up`, for as long as the config needs them.
import { readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { SERVICE_FLAGS } from '../../../bin/launcher/node-flags.js';
import { cliEntry } from '../../../bin/launcher/paths.js';
import { type Hosted, needsRunner } from '../config/hosted.ts';
import { loadHosted } from '../config/load.ts';
import { StartError } from '../config/start-error.ts';
import { httpUrl, localModelAddress } from './addresses.ts';
import { Child } from './child.ts';
import type { Home } from './home.ts';
import { type LocalEndpoint, type LocalModel, localModelIn, startLocalModel } from './local-model.ts';
import { announce } from './logs.ts';
import { runnerEnvironment } from './model-keys.ts';
import { newSecret } from './private-file.ts';
import { askRunner, isRunnerUp, type ModelChecks } from './runner-socket.ts';
import { whenAborted } from './stop-signal.ts';
import { Supervised } from './supervised.ts';

const POLL_MS = 500;

/** A part that runs while it has settings, and is started again when they change. */
class OptionalPart<Settings> {
  readonly #start: (settings: Settings) => Supervised;
  #settings: Settings | undefined;
  #running: Supervised | undefined;

  constructor(start: (settings: Settings) => Supervised) {
    this.#start = start;
  }

  get attempted(): Promise<undefined> | undefined {
    return this.#running?.attempted;
  }

  async set(settings: Settings | undefined): Promise<void> {
    if (isDeepStrictEqual(settings, this.#settings)) return;
    await this.#running?.stop();
    this.#settings = settings;
    this.#running = settings && this.#start(settings);
  }
}

/** What the config hosts, and how its models answered. */
export interface HostingState {
  hosted: Hosted;
  checks: ModelChecks;
}

export class Hosting {
  readonly #home: Home;
  readonly #model: OptionalPart<LocalModel>;
  readonly #runner: OptionalPart<NodeJS.ProcessEnv>;
  readonly #stopping = new AbortController();
  #hosted: Hosted = { models: {}, hosted_agents: {} };
  #watching: Promise<void> | undefined;

  constructor(home: Home, basePort: number) {
    this.#home = home;
    const local = { ...localModelAddress(basePort), key: newSecret() };
    this.#model = new OptionalPart(
      (model) => new Supervised(home, (signal) => startLocalModel(home, model, local, signal)),
    );
    this.#runner = new OptionalPart(
      (env) =>
        new Supervised(home, async (signal) => {
          // The questions that have waited for an agent should not meet a model that is still loading.
          await Promise.race([this.#model.attempted, whenAborted(signal)]);
          signal.throwIfAborted();
          return spawnRunner(home, env, local).ready(() => isRunnerUp(home), signal);
        }),
    );
  }

  /** Nothing that fails here stops the chat. */
  async start(): Promise<HostingState> {
    const files = await this.#readFiles();
    const applied = this.#stopping.signal.aborted ? Promise.resolve() : this.#apply();
    this.#watching = applied.then(() => this.#watch(files));
    await applied;
    return { hosted: this.#hosted, checks: await this.#check() };
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#watching;
    await this.#runner.set(undefined);
    await this.#model.set(undefined);
  }

  #readFiles(): Promise<string[]> {
    const { config, keys } = this.#home;
    return Promise.all([config, keys].map((file) => readFile(file, 'utf8').catch(() => '')));
  }

  /** A change is applied once two reads agree, because an editor may empty a file before it writes it. */
  async #watch(first: string[]): Promise<void> {
    const { signal } = this.#stopping;
    let [applied, last] = [first, first];
    while (await sleep(POLL_MS, true, { signal }).catch(() => false)) {
      const now = await this.#readFiles();
      if (isDeepStrictEqual(now, last) && !isDeepStrictEqual(now, applied)) {
        const before = [this.#hosted.models, applied[1]];
        applied = now;
        await this.#apply();
        if (!isDeepStrictEqual(before, [this.#hosted.models, now[1]])) void this.#check();
      }
      last = now;
    }
  }

  /** The runner follows the config by itself. It is restarted only for new keys, which it takes at its start. */
  async #apply(): Promise<void> {
    try {
      const hosted = loadHosted(this.#home.config);
      const model = localModelIn(hosted.models);
      const env = needsRunner(hosted) ? runnerEnvironment(this.#home) : undefined;
      this.#hosted = hosted;
      await this.#model.set(model);
      await this.#runner.set(env);
    } catch (error) {
      if (!(error instanceof StartError)) throw error;
      announce(
        this.#home,
        'error',
        `A change to the models or the hosted agents was refused: ${error.message}`,
      );
    }
  }

  /** Announces each model that does not answer. */
  async #check(): Promise<ModelChecks> {
    const { signal } = this.#stopping;
    if (Object.keys(this.#hosted.models).length === 0) return {};
    await Promise.all([this.#model.attempted, this.#runner.attempted]);
    const checks = (await askRunner(this.#home, signal).catch(() => undefined)) ?? {};
    for (const [name, { status, detail, fix = '' }] of Object.entries(checks))
      if (status !== 'ok' && name in this.#hosted.models)
        announce(this.#home, 'warn', `Model ${name}: ${detail} ${fix}`);
    return checks;
  }
}

function spawnRunner(home: Home, env: NodeJS.ProcessEnv, local: LocalEndpoint): Child {
  return new Child(home, {
    part: 'runner',
    title: 'the runner',
    command: process.execPath,
    args: [...SERVICE_FLAGS, cliEntry, 'runner', '--home', home.root],
    env: { ...env, COMMONS_LOCAL_MODEL_URL: `${httpUrl(local)}/v1`, COMMONS_LOCAL_MODEL_KEY: local.key },
    stopSignal: 'SIGTERM',
  });
}
