// A channel's retention. Nothing is redacted: the room's policy has every homeserver purge its own copy.
import { lifetimeOf } from '../domain/retention.ts';
import { getChannel } from '../store/channels.ts';
import { type Expiring, expiringChannels, messagesBetween, pruneTombstones } from '../store/expiry.ts';
import { writeEach } from './batches.ts';
import type { Ledger } from './ledger.ts';
import { forgetMessage } from './removals.ts';

const BATCH = 500;
/** Time enough for what hangs on a message, such as an approval, to learn that it is gone. */
const TOMBSTONE_MS = 3_600_000;

export async function expireMessages(ledger: Ledger): Promise<void> {
  for (const channel of await expiringChannels(ledger.db)) await expireIn(ledger, channel);
}

async function expireIn(ledger: Ledger, { channel_id, retention_hours }: Expiring): Promise<void> {
  const before = new Date(Date.now() - lifetimeOf(retention_hours));
  let expired: Awaited<ReturnType<typeof messagesBetween>> = [];
  do {
    expired = await messagesBetween(ledger.db, channel_id, { after: expired.at(-1), before, limit: BATCH });
    await writeEach(ledger, expired, (tx, { message_id }) => forgetMessage(tx, message_id));
    // Whoever sees a mistake take its course can still save the rest.
    if ((await getChannel(ledger.db, channel_id))?.retention_hours !== retention_hours) return;
  } while (expired.length === BATCH);

  const aged = { sentBefore: before, deletedBefore: new Date(Date.now() - TOMBSTONE_MS), limit: BATCH };
  while ((await ledger.write((tx) => pruneTombstones(tx.db, channel_id, aged))) === BATCH);
}
