import type { Logger } from 'pino';
import type { Context } from './actions/call.ts';
import { PresenceTracker } from './actions/presence.ts';
import { Typists } from './actions/typists.ts';
import { listen } from './api/server.ts';
import { type Config, NO_KEY } from './config/schema.ts';
import { StartError, unusableDatabase } from './config/start-error.ts';
import { Names } from './domain/names.ts';
import type { Features } from './feature.ts';
import { FEATURES } from './features/index.ts';
import { Feed } from './feed/feed.ts';
import { seed } from './ledger/arrival.ts';
import {
  changeServerLists,
  followAddress,
  followAllowedPeople,
  followServerLists,
} from './ledger/config-changes.ts';
import { Ledger } from './ledger/ledger.ts';
import { Replicas } from './ledger/replicas.ts';
import { accountsOn, ownerOfOpenId } from './matrix/accounts.ts';
import { Homeserver } from './matrix/homeserver.ts';
import { MatrixLink } from './matrix/link.ts';
import { mediaStore } from './matrix/media.ts';
import { VirtualUsers } from './matrix/users.ts';
import { startRoutines } from './routines.ts';
import { closeDatabase, type Db, openDatabase } from './store/database.ts';
import { inspect } from './store/inspection.ts';
import { adoptKey } from './store/keys.ts';
import { assertSchemaNotNewer, migrate } from './store/migrations.ts';
import { refuseSharedSessions } from './store/pool.ts';
import { ensureSetting, isHalfBuilt } from './store/settings.ts';

export interface Service {
  changeServerLists(lists: Config['federation']): Promise<void>;
  stop(): Promise<void>;
}

export async function prepareDatabase(db: Db, { homeserver, appservice, encryption }: Config): Promise<void> {
  await inspect(db)
    .then(({ migrations }) => {
      assertSchemaNotNewer(migrations);
      // An installation that began without a key goes on starting.
      if (migrations.length === 0 && encryption.key === null) {
        throw new StartError(
          'encryption.key is not set, so direct messages would be stored as plain text; set it in the config file or as ' +
            `COMMONS_ENCRYPTION_KEY, to what \`openssl rand -hex 32\` prints, or to ${NO_KEY} if you want no key`,
        );
      }
      return migrate(
        db,
        (FEATURES as Features).flatMap((feature) => feature.aroundMigrations ?? []),
      );
    })
    .catch(unusableDatabase);
  // Every id in Matrix is made from these two.
  const fixed = [
    ['homeserver', 'server_name', homeserver.server_name],
    ['appservice', 'prefix', appservice.prefix],
  ] as const;
  for (const [section, name, value] of fixed) {
    const stored = await ensureSetting(db, name, value);
    if (stored !== value)
      throw new StartError(`${section}.${name} cannot change, and this database has ${String(stored)}`);
  }
}

export async function assertFilled(db: Db): Promise<void> {
  if (await isHalfBuilt(db))
    throw new StartError(
      'a rebuild of this database has not finished; wait for it, or run `commons rebuild` again',
    );
}

/** Migrates, seeds and listens. The homeserver need not be up. */
export async function startService(config: Config, log: Logger): Promise<Service> {
  await refuseSharedSessions(config.database.url);
  const db = openDatabase(config.database.url, config.encryption, log.debug.bind(log));
  await prepareDatabase(db, config);
  await assertFilled(db);
  const names = new Names(config.appservice.prefix, config.homeserver.server_name);
  const ledger = new Ledger(db, config, names, FEATURES);
  await adoptKey(ledger.db, log);
  await ledger.write(seed);
  await ledger.write(followAddress);
  await ledger.write(followServerLists);
  await ledger.write(followAllowedPeople);
  await ledger.write((tx) => tx.callHooks('started'));

  const homeserver = await Homeserver.open(config, names);
  const users = new VirtualUsers(db, names, homeserver);
  const context: Context = {
    config,
    names,
    db: ledger.db,
    ledger,
    homeserver,
    typists: new Typists((frame) => ledger.emit('signal', frame)),
    media: mediaStore(config, names, users),
    accounts: accountsOn(config),
    answeredAt: new Map(),
    ownerOfOpenId: (token) => ownerOfOpenId(config, token),

    relayFault: () => matrix.watch.fault,
  };
  const replicas = new Replicas(ledger, log);
  const matrix: MatrixLink = new MatrixLink(context, homeserver, users, replicas, log);
  replicas.on('lead', matrix.lead.bind(matrix));
  const feed = await Feed.open(ledger);
  const presenceTracker = new PresenceTracker(ledger, replicas);
  const api = await listen({ context, feed, presenceTracker, log }, matrix.routes);

  await replicas.beat();
  const routines = startRoutines({ context, replicas, matrix, feed, presenceTracker, api, log });
  const stops = ledger.features.flatMap(
    (feature) => feature.start?.({ ledger, leads: () => replicas.leads, log }) ?? [],
  );
  const clients = ledger.features.flatMap(
    (feature) => feature.startClients?.({ ledger, log, credentialsFor: api.credentialsFor }) ?? [],
  );
  log.info({ host: config.api.host, port: config.api.port }, 'listening');

  return {
    changeServerLists: (lists) => changeServerLists(ledger, lists),
    async stop() {
      for (const routine of routines) routine.stop();
      await Promise.all(clients.map((stop) => stop()));
      await api.close();
      await Promise.all(stops.map((stop) => stop()));
      await matrix.stop();
      await replicas.stop();
      await closeDatabase(db);
    },
  };
}
