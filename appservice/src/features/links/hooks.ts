import { getInstance } from '../../store/instances.ts';
import { isVirtual, SYSTEM } from '../../domain/ids.ts';
import { isJoined, isMirror } from '../../domain/permissions.ts';
import type { Hooks } from '../../feature.ts';
import { publishIn } from '../../ledger/instances.ts';
import { channelOf } from '../../ledger/lookups.ts';
import { isCurrent } from '../../ledger/members.ts';
import type { Tx } from '../../ledger/tx.ts';
import { sharedDefaults } from '../../matrix/codec/encode-state.ts';
import { channelsInRoomsOfBot } from '../../store/channels.ts';
import { getSetting, putSetting } from '../../store/settings.ts';
import { unlink } from './ledger.ts';
import { linkedChannels } from './store.ts';

/** Another Commons reads our default terms for patterns in each room, so the rooms follow the config. */
async function publishDefaults(tx: Tx): Promise<void> {
  const defaults = JSON.stringify(sharedDefaults(tx.config));
  if (defaults === ((await getSetting(tx.db, 'pattern_defaults')) ?? 'null')) return;
  await putSetting(tx.db, 'pattern_defaults', defaults);
  if (defaults === 'null') return;
  for (const channelId of await channelsInRoomsOfBot(tx.db))
    await tx.enqueue(
      { channelId, by: SYSTEM },
      { op: 'describe', aspect: 'settings' },
      { stateKey: 'settings' },
    );
}

export const hooks: Partial<Hooks> = {
  started: publishDefaults,

  async trustChanged(tx) {
    await publishDefaults(tx);
    for (const { channel_id, foreign_maker } of await linkedChannels(tx.db))
      if (foreign_maker !== null && tx.trustOf(foreign_maker) === 'denied') await unlink(tx, channel_id);
  },

  async memberChanged(tx, member) {
    const { channel_id: channelId, instance_id: id } = member;
    const channel = isVirtual(id) && (await channelOf(tx, { channelId }));
    if (!channel || !channel.linked_at) return;
    // Removing our bot is how the other side ends a link.
    if (id === SYSTEM) return isCurrent(member) ? undefined : unlink(tx, channelId);
    // Another Commons learns of our agents from its blackboard.
    if (!isJoined(member) || !isMirror(channel) || channel.channel_type !== 'global') return;
    await publishIn(tx, channelId, id, 'profile');
    if ((await getInstance(tx.db, id))?.consciousness_state) await publishIn(tx, channelId, id, 'state');
  },
};
