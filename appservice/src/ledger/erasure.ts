// The mirror's half of an erasure. Each step can be repeated. matrix/erasure redacts what the rooms hold.
import { ABOUT_ANYONE, type Erasure, isAbout, renamed, UNREAD_ROOM } from '../domain/erasure.ts';
import { type InstanceId, isVirtual, type PatternId, SYSTEM } from '../domain/ids.ts';
import type { Channel, Instance } from '../domain/model.ts';
import { getChannel, updateChannel } from '../store/channels.ts';
import * as store from '../store/erasures.ts';
import { liveEventsOf } from '../store/events.ts';
import { updateInstance } from '../store/instances.ts';
import { findPattern, updatePattern } from '../store/patterns.ts';
import { writeEach } from './batches.ts';
import { publishTally, refreshCard } from './cards.ts';
import { changeChannel, directSettings } from './channels.ts';
import { publishLatest } from './instances.ts';
import type { Ledger } from './ledger.ts';
import { defaultName } from './people.ts';
import { publishPattern, tellOfPattern } from './promotion.ts';
import { dropReaction } from './reactions.ts';
import { deleteMessage, forgetMessage } from './removals.ts';
import { redact } from './targets.ts';
import type { Tx } from './tx.ts';

export async function requestErasure(tx: Tx, { instance_id, instance_name }: Instance): Promise<void> {
  const earlier = await store.getErasure(tx.db, instance_id);
  const names = [...new Set([instance_name, ...(earlier?.progress.names ?? [])])];
  await store.startErasure(tx.db, {
    instance_id,
    requested_at: tx.now,
    finished_at: null,
    progress: { names, until: tx.now.getTime(), rooms: null, room: UNREAD_ROOM, redacted: 0, kept: [] },
  });
  await updateInstance(tx.db, instance_id, {
    instance_name: defaultName(instance_id),
    metadata: {},
    current_activity: null,
    current_phase: null,
    consciousness_state: null,
  });
  if (isVirtual(instance_id)) await publishLatest(tx, instance_id, 'profile');
}

/** What is to go is found outside the ledger's lock, and taken out in short jobs. */
export async function eraseFromMirror(ledger: Ledger, erasure: Erasure): Promise<void> {
  const { db, names } = ledger;
  const { instance_id: id, requested_at: until } = erasure;
  await store.deleteTraces(db, erasure);
  for await (const messages of store.messagesBy(db, id, until))
    await writeEach(ledger, messages, (tx, { message_id }) => forgetMessage(tx, message_id));
  await writeEach(ledger, await store.reactionsBy(db, id, until), (tx, { channel_id, ...key }) =>
    dropReaction(tx, channel_id, key),
  );
  await writeEach(ledger, await store.patternsTouchedBy(db, id), (tx, { pattern_id }) =>
    strikeFromPattern(tx, pattern_id, erasure),
  );
  const theirs = await store.channelsOf(db, id);
  // Those whose rooms will be read. Elsewhere the name is someone else's, and Matrix would keep the notice.
  const reached = new Set([...ABOUT_ANYONE, ...theirs.map((channel) => channel.channel_id)]);
  for await (const notices of store.messagesBy(db, SYSTEM, new Date())) {
    const about = notices.filter(
      (notice) => reached.has(notice.channel_id) && isAbout(notice, erasure, names),
    );
    await writeEach(ledger, about, (tx, { message_id }) => forgetMessage(tx, message_id));
  }
  await writeEach(ledger, theirs, (tx, channel) => rename(tx, channel, erasure));
}

/** A promoted pattern is the library's. It keeps its wording and its count, with the bot in their place. */
async function strikeFromPattern(tx: Tx, pattern_id: PatternId, erasure: Erasure): Promise<void> {
  const { instance_id: id } = erasure;
  const found = await findPattern(tx.db, { pattern_id });
  if (!found || found.proposed_at > erasure.requested_at) return;
  // A card that is still there is the bot's, posted for them.
  const { channel_id: channelId, message_id: messageId } = found;
  if (found.proposed_by === id)
    await deleteMessage(tx, { kind: 'message_deleted', channelId, by: SYSTEM, messageId });
  const before = (await findPattern(tx.db, { pattern_id })) ?? found;
  const unnamed = (one: InstanceId) => (one === id ? SYSTEM : one);
  const pattern = await updatePattern(tx.db, pattern_id, {
    proposed_by: unnamed(before.proposed_by),
    ...(before.status !== 'proposed' && { voters: before.voters.map(unnamed) }),
    ...(before.closed_by === id && { closed_by: SYSTEM, closed_reason: null }),
  });
  tellOfPattern(tx, pattern, 'tally');

  const channel = await getChannel(tx.db, channelId);
  if (channel?.foreign_maker !== null) return;
  // Every earlier tally and version names them. The new ones go first, so the room is never without.
  const earlier = await liveEventsOf(tx.db, messageId);
  await refreshCard(tx, pattern);
  await (pattern.promoted_at ? publishPattern : publishTally)(tx, pattern);
  for (const event of earlier) {
    if (['tally', 'standing', 'pattern'].includes(event.kind))
      await redact(tx, event, { channelId, by: event.sender_id ?? SYSTEM });
  }
}

async function rename(tx: Tx, channel: Channel, { instance_id: id, progress }: Erasure): Promise<void> {
  const { channel_id: channelId, dm_pair: pair } = channel;
  if (!(await getChannel(tx.db, channelId))) return;
  const other = pair?.find((side) => side !== id);
  const plain = defaultName(id);
  const name =
    other === undefined
      ? progress.names.reduce(
          (sofar, old) => renamed(renamed(sofar, old, plain), tx.names.shown(id, old), plain),
          channel.name,
        )
      : (await directSettings(tx, id, other)).name;
  if (name === channel.name) return;
  if (channel.room_is_ours && !pair) {
    await changeChannel(
      tx,
      { kind: 'channel_changed', channelId, by: SYSTEM, aspect: 'name', change: { name } },
      null,
    );
  } else {
    // The room itself never had that name.
    await updateChannel(tx.db, channelId, { name, updated_at: tx.now });
    tx.tellMembers(channelId, { type: 'channel', channel_id: channelId, event: 'changed' });
    // Reading it renews the note from which a rebuild takes the name.
    await tx.enqueue({ channelId, by: SYSTEM }, { op: 'read_room' });
  }
}
