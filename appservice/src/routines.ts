import type { EventEmitter } from 'node:events';
import type { Logger } from 'pino';
import type { Context } from './actions/call.ts';
import type { PresenceTracker } from './actions/presence.ts';
import type { ApiServer } from './api/server.ts';
import type { Operation } from './domain/outbox.ts';
import type { Feed } from './feed/feed.ts';
import { addHealthChecks, pulse, PULSE_SECONDS } from './health-checks.ts';
import { everySweep } from './ledger/batches.ts';
import { CLOCK_TOLERANCE_MS, correctTimes } from './ledger/clock.ts';
import { CHAT_JOBS } from './ledger/deadlines.ts';
import type { LedgerEvents } from './ledger/ledger.ts';
import { BEAT_SECONDS, type Replicas } from './ledger/replicas.ts';
import { answerCommands } from './matrix/commands/bot.ts';
import type { MatrixLink } from './matrix/link.ts';
import { messagesAhead } from './store/clock.ts';
import { hasEncryptedChannel } from './store/devices.ts';
import { reseal } from './store/keys.ts';

interface Parts {
  context: Context;
  replicas: Replicas;
  matrix: MatrixLink;
  feed: Feed;
  presenceTracker: PresenceTracker;
  api: ApiServer;
  log: Logger;
}

/** All that the service does unasked. Being woken makes it prompt, and the timers make it certain. */
export function startRoutines({
  context,
  replicas,
  matrix,
  feed,
  presenceTracker,
  api,
  log,
}: Parts): Routine[] {
  const { ledger } = context;
  const { presence, relay, retention } = context.config;
  const routines: Routine[] = [];
  const every = (seconds: number | null, name: string, work: () => unknown): Routine => {
    const routine = new Routine(name, seconds, work, log);
    routines.push(routine);
    return routine;
  };
  const asLeader: typeof every = (seconds, name, work) =>
    every(seconds, name, () => replicas.leads && work());

  const deliver = every(1, 'deliver the feed', () => feed.deliver());
  const dismiss = every(5, 'end what revoked tokens hold', () => api.openConnections.endRevoked());
  const resume = every(null, 'resume with the homeserver', () => matrix.resume(replicas.leads));
  every(BEAT_SECONDS, 'reach the database', () => replicas.beat());
  every(1, 'probe the homeserver', () => matrix.watch.probe()).wake();
  every(Math.min(2, presence.offline_after_seconds / 4), 'expire presence', () =>
    presenceTracker.expireSilent(),
  );
  every(presence.offline_after_seconds / 4, 'ping the sockets', api.sockets.ping.bind(api.sockets));
  every(retention.sweep_seconds, 'encrypt with the current key', () => reseal(context.db)).wake();

  addHealthChecks(ledger, matrix);
  const correct = asLeader(60, 'correct times in the future', async () => {
    if (await messagesAhead(ledger.db, new Date(Date.now() + CLOCK_TOLERANCE_MS)))
      await ledger.write(correctTimes);
  });
  const takePulse = pulse(ledger, (ms) => {
    log.warn({ seconds: Math.round(ms / 1000) }, 'the clock has jumped');
    if (ms < 0) correct.wake();
  });
  every(PULSE_SECONDS, 'watch the clock', takePulse);
  const trustsClock = () => {
    takePulse();
    return ledger.health.noted('clock_jumped') === null;
  };

  const retrySetAside = asLeader(3600, 'apply the events that were set aside', () => matrix.retrySetAside());
  const answer = asLeader(5, 'answer commands', () => answerCommands(context, log));
  const wakeRelay = asLeader(2, 'wake the relay', () => matrix.relay?.wakeAll());
  asLeader(relay.catch_up_seconds, 'catch up', () => matrix.catchUp.everywhere());
  asLeader(1, 'look behind gaps', () => matrix.catchUp.behindGaps());
  asLeader(presence.matrix_refresh_seconds, 'renew presence', () => matrix.ephemeralSender.renew());
  tendDevices({ context, replicas, matrix }, asLeader);
  const jobParts = { ledger, homeserver: context.homeserver, leads: () => replicas.leads };
  for (const job of [...CHAT_JOBS, ...ledger.features.flatMap((feature) => feature.jobs ?? [])]) {
    // Sweeps delete what is old, and that cannot be undone if the clock turns out to be wrong.
    const mayRun = job.seconds === everySweep ? trustsClock : () => true;
    asLeader(job.seconds(context.config), job.name, () => mayRun() && job.run(jobParts));
  }

  // The same happens whether it was this replica that committed, or another.
  for (const source of [ledger, replicas.heard] as EventEmitter<LedgerEvents>[]) {
    source.on('news', feed.noteCommit.bind(feed)).on('news', deliver.wake);
    source.on('signal', feed.signal.bind(feed));
    source.on('revoked', dismiss.wake);
    source.on('command', answer.wake);
    source.on('outbox', (lane) => matrix.relay?.wake(lane));
  }
  replicas.heard.on('signal', context.typists.learn.bind(context.typists));
  matrix.watch.on('up', resume.wake);
  for (const routine of [resume, answer]) replicas.on('lead', routine.wake);
  for (const routine of [wakeRelay, correct, retrySetAside]) {
    replicas.on('lead', routine.wake);
    routine.wake();
  }
  return routines;
}

