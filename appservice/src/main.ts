import type { Logger } from 'pino';
import type { Context } from './actions/call.ts';
import { Attendance } from './actions/presence.ts';
import { Typists } from './actions/typists.ts';
import { listen } from './api/server.ts';
import type { Config } from './config/schema.ts';
import { StartError } from './config/start-error.ts';
import { Names } from './domain/names.ts';
import { Feed } from './feed/feed.ts';
import { seed } from './ledger/arrival.ts';
import { followServerLists } from './ledger/borders.ts';
import { enforceDeadlines } from './ledger/deadlines.ts';
import { Ledger } from './ledger/ledger.ts';
import { sweep } from './ledger/retention.ts';
import { followAddress } from './ledger/widgets.ts';
import { answerCommands } from './matrix/commands/bot.ts';
import { Homeserver } from './matrix/homeserver.ts';
import { MatrixLink } from './matrix/link.ts';
import { mediaStore } from './matrix/media.ts';
import { ownerOfOpenId } from './matrix/openid.ts';
import { VirtualUsers } from './matrix/users.ts';
import { visitRoom } from './matrix/visit.ts';
import { Routine } from './routine.ts';
import { closeDatabase, type Db, migrate, openDatabase, ping } from './store/database.ts';
import { settleSetting } from './store/settings.ts';

export interface Service {
  stop(): Promise<void>;
}

async function prepareDatabase(db: Db, { homeserver, appservice }: Config): Promise<void> {
  await ping(db)
    .then(() => migrate(db))
    .catch((error: unknown) => {
      const { message, code } = error as NodeJS.ErrnoException;
      throw new StartError(
        `cannot use the database: ${message.split('\n').at(-1) || String(code)}; check database.url`,
      );
    });
  // Every id in Matrix is made from these two.
  const fixed = [
    ['homeserver', 'server_name', homeserver.server_name],
    ['appservice', 'prefix', appservice.prefix],
  ] as const;
  for (const [section, name, value] of fixed) {
    const settled = await settleSetting(db, name, value);
    if (settled !== value)
      throw new StartError(`${section}.${name} cannot change, and this database has ${String(settled)}`);
  }
}

/** Migrates, seeds and listens. The homeserver need not be up. */
export async function startService(config: Config, log: Logger): Promise<Service> {
  const db = openDatabase(config.database.url, log.debug.bind(log));
  await prepareDatabase(db, config);
  const names = new Names(config.appservice.prefix, config.homeserver.server_name);
  const ledger = new Ledger(db, config, names);
  await ledger.write(seed);
  await ledger.write(followAddress);
  await ledger.write(followServerLists);

  const homeserver = await Homeserver.open(config, names);
  const users = new VirtualUsers(db, names, homeserver);
  const context: Context = {
    config,
    names,
    db,
    ledger,
    typists: new Typists((frame) => ledger.emit('signal', frame)),
    media: mediaStore(config, names, users),
    answeredAt: new Map(),
    ownerOfOpenId: (token) => ownerOfOpenId(config, token),
    visit: (room, via) => visitRoom(homeserver, names, room, via),
    relayFault: () => matrix.watch.fault,
  };
  const matrix: MatrixLink = new MatrixLink(context, homeserver, users, log);
  const feed = await Feed.open(db);
  const attendance = new Attendance(ledger);
  const api = await listen({ context, feed, attendance, log }, matrix.routes);

  const routines: Routine[] = [];
  const every = (seconds: number | null, name: string, work: () => unknown): Routine => {
    const routine = new Routine(name, seconds, work, log);
    routines.push(routine);
    return routine;
  };
  const { presence, relay, retention } = config;
  // Being woken makes delivery prompt. The timers make it certain.
  ledger.on('news', every(1, 'deliver the feed', () => feed.deliver()).wake);
  ledger.on('signal', feed.signal.bind(feed));
  matrix.watch.on('up', every(null, 'resume with the homeserver', () => matrix.resume()).wake);
  ledger.on('command', every(5, 'answer commands', () => answerCommands(context, log)).wake);
  every(2, 'wake the relay', () => matrix.relay.wakeAll()).wake();
  every(1, 'probe the homeserver', () => matrix.watch.probe()).wake();
  every(relay.catch_up_seconds, 'catch up', () => matrix.catchUp.everywhere());
  every(1, 'look behind gaps', () => matrix.catchUp.behindGaps());
  every(presence.matrix_refresh_seconds, 'renew presence', () => matrix.copier.renew());
  every(Math.min(2, presence.offline_after_seconds / 4), 'call the roll', () => attendance.callTheRoll());
  every(presence.offline_after_seconds / 4, 'ping the sockets', api.sockets.ping.bind(api.sockets));
  every(1, 'enforce deadlines', () => enforceDeadlines(ledger));
  every(retention.sweep_seconds, 'enforce retention', () => sweep(ledger));
  log.info({ host: config.api.host, port: config.api.port }, 'listening');

  return {
    async stop() {
      for (const routine of routines) routine.stop();
      await api.close();
      await matrix.stop();
      await closeDatabase(db);
    },
  };
}
