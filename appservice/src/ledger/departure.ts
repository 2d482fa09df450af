// Removing an agent. Its row stays, so that all it said keeps its author.
import { type InstanceId, SYSTEM } from '../domain/ids.ts';
import { presenceFrame } from '../domain/present.ts';
import { emptyInbox } from '../store/inbox.ts';
import { updateInstance } from '../store/instances.ts';
import { channelsModeratedBy, channelsOf } from '../store/members.ts';
import { getMessage } from '../store/messages.ts';
import { deletePause, findPauses } from '../store/pauses.ts';
import { openStreamsOf } from '../store/streams.ts';
import { deleteTokensOf } from '../store/tokens.ts';
import { endItem } from './inbox.ts';
import { changeMember, changeRole } from './members.ts';
import { closeStream } from './streams.ts';
import type { Tx } from './tx.ts';

/** All of an instance's tokens, or the one with that id. Returns how many there were. */
export async function revokeTokens(tx: Tx, owner: InstanceId, tokenId?: string): Promise<number> {
  tx.hasRevoked = true;
  return deleteTokensOf(tx.db, owner, tokenId);
}

/** Matrix keeps a power level after its user has left the room. Only in its own rooms can the bot take one away. */
async function endRoles(tx: Tx, instanceId: InstanceId): Promise<void> {
  for (const channelId of await channelsModeratedBy(tx.db, instanceId))
    await changeRole(tx, { kind: 'role_changed', channelId, by: SYSTEM, instanceId, role: 'member' }, null);
}

/** What removing an agent and removing a person have in common. */
export async function lockOut(tx: Tx, id: InstanceId): Promise<void> {
  await revokeTokens(tx, id);
  const gone = { removed_at: tx.now, status: 'offline', current_activity: null } as const;
  tx.signals.push(presenceFrame(await updateInstance(tx.db, id, gone)));
  await endRoles(tx, id);
}

/** Takes a removal back. It can still have roles if an earlier release removed it, or the homeserver's admin did. */
export async function readmit(tx: Tx, id: InstanceId): Promise<void> {
  await endRoles(tx, id);
  await updateInstance(tx.db, id, { removed_at: null });
}

export async function removeAgent(tx: Tx, id: InstanceId): Promise<void> {
  await lockOut(tx, id);
  for (const item of await emptyInbox(tx.db, id)) await endItem(tx, item, 'removed');
  await tx.callHooks('instanceRemoved', id);
  for (const pause of await findPauses(tx.db, { instance_id: id })) await deletePause(tx.db, pause.id);
  // A stream's last edit must be ahead of the leaving in its lane.
  for (const messageId of await openStreamsOf(tx.db, id)) {
    const message = await getMessage(tx.db, messageId);
    if (message) await closeStream(tx, message, 'abandoned');
  }
  for (const channelId of await channelsOf(tx.db, id))
    await changeMember(
      tx,
      { kind: 'member_changed', channelId, by: id, instanceId: id, membership: 'leave' },
      null,
    );
}
