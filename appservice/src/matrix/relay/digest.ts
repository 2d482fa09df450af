import { publicUrlOf } from '../../config/schema.ts';
import { DIGEST } from '../../domain/digests.ts';
import { isVirtual, SYSTEM } from '../../domain/ids.ts';
import type { Receipt } from '../../domain/outbox.ts';
import { isJoined } from '../../domain/permissions.ts';
import { type Covered, liveAmong } from '../../store/digests.ts';
import { messagesInFull } from '../../store/history.ts';
import { currentMembers, getMember } from '../../store/members.ts';
import { encodeDigest } from '../codec/encode-digest.ts';
import { mainUserOf, type RoomJob } from './job.ts';
import { send } from './timeline.ts';

/** Where a room hides its history, a digest must not show a newcomer what was said before they came. */
async function readableByAll({ ledger, channel }: RoomJob, messages: Covered[]): Promise<Covered[]> {
  if (messages.every(({ readers }) => readers === null)) return messages;
  const people = (await currentMembers(ledger.db, channel.channel_id))
    .filter((one) => isJoined(one) || channel.history_visibility !== 'joined')
    .flatMap(({ instance_id: id }) => (isVirtual(id) ? [] : [id]));
  return messages.filter(({ readers }) => readers === null || people.every((id) => readers.includes(id)));
}

/** In a room without the bot, an agent that is a member sends it. */
export async function sendDigest(job: RoomJob<'digest'>): Promise<Receipt | null> {
  const { ledger, channel, entry } = job;
  const { db, names, config } = ledger;
  // Even with nothing left it is sent: an earlier try may have landed, and only its id lets it be redacted.
  const covered = await liveAmong(db, entry.operation.messageIds);
  const ids = (await readableByAll(job, covered)).slice(-DIGEST.lines).map((one) => one.message_id);
  const listed = (await messagesInFull(db, ids))
    .sort((a, b) => ids.indexOf(a.message_id) - ids.indexOf(b.message_id))
    .map((one) => ({ ...one, sender: names.matrixId(one.sender_id), name: one.sender_name }));
  const digest = encodeDigest({
    count: covered.length,
    authors: new Set(covered.map((one) => one.sender_id)).size,
    listed,
    url: `${publicUrlOf(config)}/dashboard#/talk?channel=${encodeURIComponent(channel.channel_id)}`,
    encrypted: channel.encrypted,
  });
  const sender_id = isJoined(await getMember(db, channel.channel_id, SYSTEM)) ? SYSTEM : mainUserOf(job);
  return send({ ...job, entry: { ...entry, sender_id } }, digest);
}
