// Keeps a proposal's card current in Matrix. The mirror's message stays as it was written.
import { SYSTEM, type InstanceId, isVirtual } from '../domain/ids.ts';
import type { KnownEvent, Message, Pattern } from '../domain/model.ts';
import { isJoined, LEVEL, postingRole } from '../domain/permissions.ts';
import { admittedServers } from '../domain/trust.ts';
import { getChannel } from '../store/channels.ts';
import type { Db } from '../store/database.ts';
import { liveEventsOf } from '../store/events.ts';
import { getMember } from '../store/members.ts';
import { getMessage } from '../store/messages.ts';
import { redact } from './targets.ts';
import type { Tx } from './tx.ts';

/** The bot's notice that shows the tally of a card which cannot be edited. */
export const tallyNoticeOf = async (db: Db, card: Message): Promise<KnownEvent | undefined> =>
  (await liveEventsOf(db, card.message_id, { kind: 'tally_notice' })).at(-1);

/** Only its sender can edit an event, so for a person's card, or a silenced agent's, the bot speaks beside it. */
async function keeperOf(tx: Tx, card: Message): Promise<InstanceId | null> {
  const channel = await getChannel(tx.db, card.channel_id);
  if (!channel || channel.archived_at) return null;
  // In another server's room our bot says nothing of patterns.
  const bot = channel.foreign_maker === null ? SYSTEM : null;
  if (!isVirtual(card.sender_id) || (await tallyNoticeOf(tx.db, card))) return bot;
  const member = await getMember(tx.db, card.channel_id, card.sender_id);
  return member && isJoined(member) && LEVEL[member.role] >= LEVEL[postingRole(channel)]
    ? card.sender_id
    : bot;
}

/** Tells other Commons how an open or withdrawn proposal stands. With federation closed, it only keeps up what it began. */
export async function publishTally(tx: Tx, { channel_id, pattern_id, message_id }: Pattern): Promise<void> {
  const isOpen = admittedServers(tx.config.federation).length > 0;
  if (!isOpen && (await liveEventsOf(tx.db, message_id, { kind: 'standing' })).length === 0) return;
  await tx.enqueue({ channelId: channel_id, by: SYSTEM }, { op: 'standing', patternId: pattern_id });
}

export async function refreshCard(tx: Tx, { channel_id, message_id }: Pattern): Promise<void> {
  const card = await getMessage(tx.db, message_id);
  const by = card && !card.deleted_at ? await keeperOf(tx, card) : null;
  if (by !== null) await tx.enqueue({ channelId: channel_id, by }, { op: 'tally', messageId: message_id });
}

/** Redacting a card leaves its edits readable, and they repeat its text. */
export async function redactTallies(tx: Tx, { channel_id, message_id }: Message): Promise<void> {
  for (const event of await liveEventsOf(tx.db, message_id)) {
    if (['tally', 'tally_notice', 'standing'].includes(event.kind))
      await redact(tx, event, { channelId: channel_id, by: event.sender_id ?? SYSTEM });
  }
}
