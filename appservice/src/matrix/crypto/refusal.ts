// Events of an encrypted room that a homeserver could have made in their sender's name. No agent is given them.
import { hash } from 'node:crypto';
import { isOutsider } from '../../domain/allowed-people.ts';
import { isVirtual, type RoomId, SYSTEM } from '../../domain/ids.ts';
import { literal } from '../../domain/markdown.ts';
import type { Channel } from '../../domain/model.ts';
import type { Inbound } from '../../ledger/inbound.ts';
import { ensureInstance } from '../../ledger/lookups.ts';
import type { Tx } from '../../ledger/tx.ts';
import type { Db } from '../../store/database.ts';
import { claimCiphertext, claimEvent, describeEvent, hasEarlierRoom } from '../../store/events.ts';
import type { RoomEvent } from '../codec/wire.ts';
import { needsEncryption } from './events.ts';

/** A `copy` repeats an earlier event's ciphertext, and one that was `moved` answers or edits what its sender did not choose. */
export type Doubt = 'plain' | 'copy' | 'moved';

const NOTICES: Record<Doubt, string> = {
  plain:
    'no agent was given your message, because it was not encrypted and this room is. ' +
    'Please send it again from an app that supports encryption.',
  copy: 'no agent was given this, because it is an exact copy of something that you sent before. A homeserver may have repeated it.',
  moved:
    'no agent was given your message, because a homeserver has changed which message it belongs to. Please send it again.',
};

/** A sender is told of each kind of refusal once in such a span, so that a backlog cannot flood the room. */
const NOTICE_MS = 60_000;

/**
 * The time before which a read of a room may find plain events. `before` is the channel as that read began. A homeserver
 * can give an event any date, so dates count only in the read that finds the room encrypted, or in the channel's first.
 */
export async function plainUntil(
  db: Db,
  before: Channel & { room_id: RoomId },
  encryptedAt: number | undefined,
): Promise<number> {
  const { encrypted, catch_up_position, room_is_ours, channel_id, room_id } = before;
  if (encryptedAt === undefined) return 0;
  const isFirst =
    catch_up_position === 0 && !room_is_ours && !(await hasEarlierRoom(db, channel_id, room_id));
  return !encrypted || isFirst ? encryptedAt : 0;
}

/** Why an event cannot be believed, if it cannot. It notes the ciphertext of one that can. */
export async function doubtAbout(
  { db }: Tx,
  event: RoomEvent,
  { source, facts }: Pick<Inbound, 'source' | 'facts'>,
  mayBePlain: () => boolean | Promise<boolean>,
): Promise<Doubt | null> {
  if (facts.length === 0) return null;
  if (!event.decrypted) return needsEncryption(event) && !(await mayBePlain()) ? 'plain' : null;
  if (event.decrypted.wasMoved) return 'moved';
  return (await claimCiphertext(db, source, event.decrypted.signature)) ? null : 'copy';
}

/** Returns whether the event was new. */
export async function refuse(
  tx: Tx,
  { source, sender }: Pick<Inbound, 'source' | 'sender'>,
): Promise<boolean> {
  if (!(await claimEvent(tx.db, source, sender))) return false;
  await describeEvent(tx.db, source, { kind: 'refused' });
  return true;
}

/** Only people are told, since a program might answer each notice. */
export async function tellOfRefusal(
  tx: Tx,
  channel: Channel,
  { source, sender }: Inbound,
  why: Doubt,
): Promise<void> {
  if (isVirtual(sender) || isOutsider(tx, sender) || !channel.steward_id || channel.archived_at) return;
  const { instance_type, instance_name } = await ensureInstance(tx, sender);
  if (instance_type !== 'human') return;
  const text = `${literal(instance_name)}, ${NOTICES[why]}`;
  // The outbox and the homeserver both take a transaction id only once.
  const txnId = hash(
    'sha256',
    JSON.stringify([source.roomId, sender, why, Math.floor(tx.now.getTime() / NOTICE_MS)]),
  );
  await tx.enqueue(
    { channelId: channel.channel_id, by: SYSTEM },
    // An app that cannot encrypt could not read an encrypted notice either.
    { op: 'aside', messageId: null, text, ...(why === 'plain' && { plain: true }) },
    { txnId },
  );
}
