import { SYSTEM } from '../domain/ids.ts';
import { channelsInOurRooms, linkedChannels } from '../store/channels.ts';
import { guestsFrom } from '../store/members.ts';
import { ownProposals } from '../store/patterns.ts';
import { getSetting, putSetting } from '../store/settings.ts';
import { publishTally } from './cards.ts';
import { changeMember, unlink } from './members.ts';
import { recount } from './promotion.ts';
import type { Tx } from './tx.ts';

/** Brings rooms, guests and tallies into line when the config's lists of servers have changed. It runs at every start. */
export async function followServerLists(tx: Tx): Promise<void> {
  const lists = JSON.stringify(tx.config.federation);
  const before = await getSetting(tx.db, 'server_lists');
  await putSetting(tx.db, 'server_lists', lists);
  if (before === null || before === lists) return;
  for (const server of tx.config.federation.denied_servers.filter((one) => one !== tx.names.server)) {
    for (const { channel_id: channelId, instance_id: instanceId } of await guestsFrom(tx.db, server)) {
      const reason = 'Their server is denied.';
      await changeMember(
        tx,
        { kind: 'member_changed', channelId, by: SYSTEM, instanceId, membership: 'leave', reason },
        null,
      );
    }
  }
  for (const { channel_id, foreign_maker } of await linkedChannels(tx.db)) {
    if (foreign_maker !== null && tx.trustOf(foreign_maker) === 'denied') await unlink(tx, channel_id);
  }
  for (const channelId of await channelsInOurRooms(tx.db))
    await tx.enqueue({ channelId, by: SYSTEM }, { op: 'acl' });
  for (const pattern of await ownProposals(tx.db)) {
    await publishTally(tx, pattern);
    await recount(tx, pattern);
  }
}
