import { publicUrlOf } from '../config/schema.ts';
import { SYSTEM } from '../domain/ids.ts';
import { channelsInRoomsOfBot } from '../store/channels.ts';
import { getSetting, putSetting } from '../store/settings.ts';
import type { Tx } from './tx.ts';

/** A room is made with its widget. When our address has changed, those that exist are brought up to date. */
export async function followAddress(tx: Tx): Promise<void> {
  const url = publicUrlOf(tx.config);
  if ((await getSetting(tx.db, 'widget_url')) === url) return;
  for (const channelId of await channelsInRoomsOfBot(tx.db))
    await tx.enqueue({ channelId, by: SYSTEM }, { op: 'widget' });
  await putSetting(tx.db, 'widget_url', url);
}
