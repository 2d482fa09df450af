// What the chat core does when time runs out, and what it prunes.
import type { ChannelId } from '../domain/ids.ts';
import { DIGEST } from '../domain/digests.ts';
import type { Job } from '../feature.ts';
import { pruneAudit } from '../store/audit.ts';
import { channelsToPurge, deleteOldestMessages, getChannel } from '../store/channels.ts';
import { forgetOldestEvents } from '../store/events.ts';
import { pruneFeed } from '../store/feed.ts';
import { pruneAnswers } from '../store/idempotency.ts';
import { lapsedItems } from '../store/inbox.ts';
import { pruneParkedEvents } from '../store/parked-events.ts';
import { pruneParked } from '../store/parked.ts';
import { endedHolds } from '../store/pauses.ts';
import { pruneUnlinkedRevisions } from '../store/revisions.ts';
import { pruneRoomKeys } from '../store/room-keys.ts';
import { type OpenStream, streamsToTend } from '../store/streams.ts';
import { pruneAudienceTokens, pruneTokensOfPeople } from '../store/tokens.ts';
import { everySecond, everySweep, forEachDue, hoursAgo, tryEach } from './batches.ts';
import { purgeChannel } from './channels.ts';
import { sendDigests } from './digests.ts';
import { endLease } from './failures.ts';
import { queueFileDeletion } from './files.ts';
import { watchForLag } from './lagging.ts';
import type { Ledger } from './ledger.ts';
import { lift } from './pauses.ts';
import { silentSince, tendStream } from './streams.ts';

const IDEMPOTENCY_HOURS = 24;
const PARKING_HOURS = 30 * 24;
const PURGE_BATCH = 100;
const EVENT_BATCH = 1_000;
const FEED_BATCH = 5_000;
const AUDIT_BATCH = 5_000;

/** A long history would hold the ledger's lock for seconds if it went in one job. */
async function purgeInBatches(ledger: Ledger, id: ChannelId): Promise<void> {
  while ((await ledger.write((tx) => deleteOldestMessages(tx.db, id, PURGE_BATCH))) === PURGE_BATCH);
  const room = (await getChannel(ledger.db, id))?.room_id;
  while (room && (await ledger.write((tx) => forgetOldestEvents(tx.db, room, EVENT_BATCH))) > 0);
  await ledger.write((tx) => purgeChannel(tx, id));
}

export async function purgeArchived(ledger: Ledger): Promise<void> {
  const { db, config, features } = ledger;
  const before = hoursAgo(config.retention.archived_channel_hours);
  const kept = features.flatMap((feature) =>
    feature.keptChannels ? [feature.keptChannels(db, config)] : [],
  );
  await tryEach(await channelsToPurge(db, before, kept), (id) => purgeInBatches(ledger, id));
}

async function pruneOldFeed(ledger: Ledger): Promise<void> {
  const before = hoursAgo(ledger.config.retention.feed_hours);
  while ((await ledger.write((tx) => pruneFeed(tx.db, before, FEED_BATCH))) === FEED_BATCH);
}

async function pruneOldAudit({ db, config }: Ledger): Promise<void> {
  const hours = config.retention.audit_hours;
  if (hours !== null) while ((await pruneAudit(db, hoursAgo(hours), AUDIT_BATCH)) === AUDIT_BATCH);
}

async function pruneRecords(ledger: Ledger): Promise<void> {
  const { db, config } = ledger;
  await pruneAnswers(db, hoursAgo(IDEMPOTENCY_HOURS));
  await pruneTokensOfPeople(db, hoursAgo(config.people.token_hours));
  await pruneAudienceTokens(db);
  await pruneParked(db, hoursAgo(PARKING_HOURS));
  await pruneParkedEvents(db, hoursAgo(PARKING_HOURS));
  await pruneRoomKeys(db, hoursAgo(PARKING_HOURS));
  await pruneUnlinkedRevisions(db);
  // For the files of those revisions, and any that the homeserver did not delete when it was first asked.
  await ledger.write(queueFileDeletion);
}

export const CHAT_JOBS: Job[] = [
  {
    name: 'end lapsed leases',
    seconds: everySecond,
    run: ({ ledger }) => forEachDue(ledger, lapsedItems, endLease),
  },
  {
    name: "end the loop guard's holds",
    seconds: everySecond,
    run: ({ ledger }) => forEachDue(ledger, endedHolds, lift),
  },
  {
    name: 'tend open streams',
    seconds: everySecond,
    run: ({ ledger }) =>
      forEachDue<OpenStream>(
        ledger,
        (db, _now, one) => streamsToTend(db, silentSince(ledger), one),
        tendStream,
      ),
  },
  { name: 'send digests', seconds: () => DIGEST.seconds, run: ({ ledger }) => sendDigests(ledger) },
  watchForLag(),
  { name: 'purge archived channels', seconds: everySweep, run: ({ ledger }) => purgeArchived(ledger) },
  { name: 'prune the feed', seconds: everySweep, run: ({ ledger }) => pruneOldFeed(ledger) },
  { name: 'prune the audit log', seconds: everySweep, run: ({ ledger }) => pruneOldAudit(ledger) },
  { name: 'prune old records', seconds: everySweep, run: ({ ledger }) => pruneRecords(ledger) },
];
