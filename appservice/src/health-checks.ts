// How the service notices the problems of domain/health.ts. Those that are not here are noted where they happen.
import { counted } from './domain/counted.ts';
import { CLOCK_TOLERANCE_MS, isInFuture } from './ledger/clock.ts';
import type { Ledger } from './ledger/ledger.ts';
import type { MatrixLink } from './matrix/link.ts';
import { databaseTimes } from './store/clock.ts';
import { ping } from './store/database.ts';
import { databaseIsFull, diskProblem } from './store/disk.ts';
import { countWaitingSince, relayTrouble } from './store/outbox.ts';
import { lastDiskFull } from './store/pool.ts';
import { countSetAside } from './store/set-aside.ts';

const STORED = { everySeconds: 2 };
/** On a full disk some writes still succeed, so one refusal counts for this long. */
const FULL_MS = 5_000;
const BEHIND_SECONDS = 60;
/** The homeserver has hung when it has been silent for this many times `health.slow_seconds`. */
const HUNG_FACTOR = 5;
/** A person has waited too long after this many times `health.slow_seconds`. */
const WAITING_FACTOR = 10;
export const PULSE_SECONDS = 0.25;

const seconds = (ms: number): string => `${(ms / 1000).toLocaleString('en', { maximumFractionDigits: 1 })} s`;

export function addHealthChecks(ledger: Ledger, { watch }: MatrixLink): void {
  const { db, config, health } = ledger;
  const slowMs = config.health.slow_seconds * 1000;

  health.check('database_down', () => ping(db).then(() => null), {
    ifSilent: 'A trivial query got no answer.',
  });
  const onDisk = async (name: 'disk_full' | 'disk_low') => {
    const found = await diskProblem(config.health);
    return found?.name === name ? found.detail : null;
  };
  health.check('disk_low', () => onDisk('disk_low'), STORED);
  // A load balancer sends no writes to a replica that is not ready, so the check has to try one itself.
  let hadRoomAt = -Infinity;
  health.check('disk_full', async () => {
    const [now, refusedAt] = [performance.now(), lastDiskFull()];
    if (now - refusedAt < FULL_MS || (refusedAt > hadRoomAt && (await databaseIsFull(db))))
      return 'PostgreSQL has found no space for a write.';
    hadRoomAt = now;
    return onDisk('disk_full');
  });

  health.check('homeserver_down', () => watch.fault && `The relay is paused: ${watch.fault}.`);
  health.check('homeserver_hung', () =>
    watch.silentMs > HUNG_FACTOR * slowMs ? `It has been silent for ${seconds(watch.silentMs)}.` : null,
  );
  health.check(
    'relay_behind',
    async () => {
      const count = watch.fault === null ? await countWaitingSince(db, BEHIND_SECONDS) : 0;
      return count === 0 ? null : `That is so for ${counted(count, 'event')}.`;
    },
    STORED,
  );
  health.check(
    'people_waiting',
    async () => {
      const since = watch.fault === null ? (await relayTrouble(db)).awaited_since : null;
      const ms = since ? Date.now() - since.getTime() : 0;
      return ms > WAITING_FACTOR * slowMs ? `It has waited for ${seconds(ms)}.` : null;
    },
    STORED,
  );
  health.check(
    'relay_retrying',
    async () => {
      const { retrying, fault } = await relayTrouble(db);
      return fault && `That is so for ${counted(retrying, 'event')}: ${fault}.`;
    },
    STORED,
  );
  ledger.on('relayed', ({ entry, outcome }) => {
    if (outcome === 'failed' && entry.operation.op === 'message')
      health.note('messages_failed', `The latest was from ${entry.sender_id} in ${entry.channel_id}.`);
  });
  health.check('writes_slow', () =>
    ledger.waitingMs > slowMs ? `One has been waiting for ${seconds(ledger.waitingMs)}.` : null,
  );
  health.check(
    'events_set_aside',
    async () => {
      const count = await countSetAside(db);
      return count === 0 ? null : `That is so for ${counted(count, 'event')}.`;
    },
    STORED,
  );
  health.check(
    'clock_wrong',
    async () => {
      const before = Date.now();
      const { now, newest } = await databaseTimes(db);
      const theirs = now.getTime();
      const [ahead, behind] = [before - theirs, theirs - Date.now()];
      if (ahead > CLOCK_TOLERANCE_MS) return `It is ${seconds(ahead)} ahead of the database's.`;
      if (behind > CLOCK_TOLERANCE_MS) return `It is ${seconds(behind)} behind the database's.`;
      return newest && isInFuture({ now }, newest.getTime())
        ? `The latest is dated ${newest.toISOString()}.`
        : null;
    },
    STORED,
  );
}

/**
 * Returns a function to call every `PULSE_SECONDS`. A late call means that the process stood still. A difference
 * between the time of day and the monotonic clock means that the time of day has jumped.
 */
export function pulse({ config, health }: Ledger, onJump: (ms: number) => void): () => void {
  let last = { steady: performance.now(), ofDay: Date.now() };
  return () => {
    const now = { steady: performance.now(), ofDay: Date.now() };
    const elapsed = now.steady - last.steady;
    const jump = now.ofDay - last.ofDay - elapsed;
    last = now;
    const stall = elapsed - PULSE_SECONDS * 1000;
    if (stall > config.health.slow_seconds * 1000)
      health.note('service_stalled', `That lasted ${seconds(stall)}.`, 60);
    if (Math.abs(jump) <= CLOCK_TOLERANCE_MS) return;
    health.note('clock_jumped', `It went ${seconds(Math.abs(jump))} ${jump > 0 ? 'ahead' : 'back'}.`);
    onJump(jump);
  };
}
