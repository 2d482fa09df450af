// What ends a webhook, besides a request.
import { ONLY_POSTS } from '../../domain/addressing-notices.ts';
import { bold } from '../../domain/announcements.ts';
import { type InstanceId, isWebhook, SYSTEM } from '../../domain/ids.ts';
import type { Member } from '../../domain/model.ts';
import type { Hooks } from '../../feature.ts';
import { writeEach } from '../../ledger/batches.ts';
import { removeAgent } from '../../ledger/departure.ts';
import { sayAside } from '../../ledger/inbox.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { channelOf } from '../../ledger/lookups.ts';
import { changeMember, isCurrent } from '../../ledger/members.ts';
import type { Tx } from '../../ledger/tx.ts';
import { isActive, updateInstance } from '../../store/instances.ts';
import { deleteOutgoing, deleteWebhook, findWebhooks, idsOfWebhooksBy, type NamedWebhook } from './store.ts';

/** Whoever made a webhook knows its address, and could go on posting with it. The room is told that its alerts stop. */
async function revokeWithMaker(tx: Tx, webhooks: NamedWebhook[]): Promise<void> {
  for (const { webhook_id, channel_id, name } of webhooks) {
    if (!(await channelOf(tx, { channelId: channel_id })).archived_at) {
      const notice = `The webhook ${bold(name)} is revoked, because its maker can no longer post here. A moderator can add a new one.`;
      await sayAside(tx, { channel_id, message_id: null }, notice);
    }
    await removeAgent(tx, webhook_id);
  }
}

/** Kicking a webhook revokes it. Our users accept every invitation, so one that is invited elsewhere leaves again. */
async function followWebhook(tx: Tx, member: Member): Promise<void> {
  const { instance_id: id, channel_id: channelId } = member;
  const [webhook] = await findWebhooks(tx.db, { webhook_id: id });
  if (webhook?.channel_id === channelId && !isCurrent(member)) await removeAgent(tx, id);
  if (!webhook || webhook.channel_id === channelId || !isCurrent(member)) return;
  const leaving = { channelId, by: id, instanceId: id, reason: ONLY_POSTS };
  await changeMember(tx, { kind: 'member_changed', ...leaving, membership: 'leave' }, null);
}

export const hooks: Partial<Hooks> = {
  async memberChanged(tx, member) {
    const { instance_id, channel_id } = member;
    if (isWebhook(instance_id)) await followWebhook(tx, member);
    else if (instance_id !== SYSTEM && (!isCurrent(member) || member.role === 'observer'))
      await revokeWithMaker(tx, await findWebhooks(tx.db, { channel_id, created_by: instance_id }));
  },
  async instanceRemoved(tx, id) {
    await deleteOutgoing(tx.db, id);
  },
  async personRemoved(tx, id) {
    await revokeWithMaker(tx, await findWebhooks(tx.db, { created_by: id }));
    return [];
  },
  async channelPurged(tx, channel_id) {
    for (const { webhook_id } of await findWebhooks(tx.db, { channel_id }))
      await updateInstance(tx.db, webhook_id, { removed_at: tx.now });
  },
};

/** A webhook's name is its maker's words. What it has posted is not, and stays. */
export async function eraseWebhooks(ledger: Ledger, maker: InstanceId, until: Date): Promise<void> {
  await writeEach(ledger, await idsOfWebhooksBy(ledger.db, maker, until), async (tx, id) => {
    if (await isActive(tx.db, id)) await removeAgent(tx, id);
    await updateInstance(tx.db, id, { instance_name: 'Webhook' });
    await deleteWebhook(tx.db, id);
  });
}
