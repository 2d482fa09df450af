// A person has one name, and may have another in each room. A member event does not say which of the two it carries.
import { type InstanceId, isVirtual, SYSTEM } from '../domain/ids.ts';
import type { Channel, Instance } from '../domain/model.ts';
import { isJoined } from '../domain/permissions.ts';
import { updateInstance } from '../store/instances.ts';
import { clearNicknames, getMember, saveMember } from '../store/members.ts';
import { defaultName } from './lookups.ts';
import type { Tx } from './tx.ts';

export async function rename(tx: Tx, id: InstanceId, instance_name: string): Promise<void> {
  await updateInstance(tx.db, id, { instance_name });
  await clearNicknames(tx.db, id, instance_name);
  tx.signals.push({ type: 'renamed', instance_id: id, instance_name });
}

/** Takes the name in a member's own event, before their membership is stored. It holds for this room alone. */
export async function takeDisplayName(tx: Tx, channel: Channel, who: Instance, name: string): Promise<void> {
  const { channel_id: channelId, steward_id } = channel;
  const { instance_id: id, instance_name, instance_type } = who;
  if (isVirtual(id)) return;
  const isForeign = tx.names.isForeign(id);
  if (isForeign && instance_type !== 'human') return rename(tx, id, name);
  const before = await getMember(tx.db, channelId, id);
  // A join carries the profile's name, which serves until the profile has been read.
  const isFirst = instance_name === defaultName(id) && !isJoined(before);
  const nickname = isFirst || name === instance_name ? null : name;
  if (nickname !== (before?.nickname ?? null)) await saveMember(tx.db, channelId, id, { nickname });
  if (name === instance_name || name === before?.nickname) return;
  if (isFirst) await rename(tx, id, name);
  if (!isFirst || !isForeign)
    await tx.enqueue({ channelId, by: steward_id ?? SYSTEM }, { op: 'read_profile', instanceId: id });
}
