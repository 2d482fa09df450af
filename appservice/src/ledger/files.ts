// A file goes with the last message that names it. This is the ledger's half, and matrix/files.ts deletes the file.
import type { NamedFile } from '../domain/facts.ts';
import { type InstanceId, SYSTEM } from '../domain/ids.ts';
import { FILES_LANE } from '../domain/outbox.ts';
import { hasFileWork, recordEarlierFiles, recordFiles } from '../store/files.ts';
import { lengthOfLane } from '../store/outbox.ts';
import { getSetting, putSetting } from '../store/settings.ts';
import type { Tx } from './tx.ts';

/** Has the relay delete the files that no message names any more. Without an admin token they wait for one. */
export async function queueFileDeletion(tx: Tx): Promise<void> {
  if (tx.config.homeserver.admin_token === null || !(await hasFileWork(tx.db))) return;
  // One entry deletes them all. The first in the lane may have begun already, but the second has not.
  if ((await lengthOfLane(tx.db, FILES_LANE)) < 2)
    await tx.enqueue({ channelId: FILES_LANE, by: SYSTEM }, { op: 'delete_files' });
}

/** For files whose message the mirror does not hold. They go unless another message names them. */
export async function discardFiles(
  tx: Tx,
  sender: InstanceId,
  named_at: Date,
  files: NamedFile[],
): Promise<void> {
  await recordFiles(tx.db, sender, { channel_id: null, named_at }, files);
  await queueFileDeletion(tx);
}

/** Runs once, before anything can be deleted, so that no file goes which an earlier release's message names. */
export async function adoptEarlierFiles(tx: Tx): Promise<void> {
  if ((await getSetting(tx.db, 'files_recorded')) !== null) return;
  await recordEarlierFiles(tx.db);
  await putSetting(tx.db, 'files_recorded', 'true');
  await queueFileDeletion(tx);
}
