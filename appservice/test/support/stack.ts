import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { type Config, configSchema } from '../../src/config/schema.ts';
import type { PartialConfig } from '../../src/config/settings.ts';
import { type Addresses, httpUrl, localAddresses, LOOPBACK } from '../../src/stack/addresses.ts';
import { managedSettings, PRESENCE_TIMEOUT_SECONDS } from '../../src/stack/home-config.ts';
import { type Home, makeHome } from '../../src/stack/home.ts';
import { type Installation, newInstallation } from '../../src/stack/installation.ts';
import { writeSynapseFiles } from '../../src/stack/synapse.ts';
import { scratchFolder } from './cleanup.ts';
import {
  type Cluster,
  dropDatabase,
  emptyDatabase,
  sharedCluster,
  SOCKETS,
  synapseDatabase,
} from './cluster.ts';
import { ANY_MACHINE } from './command.ts';
import { FaultProxy } from './fault-proxy.ts';
import { reservePorts } from './ports.ts';
import type { Site } from './site.ts';

export interface CommonsOptions {
  /** Settings that differ from the defaults. Unless `log.level` is given, the service's is debug and Synapse's is not. */
  config?: PartialConfig;
  /** Top-level settings of Synapse's homeserver.yaml. */
  synapse?: Record<string, unknown>;
  /** Puts a fault proxy on each direction between the service and Synapse. */
  faults?: boolean;
  /** Names the server after a port of this machine, where it federates over TLS. */
  site?: Site;
  /** Gives Synapse the registration file of release 0.1, whose sender is the bot. */
  releasedRegistration?: boolean;
  /** Keeps the work that a test spares Synapse, as a benchmark must. */
  asShipped?: boolean;
  /** Needed outside jest. */
  cluster?: Cluster;
}

/** All that one Commons stands on, before either of its processes runs. */
export interface Stack {
  cluster: Cluster;
  home: Home;
  installation: Installation;
  addresses: Addresses;
  config: Config;
  pool: pg.Pool;
  synapseUrl: string;
  proxies: { toSynapse: FaultProxy; toService: FaultProxy } | undefined;
  release(): Promise<void>;
}

const UNLIMITED = { per_second: 10_000, burst_count: 10_000 };
const SYNAPSE_FOR_TESTS = {
  bcrypt_rounds: 4,
  // A story says which rooms its people join.
  auto_join_rooms: [],
  rc_message: UNLIMITED,
  rc_room_creation: UNLIMITED,
  rc_presence: { per_user: UNLIMITED },
};

/** Work that Synapse does for every event, and that few stories look at. `commons up` is tested with it all. */
const spared = ({ site }: CommonsOptions, dsn: string) => ({
  push: { enabled: false },
  stats: { enabled: false },
  dynamic_thumbnails: true,
  update_user_directory_from_worker: 'nobody',
  send_federation: site !== undefined,
  // Each connection to PostgreSQL starts cold, so a few are quicker. A socket costs less than TCP.
  database: { name: 'psycopg2', args: { dsn, host: SOCKETS, cp_min: 1, cp_max: 3 } },
});

export function overrideConfig(base: PartialConfig, ...overrides: PartialConfig[]): Config {
  const merged: Record<string, object> = {};
  for (const [name, values] of [base, ...overrides].flatMap((layer) => Object.entries<object>(layer))) {
    merged[name] = { ...merged[name], ...values };
  }
  return configSchema.parse(merged);
}

export async function prepareStack(options: CommonsOptions): Promise<Stack> {
  const cluster = options.cluster ?? sharedCluster();
  const [commonsUrl, synapseUrl] = await Promise.all([emptyDatabase(cluster), synapseDatabase(cluster)]);
  const home = makeHome(scratchFolder('commons'));
  const installation = newInstallation(
    options.site?.name ?? options.config?.homeserver?.server_name ?? 'localhost',
  );
  const ports = options.site?.ports ?? (await reservePorts());
  const addresses = { ...localAddresses(ports.base), federation: options.site?.listener };

  const [synapseProxyPort, serviceProxyPort] = [ports.base + 3, ports.base + 4];
  const proxies = options.faults
    ? {
        toSynapse: await FaultProxy.start(synapseProxyPort, addresses.homeserver.port),
        toService: await FaultProxy.start(serviceProxyPort, addresses.api.port),
      }
    : undefined;
  const throughProxies = {
    homeserver: { url: httpUrl({ host: LOOPBACK, port: synapseProxyPort }) },
    appservice: { url: httpUrl({ host: LOOPBACK, port: serviceProxyPort }) },
  };

  const config = overrideConfig(
    managedSettings(installation, addresses),
    {
      database: { url: commonsUrl },
      homeserver: { database_url: synapseUrl },
      synapse: {
        extra_settings: {
          ...SYNAPSE_FOR_TESTS,
          ...(!options.asShipped && spared(options, synapseUrl)),
          ...options.synapse,
        },
      },
      health: ANY_MACHINE,
      log: { level: 'debug' },
      // Few stories encrypt, and a benchmark would measure while its new agents' devices are being made.
      encryption: { devices_in_advance: false },
      // How long a lane grows depends on the machine's load, so a test gets notices only if it asks for them.
      relay: options.asShipped ? {} : { notice_after_entries: 10_000 },
      search: { model: options.asShipped ? 'local' : 'none' },
      presence: { matrix_timeout_seconds: options.asShipped ? PRESENCE_TIMEOUT_SECONDS : null },
    },
    proxies ? throughProxies : {},
    options.config ?? {},
  );
  // A line for each request costs Synapse much of its time, so it takes a story that asks for it.
  const log = { ...config.log, level: options.config?.log?.level ?? 'info' };
  writeSynapseFiles(home, { config: { ...config, log }, installation, addresses, databaseUrl: synapseUrl });
  if (options.releasedRegistration) {
    const file = join(home.synapse, 'registration.yaml');
    const sender = `sender_localpart: ${config.appservice.prefix}`;
    writeFileSync(file, readFileSync(file, 'utf8').replace(/^sender_localpart: .*$/m, sender));
  }

  // A test may cut the database's connections on purpose; the pool then makes new ones.
  const pool = new pg.Pool({ connectionString: config.database.url, max: 4 }).on('error', () => undefined);
  const release = async () => {
    await Promise.all([proxies?.toSynapse.stop(), proxies?.toService.stop()]);
    // Dropping first cuts any connection that a failed test left inside a transaction.
    await Promise.all([dropDatabase(commonsUrl), dropDatabase(synapseUrl)]);
    void pool.end();
    ports.release();
  };
  return { cluster, home, installation, addresses, config, pool, synapseUrl, proxies, release };
}
