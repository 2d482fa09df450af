// What the chat core does when time runs out, and what it prunes.
import { setAside } from '../domain/announcements.ts';
import type { InboxItem } from '../domain/model.ts';
import type { Job } from '../feature.ts';
import { channelsToPurge } from '../store/channels.ts';
import { pruneFeed } from '../store/feed.ts';
import { pruneAnswers } from '../store/idempotency.ts';
import { lapsedItems, updateItem } from '../store/inbox.ts';
import { pruneParked } from '../store/parked.ts';
import { endedHolds } from '../store/pauses.ts';
import { pruneUnlinkedRevisions } from '../store/revisions.ts';
import { type OpenStream, streamsToTend } from '../store/streams.ts';
import { pruneTokensOfPeople } from '../store/tokens.ts';
import { everySecond, everySweep, forEachDue, hoursAgo, writeEach } from './batches.ts';
import { purgeChannel } from './channels.ts';
import { queueFileDeletion } from './files.ts';
import { passOn, tellOfItem } from './inbox.ts';
import type { Ledger } from './ledger.ts';
import { ensureInstance } from './lookups.ts';
import { tellOperator } from './operator.ts';
import { lift } from './pauses.ts';
import { silentSince, tendStream } from './streams.ts';
import type { Tx } from './tx.ts';

/** Frees an item that was not acknowledged, or sets it aside if it keeps coming back. */
export async function returnItem(tx: Tx, item: InboxItem): Promise<void> {
  const set_aside = item.attempts >= tx.config.agents.attempts;
  await updateItem(tx.db, item.id, {
    lease_id: null,
    leased_until: null,
    attempts: item.attempts,
    set_aside,
  });
  await passOn(tx, item);
  if (set_aside)
    await tellOperator(tx, setAside(item, (await ensureInstance(tx, item.instance_id)).instance_name), item);
  else tellOfItem(tx, item);
}

const IDEMPOTENCY_HOURS = 24;
const PARKING_HOURS = 30 * 24;
const FEED_BATCH = 5_000;

async function purgeArchived(ledger: Ledger): Promise<void> {
  const before = hoursAgo(ledger.config.retention.archived_channel_hours);
  await writeEach(ledger, await channelsToPurge(ledger.db, before), purgeChannel);
}

async function pruneOldFeed(ledger: Ledger): Promise<void> {
  const before = hoursAgo(ledger.config.retention.feed_hours);
  while ((await ledger.write((tx) => pruneFeed(tx.db, before, FEED_BATCH))) === FEED_BATCH);
}

async function pruneRecords(ledger: Ledger): Promise<void> {
  const { db, config } = ledger;
  await pruneAnswers(db, hoursAgo(IDEMPOTENCY_HOURS));
  await pruneTokensOfPeople(db, hoursAgo(config.people.token_hours));
  await pruneParked(db, hoursAgo(PARKING_HOURS));
  await pruneUnlinkedRevisions(db);
  // For the files of those revisions, and any that the homeserver did not delete when it was first asked.
  await ledger.write(queueFileDeletion);
}

export const CHAT_JOBS: Job[] = [
  {
    name: 'end lapsed leases',
    seconds: everySecond,
    run: ({ ledger }) => forEachDue(ledger, lapsedItems, returnItem),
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
  { name: 'purge archived channels', seconds: everySweep, run: ({ ledger }) => purgeArchived(ledger) },
  { name: 'prune the feed', seconds: everySweep, run: ({ ledger }) => pruneOldFeed(ledger) },
  { name: 'prune old records', seconds: everySweep, run: ({ ledger }) => pruneRecords(ledger) },
];
