import { on } from 'node:events';
import { rmSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import type { Config } from '../config/schema.ts';
import { StartError } from '../config/start-error.ts';
import { admittedServers } from '../domain/trust.ts';
import { ensureFirstPerson, withSynapseAdmin } from './accounts.ts';
import {
  type Address,
  type Addresses,
  DEFAULT_BASE_PORT,
  httpUrl,
  localAddresses,
  LOOPBACK,
  refuseTakenPorts,
} from './addresses.ts';
import { answersOk } from './child.ts';
import { type Connection, writeConnection } from './connection.ts';
import { type DatabaseServer, ensureCommonsDatabase, ensureSynapseDatabase } from './databases.ts';
import { passListsOn, waitForRemovals } from './server-lists.ts';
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
import { writePrivateFile } from './private-file.ts';
import { stopOrphans } from './process-records.ts';
import { adviceOnName, howToInstall, refuseOwnPorts, writeProxyFile } from './proxy.ts';
import { lastBasePort, respawnService, writeServiceConfig } from './service.ts';
import { RELOAD_SIGNAL, whenAborted } from './stop-signal.ts';
import { type Launch, Supervised } from './supervised.ts';
import { configureHome, startSynapse } from './synapse.ts';
import { welcome } from './welcome.ts';

/** This gives an earlier supervisor time to notice that its launcher was killed, and to exit. */
const LOCK_TIMEOUT_MS = 1000;

export interface StackOptions extends NameOptions, ModelOptions {
  home: string;
  /** If it is left out, that of the last start. */
  basePort?: number;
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
export async function runStack(given: StackOptions, signal: AbortSignal): Promise<void> {
  const home = makeHome(given.home);
  const options = { ...given, basePort: given.basePort ?? lastBasePort(home) ?? DEFAULT_BASE_PORT };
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
    while (await Promise.race([whenAborted(signal), reloads.next()])) await reload();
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
  options: StackOptions & { basePort: number },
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
    const part = new Supervised(home, launch, child);
    children.push(part);
    return { child, part };
  };

  step(`Starting PostgreSQL on port ${addresses.database.port}`);
  await supervise((stop) => startPostgres(home, { bin, server }, stop));
  await ensureSynapseDatabase(synapseDatabaseUrl);
  await ensureCommonsDatabase(config.database.url);
  await options.beforeMigration(home, server, config);

  const patience = config.health.restart_after_seconds;
  const launchSynapse: Launch = async (stop) =>
    (await startSynapse(home, python, addresses, stop)).killIfHung(
      `${httpUrl(addresses.homeserver)}/health`,
      patience,
    );
  step(`Starting Synapse on port ${addresses.homeserver.port}`);
  let synapse = (await supervise(launchSynapse)).part;

  step(`Starting the Commons on port ${addresses.api.port}`);
  const { homeserver } = await withSynapseAdmin(home, installation, config);
  const serviceConfig = () => ({ ...config, homeserver });
  writeServiceConfig(home, serviceConfig());
  const service = await supervise(async (stop) => {
    const child = await respawnService(home).ready(answersOk(`${config.appservice.url}/readyz`), stop);
    return child.killIfHung(`${config.appservice.url}/healthz`, patience);
  });
  const noteApplied = () => {
    writePrivateFile(home.appliedLists, JSON.stringify(config.federation));
  };
  noteApplied();

  const tellService = async () => {
    writeServiceConfig(home, serviceConfig());
    if (!(await passListsOn(service.part, config, signal)))
      announce(home, 'error', `The Commons has not taken the new lists; see ${service.child.log}.`);
  };
  // Synapse reads its list of servers only when it starts. A failure to start is handled like a crash.
  const restartSynapse = async () => {
    step(`Restarting Synapse on port ${addresses.homeserver.port}`);
    await synapse.stop();
    configureHome(home, installation, config, addresses);
    synapse = children[children.indexOf(synapse)] = new Supervised(home, launchSynapse);
    await Promise.race([synapse.attempted, whenAborted(signal)]);
  };
  // The service goes on running, so agents stay connected.
  const reload = async () => {
    const [before, lists] = [config.federation, serverListsNow(home, installation, addresses)];
    if (!lists || isDeepStrictEqual(lists, before)) return;
    step('Applying the new lists of servers');
    const denied = lists.denied_servers.filter((one) => !before.denied_servers.includes(one));
    config.federation = lists;
    // A command may have rotated a secret since the start.
    config.api.admin_token = Object.assign(installation, readInstallation(home)).admin_token;
    if (denied.length > 0) {
      await tellService();
      if (!(await waitForRemovals(serviceConfig(), denied, signal)))
        announce(home, 'warn', `${denied.join(' and ')} may not have heard that its users were removed.`);
    }
    if (!isDeepStrictEqual(new Set(admittedServers(lists)), new Set(admittedServers(before))))
      await restartSynapse();
    if (denied.length === 0) await tellService();
    noteApplied();
    announce(home, 'info', 'The new lists of servers are applied.');
  };

  const connection = {
    api_url: config.appservice.url,
    homeserver_url: config.homeserver.url,
    public_url: config.proxy.public_url ?? undefined,
    element_url: running.element?.url,
    server_name: installation.server_name,
    admin_token: config.api.admin_token,
    human: await ensureFirstPerson(home, installation, config, (probe) => service.child.ready(probe, signal)),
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
