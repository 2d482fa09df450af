// Deleting messages at a certain age: by their channel's retention, or by `retention.direct_message_hours`.
import { lifetimeOf } from '../../domain/retention.ts';
import { hoursAgo, tryEach, writeEach } from '../../ledger/batches.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { channelOf } from '../../ledger/lookups.ts';
import { deleteMessage, forgetMessage } from '../../ledger/removals.ts';
import { getChannel } from '../../store/channels.ts';
import {
  directMessagesBefore,
  type Expiring,
  expiringChannels,
  messagesBetween,
  pruneTombstones,
} from './store.ts';

const BATCH = 500;
/** A tombstone is kept this long, for the outbox entries and the waiting requests that still name its message. */
const TOMBSTONE_MS = 3_600_000;

/**
 * These are redacted in Matrix as well, since their rooms have no policy. A sweep takes only one batch, because the
 * redactions of a long history would otherwise fill the outbox, and agents' messages would be refused.
 */
export async function expireDirectMessages(ledger: Ledger): Promise<void> {
  const hours = ledger.config.retention.direct_message_hours;
  if (hours === null) return;
  const expired = await directMessagesBefore(ledger.db, hoursAgo(hours), BATCH);
  await writeEach(ledger, expired, async (tx, { channel_id: channelId, message_id: messageId }) => {
    const { steward_id, created_by } = await channelOf(tx, { channelId });
    await deleteMessage(tx, { kind: 'message_deleted', channelId, by: steward_id ?? created_by, messageId });
  });
}

/** Nothing is redacted, because the room's policy has every homeserver purge its own copy. */
export async function expireMessages(ledger: Ledger): Promise<void> {
  await tryEach(await expiringChannels(ledger.db), (channel) => expireIn(ledger, channel));
}

async function expireIn(ledger: Ledger, { channel_id, retention_hours }: Expiring): Promise<void> {
  const before = new Date(Date.now() - lifetimeOf(retention_hours));
  let expired: Awaited<ReturnType<typeof messagesBetween>> = [];
  do {
    expired = await messagesBetween(ledger.db, channel_id, { after: expired.at(-1), before, limit: BATCH });
    await writeEach(ledger, expired, (tx, { message_id }) => forgetMessage(tx, message_id));
    // Stops if the retention has changed, so that correcting a mistake saves the remaining messages.
    if ((await getChannel(ledger.db, channel_id))?.retention_hours !== retention_hours) return;
  } while (expired.length === BATCH);

  const aged = { sentBefore: before, deletedBefore: new Date(Date.now() - TOMBSTONE_MS), limit: BATCH };
  while ((await ledger.write((tx) => pruneTombstones(tx.db, channel_id, aged))) === BATCH);
}
