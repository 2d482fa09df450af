// Recovery from a clock that was ahead for a while. History sorts by time, so what was dated then would stay on top.
import type { ChannelId } from '../domain/ids.ts';
import { messagesAhead, moveBack } from '../store/clock.ts';
import { latestTime } from '../store/messages.ts';
import type { Tx } from './tx.ts';

/** Clocks may differ by this much without anything being wrong. */
export const CLOCK_TOLERANCE_MS = 60_000;
/** While the clock stays behind, not every message is to pay for finding that out. */
const LOOK_AGAIN_SECONDS = 5;

export const isInFuture = ({ now }: Pick<Tx, 'now'>, time: number): boolean =>
  time > now.getTime() + CLOCK_TOLERANCE_MS;

/**
 * Messages lie in the future either because the clock was ahead, or because it is now behind. In the first case, they
 * fit between the message before them and now, and they are moved there. Otherwise their times may be right, and are kept.
 */
export async function correctTimes(tx: Tx): Promise<void> {
  const { db, now, health } = tx;
  const ahead = await messagesAhead(db, now);
  if (!ahead || !isInFuture(tx, ahead.latest.getTime())) return;
  const { earliest, latest, before } = ahead;
  const detail = `Messages were dated up to ${latest.toISOString()}`;
  if (latest.getTime() - earliest.getTime() <= now.getTime() - before.getTime()) {
    await moveBack(db, now, latest);
    health.note('clock_jumped', `${detail}, and have been moved back.`);
  } else {
    health.note('clock_wrong', `${detail}, and it is ${now.toISOString()} here.`, LOOK_AGAIN_SECONDS);
  }
}

/** Whether a channel has messages in the future that cannot be moved. A new one must then be dated after them. */
export async function staysAhead(tx: Tx, channelId: ChannelId): Promise<boolean> {
  const isAhead = async () => isInFuture(tx, await latestTime(tx.db, channelId));
  if (!(await isAhead())) return false;
  if (tx.health.noted('clock_wrong') === null) await correctTimes(tx);
  return isAhead();
}
