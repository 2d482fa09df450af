import { channelsToPurge } from '../store/channels.ts';
import { pruneFeed } from '../store/feed.ts';
import { pruneAnswers } from '../store/idempotency.ts';
import { directMessagesBefore } from '../store/messages.ts';
import { pruneParked } from '../store/parked.ts';
import { pruneUnlinkedRevisions } from '../store/revisions.ts';
import { pruneTokensOfPeople } from '../store/tokens.ts';
import { purgeChannel } from './channels.ts';
import { expireMessages } from './expiry.ts';
import { queueFileDeletion } from './files.ts';
import type { Ledger } from './ledger.ts';
import { deleteMessage } from './removals.ts';
import { channelOf } from './targets.ts';

const IDEMPOTENCY_HOURS = 24;
const PARKING_HOURS = 30 * 24;
const FEED_BATCH = 5_000;
const MESSAGE_BATCH = 500;

const hoursAgo = (hours: number): Date => new Date(Date.now() - hours * 3_600_000);

/** Removes what has outlived its time, in jobs short enough not to hold up anyone's message. */
export async function sweep(ledger: Ledger): Promise<void> {
  const { db, config } = ledger;
  const { feed_hours, archived_channel_hours, direct_message_hours } = config.retention;

  for (const channelId of await channelsToPurge(db, hoursAgo(archived_channel_hours))) {
    await ledger.write((tx) => purgeChannel(tx, channelId));
  }
  const expired =
    direct_message_hours === null
      ? []
      : await directMessagesBefore(db, hoursAgo(direct_message_hours), MESSAGE_BATCH);
  for (const { channel_id: channelId, message_id: messageId } of expired) {
    await ledger.write(async (tx) => {
      const { steward_id, created_by } = await channelOf(tx, { channelId });
      await deleteMessage(tx, {
        kind: 'message_deleted',
        channelId,
        by: steward_id ?? created_by,
        messageId,
      });
    });
  }
  await expireMessages(ledger);
  let pruned;
  do pruned = await ledger.write((tx) => pruneFeed(tx.db, hoursAgo(feed_hours), FEED_BATCH));
  while (pruned === FEED_BATCH);
  await pruneAnswers(db, hoursAgo(IDEMPOTENCY_HOURS));
  await pruneTokensOfPeople(db, hoursAgo(config.people.token_hours));
  await pruneParked(db, hoursAgo(PARKING_HOURS));
  await pruneUnlinkedRevisions(db);
  // For the files of those revisions, and any that the homeserver did not delete when it was first asked.
  await ledger.write(queueFileDeletion);
}