/** The operations after which there may be a new agent, or a newly encrypted channel. */
const BRINGS_DEVICES: Operation['op'][] = ['open_room', 'enter_room', 'member', 'describe'];

/** The jobs of end-to-end encryption. The frequent ones get their timers only once a channel is encrypted. */
function tendDevices(
  { context: { config, db, ledger }, replicas, matrix }: Pick<Parts, 'context' | 'replicas' | 'matrix'>,
  asLeader: (seconds: number | null, name: string, work: () => unknown) => Routine,
): void {
  let isInUse = false;
  const provide = asLeader(60, 'provide devices', async () => {
    if (!isInUse && (await hasEncryptedChannel(db))) {
      isInUse = true;
      provide.repeat(2);
      retry.repeat(1);
      copy.repeat(2);
    }
    await matrix.provideDevices();
  });
  const retry = asLeader(null, 'look for late room keys', () => matrix.retryParked());
  const copy = asLeader(null, 'copy room keys to the homeserver', () => matrix.copyRoomKeys());
  const inAdvance = config.encryption.devices_in_advance
    ? asLeader(60, 'make devices in advance', () => matrix.provideDevicesInAdvance())
    : undefined;
  const wake = () => {
    provide.wake();
    inAdvance?.wake();
  };
  ledger.on('relayed', ({ entry }) => {
    if (BRINGS_DEVICES.includes(entry.operation.op)) wake();
  });
  matrix.intake.on('roomEncrypted', provide.wake).on('roomEncrypted', () => {
    replicas.tell('roomEncrypted');
  });
  replicas.heard.on('roomEncrypted', provide.wake);
  replicas.on('lead', wake);
  matrix.watch.on('up', wake);
}

/** Work that is done every so often, and sooner when woken. Runs never overlap, and a failed one is only logged. */
class Routine {
  readonly #name: string;
  readonly #work: () => unknown;
  readonly #log: Logger;
  #timer: NodeJS.Timeout | undefined;
  #running = false;
  #due = false;
  #stopped = false;

  constructor(name: string, seconds: number | null, work: () => unknown, log: Logger) {
    this.#name = name;
    this.#work = work;
    this.#log = log;
    if (seconds !== null) this.repeat(seconds);
  }

  repeat(seconds: number): void {
    clearInterval(this.#timer);
    if (!this.#stopped) this.#timer = setInterval(this.wake, seconds * 1000);
  }

  readonly wake = (): void => {
    this.#due = true;
    if (!this.#running) void this.#run();
  };

  stop(): void {
    this.#stopped = true;
    clearInterval(this.#timer);
  }

  async #run(): Promise<void> {
    this.#running = true;
    while (this.#due && !this.#stopped) {
      this.#due = false;
      try {
        await this.#work();
      } catch (error) {
        this.#log.warn({ err: error }, `could not ${this.#name}`);
      }
    }
    this.#running = false;
  }
}
