// Making and ending a pause, and telling those whom it concerns.
import { BROADCAST } from '../domain/ids.ts';
import type { NewPause, Pause } from '../domain/model.ts';
import { saveLoopState } from '../store/channels.ts';
import { deletePause, insertPause } from '../store/pauses.ts';
import { publishProfile } from './peers.ts';
import type { Tx } from './tx.ts';

function tellOfPause(tx: Tx, pause: NewPause, type: 'paused' | 'resumed'): void {
  const { channel_id, instance_id, reason } = pause;
  const news =
    type === 'paused'
      ? { type, channel_id, instance_id, reason, paused_by: pause.paused_by }
      : { type, channel_id, instance_id, reason: null };
  if (channel_id === null) tx.tellEveryone(BROADCAST, news);
  else tx.tellMembers(channel_id, news);
}

/** Each Commons has its own loop guard, so holds are not shared. */
async function tellPeers(tx: Tx, { channel_id, ends_at }: NewPause): Promise<void> {
  if (channel_id !== null && ends_at === null) await publishProfile(tx, channel_id);
}

export async function impose(tx: Tx, pause: NewPause): Promise<void> {
  await insertPause(tx.db, pause);
  tellOfPause(tx, pause, 'paused');
  if (!pause.peer_id) await tellPeers(tx, pause);
}

export async function lift(tx: Tx, pause: Pause): Promise<void> {
  await deletePause(tx.db, pause.id);
  if (pause.ends_at && pause.channel_id !== null) await saveLoopState(tx.db, pause.channel_id, null);
  tellOfPause(tx, pause, 'resumed');
  if (!pause.peer_id) await tellPeers(tx, pause);
}
