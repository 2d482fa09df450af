// Tries again the events that intake could not apply, since an upgrade or a repair may have removed the cause.
import { tryEach } from '../ledger/batches.ts';
import { channelOfRoom } from '../store/channels.ts';
import type { Db } from '../store/database.ts';
import { allSetAside, forgetSetAside } from '../store/set-aside.ts';
import { nullOn } from './faults.ts';
import { type Homeserver, path } from './homeserver.ts';
import type { Intake } from './intake.ts';
import { readEvents } from './reader.ts';

/** Each is fetched anew, so what was redacted or has expired meanwhile does not come back. */
export async function retrySetAside(db: Db, homeserver: Homeserver, intake: Intake): Promise<void> {
  await tryEach(await allSetAside(db), async (one) => {
    // Outside a channel it was an invitation, and catch-up looks for those.
    const reader = (await channelOfRoom(db, one.room_id))?.steward_id;
    const event =
      reader &&
      (await homeserver
        .call(reader, 'GET', path`/v3/rooms/${one.room_id}/event/${one.event_id}`)
        .catch(nullOn('M_NOT_FOUND', 'M_FORBIDDEN')));
    const { setAside } = await intake.take(event ? readEvents([event]) : []);
    if (setAside === 0) await forgetSetAside(db, one);
  });
}
