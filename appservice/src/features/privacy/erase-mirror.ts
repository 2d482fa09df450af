// The mirror's half of an erasure. Each step can be repeated. erase-rooms.ts redacts what the rooms hold.
import { isVirtual, SYSTEM } from '../../domain/ids.ts';
import type { Channel, Instance } from '../../domain/model.ts';
import { writeEach } from '../../ledger/batches.ts';
import { changeChannel } from '../../ledger/channel-changes.ts';
import { directSettings } from '../../ledger/channels.ts';
import { publishLatest } from '../../ledger/instances.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { defaultName } from '../../ledger/lookups.ts';
import { dropReaction } from '../../ledger/reactions.ts';
import { forgetMessage } from '../../ledger/removals.ts';
import type { Tx } from '../../ledger/tx.ts';
import { getChannel, updateChannel } from '../../store/channels.ts';
import { updateInstance } from '../../store/instances.ts';
import { clearNicknames } from '../../store/members.ts';
import { ABOUT_ANYONE, type Erasure, UNREAD_ROOM } from './schemas.ts';
import * as store from './store.ts';
import { isAbout, renamed } from './traces.ts';

export async function requestErasure(tx: Tx, { instance_id, instance_name }: Instance): Promise<void> {
  const earlier = await store.getErasure(tx.db, instance_id);
  const nicknames = await clearNicknames(tx.db, instance_id);
  const names = [...new Set([instance_name, ...nicknames, ...(earlier?.progress.names ?? [])])];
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

/** The rows are found outside the ledger's lock, and removed in short jobs. */
export async function eraseFromMirror(ledger: Ledger, erasure: Erasure): Promise<void> {
  const { db, names } = ledger;
  const { instance_id: id, requested_at: until } = erasure;
  await store.deleteTraces(db, erasure);
  for await (const messages of store.messagesBy(db, id, until))
    await writeEach(ledger, messages, (tx, { message_id }) => forgetMessage(tx, message_id));
  await writeEach(ledger, await store.reactionsBy(db, id, until), (tx, { channel_id, ...key }) =>
    dropReaction(tx, channel_id, key),
  );
  for (const table of ledger.features.flatMap((feature) => Object.values(feature.tables ?? {})))
    if ('erase' in table) await table.erase(ledger, id, until);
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
