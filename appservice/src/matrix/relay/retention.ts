// Operations that keep Matrix from holding more than the mirror does.
import { MAX_RETENTION_HOURS } from '../../domain/retention.ts';
import { encodeAspect } from '../codec/encode-state.ts';
import { deleteUnnamedFiles } from '../files.ts';
import { actorOf, type RelayParts, type RoomJob } from './job.ts';

/** Synapse goes on using a cached policy after an empty one, so a lifetime without end takes its place first. */
export async function writeRetention(job: RoomJob): Promise<void> {
  const { channel, homeserver, ledger, room } = job;
  const steps = channel.retention_hours === null ? [MAX_RETENTION_HOURS, null] : [channel.retention_hours];
  for (const retention_hours of steps) {
    const { type, content } = encodeAspect({ ...channel, retention_hours }, 'retention', ledger.names);
    await homeserver.setState(actorOf(job), room, type, '', content);
  }
}

export async function deleteFiles({ ledger, log }: RelayParts): Promise<void> {
  if (!(await deleteUnnamedFiles(ledger)))
    log.warn('Synapse would not delete the files of deleted messages; check homeserver.admin_token');
}
