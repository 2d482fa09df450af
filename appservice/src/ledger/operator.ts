import type { Announcement } from '../domain/announcements.ts';
import { type ChannelId, type InstanceId, isVirtual, NOTICES, SYSTEM } from '../domain/ids.ts';
import type { Channel } from '../domain/model.ts';
import { isJoined } from '../domain/permissions.ts';
import { getChannel } from '../store/channels.ts';
import { channelsOfLeases } from '../store/inbox.ts';
import { currentMembers, getMember } from '../store/members.ts';
import { createChannel } from './channels.ts';
import { ensureInstance, operatorOf } from './lookups.ts';
import { admit, isCurrent } from './members.ts';
import { announce } from './messages.ts';
import type { Tx } from './tx.ts';

export const addressedTo = (ids: InstanceId[], news: Announcement): Announcement => ({
  ...news,
  metadata: { ...news.metadata, addressed_to: ids },
});

/** Whether the bot can speak in a channel. */
export async function hasBot(tx: Tx, channelId: ChannelId): Promise<boolean> {
  return (
    isJoined(await getMember(tx.db, channelId, SYSTEM)) && !(await getChannel(tx.db, channelId))?.archived_at
  );
}

async function isPrivateTalk({ db }: Tx, channelId: ChannelId, operator: InstanceId): Promise<boolean> {
  const channel = await getChannel(db, channelId);
  if (!channel || channel.is_public) return false;
  const people = (await currentMembers(db, channelId)).filter((one) => one.instance_type === 'human');
  return people.length > 0 && !people.some((one) => one.instance_id === operator);
}

/**
 * Whether an agent is answering people in private, where the operator has no part. An audience token says where it
 * answers. Without one, the inbox items that it holds do.
 */
async function answersInPrivate(tx: Tx, agent: InstanceId, operator: InstanceId): Promise<boolean> {
  const { db, now } = tx;
  for (const channelId of db.audience ? [db.audience.channelId] : await channelsOfLeases(db, agent, now))
    if (await isPrivateTalk(tx, channelId, operator)) return true;
  return false;
}

/**
 * The operator, if they are to be invited to a team or a task that `creator` makes. The operator watches what agents
 * start by themselves. What a person starts is private, and so is what an agent passes on while it works on that.
 */
export async function operatorToInvite(tx: Tx, creator: InstanceId): Promise<InstanceId | null> {
  if (!tx.config.people.invite_operator_to_teams || !isVirtual(creator)) return null;
  const operator = await operatorOf(tx);
  if (operator === null || (await ensureInstance(tx, creator)).instance_type === 'human') return null;
  if (await answersInPrivate(tx, creator, operator)) return null;
  return (await tx.callHooks('worksInPrivate', creator, operator)).includes(true) ? null : operator;
}

/** What to call a channel in a notice to the operator. A private channel's name, such as a task's title, is its members' alone. */
export async function nameForOperator(tx: Tx, channel: Channel): Promise<string> {
  if (channel.dm_pair) return 'their direct messages';
  const operator = await operatorOf(tx);
  const isMember = operator !== null && isCurrent(await getMember(tx.db, channel.channel_id, operator));
  return channel.is_public || isMember ? channel.name : 'a private channel';
}

/** In the operator's private channel with the bot. */
export async function tellOperator(tx: Tx, news: Announcement): Promise<void> {
  const operator = await operatorOf(tx);
  if (operator === null) return;
  if (!(await getChannel(tx.db, NOTICES))) {
    const settings = {
      channel_type: 'team',
      name: 'Commons notices',
      description: 'What needs the operator',
    } as const;
    await createChannel(tx, { kind: 'channel_created', channelId: NOTICES, by: SYSTEM, settings });
  }
  await admit(tx, { channelId: NOTICES, by: SYSTEM }, operator);
  await announce(tx, NOTICES, addressedTo([operator], news));
}
