import { type EventId, isVirtual } from '../../domain/ids.ts';
import { resendEncrypted } from '../../ledger/resending.ts';
import { needsEncryption } from '../crypto/events.ts';
import { readTimeline } from '../reader.ts';
import { mainUserOf, type RoomJob } from './job.ts';

const PAGE = 100;

/** Reads the room back to where a person encrypted it. All that left in plain is ahead of this in the lane, and has landed. */
export async function replacePlainEvents(job: RoomJob<'replace_plain'>): Promise<void> {
  const { homeserver, ledger, channel, room } = job;
  const plain: EventId[] = [];
  let from: string | undefined;
  do {
    const { events, end } = await readTimeline(homeserver, mainUserOf(job), room, {
      dir: 'b',
      limit: PAGE,
      from,
    });
    for (const event of events) {
      if (event.event_id === job.entry.operation.since)
        return ledger.write((tx) => resendEncrypted(tx, channel.channel_id, room, plain));
      if (needsEncryption(event) && isVirtual(ledger.names.instanceId(event.sender)))
        plain.push(event.event_id);
    }
    from = end;
  } while (from !== undefined);
}
