import { on } from 'node:events';
import { rmSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import type { Config } from '../config/schema.ts';
import { StartError } from '../config/start-error.ts';
import { ensureFirstPerson, withSynapseAdmin } from './accounts.ts';
import {
  type Address,
  type Addresses,
  httpUrl,
  localAddresses,
  LOOPBACK,
  refuseTakenPorts,
} from './addresses.ts';
import { answersOk } from './child.ts';
import { type Connection, refreshConnection, writeConnection } from './connection.ts';
import { type DatabaseServer, ensureCommonsDatabase, ensureSynapseDatabase } from './databases.ts';
import { waitForRemovals } from './denied-servers.ts';
import { type ElementServer, elementSetup, serveElement } from './element.ts';
import { findElement } from './find-element.ts';
import { findSynapse } from './find-synapse.ts';
import { loadHomeConfig, type NameOptions, openHome, rememberPublicUrl } from './home-config.ts';
import { type Home, makeHome } from './home.ts';
import { Hosting } from './hosting.ts';
import { type Installation, readInstallation } from './installation.ts';
import { localModelIn } from './local-model.ts';
import { announce, flushSupervisorLog, record, rotateLogsAt } from './logs.ts';
import { chooseModel, type ModelOptions } from './model-choice.ts';
import { lockHome } from './owner.ts';
import { postgresOf, startPostgres } from './postgres.ts';
import { stopOrphans } from './process-records.ts';
import { adviceOnName, howToInstall, refuseOwnPorts, writeProxyFile } from './proxy.ts';
import { respawnService, writeServiceConfig } from './service.ts';
import { whenAborted } from './stop-signal.ts';
import { type Launch, Supervised } from './supervised.ts';
import { configureHome, startSynapse } from './synapse.ts';
import { welcome } from './welcome.ts';

/** This gives an earlier supervisor time to notice that its launcher was killed, and to exit. */
const LOCK_TIMEOUT_MS = 1000;

/** This signal makes a running stack read its lists of servers again. */
export const RELOAD_SIGNAL = 'SIGUSR2';

export interface StackOptions extends NameOptions, ModelOptions {
  home: string;
  basePort: number;
  element: boolean;
  /** Runs once PostgreSQL is up, before Synapse or the service can migrate its database. */
  beforeMigration: (home: Home, server: DatabaseServer, config: Config) => Promise<void>;
}

/** What has been started so far. */
interface Running {
  children: Supervised[];
  element?: ElementServer;
}

/** Runs the stack until the signal, or until it fails to start. Either way nothing is left running. */
export async function runStack(options: StackOptions, signal: AbortSignal): Promise<void> {
  const home = makeHome(options.home);
  // `commons federation` finds this process through the lock, and its signal would kill a process with no
  // listener. So the listener comes first.
  const reloads = on(process, RELOAD_SIGNAL);
  const lock = await lockHome(home, LOCK_TIMEOUT_MS);
  if ('heldBy' in lock) {
    throw new StartError(
      `a Commons is already running in ${home.root} (process ${lock.heldBy}); stop it, or choose another --home`,
    );
  }

  const running: Running = { children: [] };
  const hosting = new Hosting(home, options.basePort);
  try {
    if (await stopOrphans(home)) announce(home, 'warn', 'Cleared up after a run that was killed.');
    await chooseModel(home, options, signal);
    const { connection, reload } = await start(home, options, running, signal);
    writeConnection(home, connection);
    record(home, 'info', 'The Commons is ready.');
    const state = await Promise.race([hosting.start(), whenAborted(signal)]);
    if (state) console.log(welcome(home, connection, state));
    while (await Promise.race([whenAborted(signal), reloads.next()])) {
      await reload();
      refreshConnection(home, connection);
    }
  } catch (error) {
    if (!signal.aborted) {
      record(home, 'fatal', error instanceof StartError ? error.message : String(error));
      throw error;
    }
  } finally {
    if (signal.aborted) announce(home, 'info', '\nStopping ...');
    // The runner gives its unfinished work back through the service, so it stops first.
    await hosting.stop();
    rmSync(home.connection, { force: true });
    await running.element?.stop();
    for (const child of running.children.toReversed()) await child.stop();
    await flushSupervisorLog();
    lock.release();
  }
  announce(home, 'info', 'Stopped. The next start keeps everything.');
}

/** Adds each part to `running` once it runs, so that the caller can stop it if a later step fails. */
async function start(
  home: Home,
  options: StackOptions,
  running: Running,
  signal: AbortSignal,
): Promise<{ connection: Connection; reload: () => Promise<void> }> {
  const { children } = running;
  const { basePort } = options;
  const { installation, addresses, config } = openHome(home, options, (name) =>
    localAddresses(basePort, name),
  );
  rotateLogsAt(config.log);
  // This refuses a config with two local models.
  localModelIn(config.models);
  refuseOwnPorts(config, basePort);
  await refuseTakenPorts(addresses);
  const elementAt = { host: LOOPBACK, port: basePort };
  if (options.element) running.element = await startElement(config, elementAt, signal);
  const bin = await postgresOf(home, signal);
  const python = await findSynapse(signal);
  const { server, synapseDatabaseUrl } = configureHome(home, installation, config, addresses);
  if (options.publicUrl !== undefined) rememberPublicUrl(home, config);
  if (writeProxyFile(home, config, addresses, running.element && elementAt)) console.log(howToInstall(home));
  const advice = adviceOnName(config, addresses);
  if (advice) announce(home, 'warn', advice);

  const step = (text: string) => {
    signal.throwIfAborted();
    announce(home, 'info', `${text} ...`);
  };
  const supervise = async (launch: Launch) => {
    const child = await launch(signal);
    children.push(new Supervised(home, launch, child));
    return child;
  };

  step(`Starting PostgreSQL on port ${addresses.database.port}`);
  await supervise((stop) => startPostgres(home, { bin, server }, stop));
  await ensureSynapseDatabase(synapseDatabaseUrl);
  await ensureCommonsDatabase(config.database.url);
  await options.beforeMigration(home, server, config);

  const startService = async () => {
    step(`Starting the Commons on port ${addresses.api.port}`);
    writeServiceConfig(home, await withSynapseAdmin(home, installation, config));
    return supervise((stop) =>
      respawnService(home).ready(answersOk(`${config.appservice.url}/readyz`), stop),
    );
  };
  const startServers = async () => {
    step(`Starting Synapse on port ${addresses.homeserver.port}`);
    await supervise((stop) => startSynapse(home, python, addresses, stop));
    return startService();
  };
  const service = await startServers();

  // Synapse reads its list of servers only when it starts. PostgreSQL stays up.
  const reload = async () => {
    const lists = serverListsNow(home, installation, addresses);
    if (!lists || isDeepStrictEqual(lists, config.federation)) return;
    step('Applying the new lists of servers');
    // `commons federation` waits for this file to come back, which shows that the lists are applied.
    rmSync(home.connection, { force: true });
    const denied = lists.denied_servers.filter((one) => !config.federation.denied_servers.includes(one));
    config.federation = lists;
    // A command may have rotated a secret since the start.
    config.api.admin_token = Object.assign(installation, readInstallation(home)).admin_token;
    if (denied.length > 0) {
      await children.pop()?.stop();
      await startService();
      if (!(await waitForRemovals(await withSynapseAdmin(home, installation, config), denied, signal)))
        announce(home, 'warn', `${denied.join(' and ')} may not have heard that its users were removed.`);
    }
    for (const child of children.splice(1).toReversed()) await child.stop();
    configureHome(home, installation, config, addresses);
    await startServers();
    announce(home, 'info', 'The Commons is ready again.');
  };

  const connection = {
    api_url: config.appservice.url,
    homeserver_url: config.homeserver.url,
    public_url: config.proxy.public_url ?? undefined,
    element_url: running.element?.url,
    server_name: installation.server_name,
    admin_token: config.api.admin_token,
    human: await ensureFirstPerson(home, installation, config, (probe) => service.ready(probe, signal)),
  };
  return { connection, reload };
}

/** Returns null if the config has become unreadable, because that must not stop a running stack. */
function serverListsNow(
  home: Home,
  installation: Installation,
  addresses: Addresses,
): Config['federation'] | null {
  try {
    return loadHomeConfig(home, installation, addresses).federation;
  } catch (error) {
    if (!(error instanceof StartError)) throw error;
    announce(home, 'error', `The lists of servers stay as they were: ${error.message}`);
    return null;
  }
}

async function startElement(
  config: Config,
  at: Address,
  signal: AbortSignal,
): Promise<ElementServer | undefined> {
  const setup = elementSetup(config, httpUrl(at));
  const found = await findElement(config.element, signal);
  if ('folder' in found) return serveElement(found.folder, at, setup);
  console.log(
    `Going on without Element: ${found.missing}. Any Matrix client can connect to ${setup.homeserverUrl}.`,
  );
  return undefined;
}
