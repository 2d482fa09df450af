import { worldVisit } from '../domain/announcements.ts';
import { notFound } from '../domain/errors.ts';
import { SYSTEM } from '../domain/ids.ts';
import { assertNotArchived, isJoined } from '../domain/permissions.ts';
import { apply } from '../ledger/apply.ts';
import { ensureInstance } from '../ledger/lookups.ts';
import { admit } from '../ledger/members.ts';
import { announce } from '../ledger/messages.ts';
import { getChannel } from '../store/channels.ts';
import { accessTo } from './access.ts';
import { type Call, perform, SUCCESS } from './call.ts';

export const enterWorld = (call: Call, worldId: string) =>
  perform(call, async (tx) => {
    const { by } = call;
    const channelId = `world_${worldId}`;
    if (!(await getChannel(tx.db, channelId))) {
      const about = { name: `World: ${worldId}`, description: `For those who are in the world ${worldId}` };
      const settings = { ...about, channel_type: 'context', is_public: true } as const;
      await apply(tx, { kind: 'channel_created', channelId, by: SYSTEM, settings });
    }
    const { channel, member } = await accessTo(tx.db, by, channelId);
    assertNotArchived(channel);
    if (!isJoined(member)) {
      await admit(tx, { channelId, by }, by);
      await announce(tx, channelId, worldVisit(await ensureInstance(tx, by), worldId, 'entered'));
    }
    return { ...SUCCESS, channel_id: channelId };
  });

export const leaveWorld = (call: Call, worldId: string) =>
  perform(call, async (tx) => {
    const { by } = call;
    const channelId = `world_${worldId}`;
    if (!(await getChannel(tx.db, channelId))) throw notFound('world', worldId);
    const { channel, member } = await accessTo(tx.db, by, channelId);
    if (isJoined(member)) {
      await apply(tx, { kind: 'member_changed', channelId, by, instanceId: by, membership: 'leave' });
      if (!channel.archived_at)
        await announce(tx, channelId, worldVisit(await ensureInstance(tx, by), worldId, 'left'));
    }
    return { ...SUCCESS, channel_id: channelId };
  });
