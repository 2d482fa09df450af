// Changes to a channel's settings, and what follows from them.
import { isDeepStrictEqual } from 'node:util';
import { ENDED_FOR_REMOTE_AGENT } from '../domain/digests.ts';
import type { ChannelChanged, Origin } from '../domain/facts.ts';
import { type ChannelId, type InstanceId, SYSTEM } from '../domain/ids.ts';
import { channelsReportingTo, updateChannel } from '../store/channels.ts';
import { applyRuleSince } from '../store/history-rules.ts';
import { rewriteMessage } from '../store/messages.ts';
import { openStreamsIn } from '../store/streams.ts';
import { followMode } from './digests.ts';
import { sayAside } from './inbox.ts';
import { channelOf } from './lookups.ts';
import type { Tx } from './tx.ts';

export async function changeChannel(tx: Tx, fact: ChannelChanged, origin: Origin): Promise<void> {
  const channel = await channelOf(tx, fact);
  const { channel_id } = channel;
  if (isDeepStrictEqual(channel, { ...channel, ...fact.change })) return;
  if (channel.dm_pair && fact.aspect === 'visibility') return;
  await updateChannel(tx.db, channel_id, { ...fact.change, updated_at: tx.now });
  const rule = fact.change.history_visibility;
  if (rule) {
    const history_since = new Date(Math.min(origin?.at ?? Infinity, tx.now.getTime()));
    await updateChannel(tx.db, channel_id, { history_since });
    await applyRuleSince(tx.db, channel_id, rule, history_since);
  }
  tx.tellMembers(channel_id, { type: 'channel', channel_id, event: 'changed' });
  const { matrix_mode: mode = channel.matrix_mode } = fact.change;
  // A full outbox must not refuse the switch that would empty it.
  const options = { stateKey: fact.aspect, isFree: mode !== channel.matrix_mode };
  if (!origin) await tx.enqueue(fact, { op: 'describe', aspect: fact.aspect }, options);
  if (mode !== channel.matrix_mode) await followMode(tx, channel_id, mode);
  if (!fact.change.encrypted) return;
  await followEncryption(tx, channel_id);
  if (origin)
    await tx.enqueue({ channelId: channel_id, by: SYSTEM }, { op: 'replace_plain', since: origin.eventId });
}

/** What is still being written in the channel, and the work that was asked for there, go on encrypted. */
async function followEncryption(tx: Tx, channel_id: ChannelId): Promise<void> {
  for (const { message_id, content, metadata, mentions } of await openStreamsIn(tx.db, channel_id))
    await rewriteMessage(tx.db, message_id, { content, metadata, mentions }, null);
  for (const channelId of await channelsReportingTo(tx.db, channel_id))
    await encryptChannel(tx, channelId, SYSTEM);
}

export const encryptChannel = (tx: Tx, channelId: ChannelId, by: InstanceId): Promise<void> =>
  changeChannel(
    tx,
    { kind: 'channel_changed', channelId, by, aspect: 'encryption', change: { encrypted: true } },
    null,
  );

/** An agent of another server reads a channel through Matrix, so it would miss whatever is digested. */
export async function endDigestsForRemoteAgent(tx: Tx, channel_id: ChannelId): Promise<void> {
  const who = { channelId: channel_id, by: SYSTEM };
  await changeChannel(
    tx,
    { kind: 'channel_changed', ...who, aspect: 'settings', change: { matrix_mode: 'full' } },
    null,
  );
  await sayAside(tx, { channel_id, message_id: null }, ENDED_FOR_REMOTE_AGENT);
}
