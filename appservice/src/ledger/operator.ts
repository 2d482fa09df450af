import type { Announcement } from '../domain/announcements.ts';
import { type ChannelId, type InstanceId, type MessageId, NOTICES, SYSTEM } from '../domain/ids.ts';
import { isJoined } from '../domain/permissions.ts';
import { getChannel } from '../store/channels.ts';
import { getMember } from '../store/members.ts';
import { createChannel } from './channels.ts';
import { admit } from './members.ts';
import { announce } from './messages.ts';
import { operatorOf } from './people.ts';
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

/** Beside the message concerned if the operator is there, and otherwise in a private channel with the bot. */
export async function tellOperator(
  tx: Tx,
  news: Announcement,
  about?: { channel_id: ChannelId; message_id: MessageId },
): Promise<void> {
  const operator = await operatorOf(tx);
  if (operator === null) return;
  if (
    about &&
    (await hasBot(tx, about.channel_id)) &&
    isJoined(await getMember(tx.db, about.channel_id, operator))
  ) {
    await announce(tx, about.channel_id, addressedTo([operator], news), about.message_id);
    return;
  }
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
