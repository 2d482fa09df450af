import { actingFor } from '../../actions/access.ts';
import { type Call, perform, performed } from '../../actions/call.ts';
import { CommonsError, notFound } from '../../domain/errors.ts';
import { type ChannelId, type InstanceId, serverOf } from '../../domain/ids.ts';
import { presentChannel } from '../../domain/present.ts';
import { assertAdmitted, trustIn } from '../../domain/trust.ts';
import { getChannel } from '../../store/channels.ts';
import { countOperations } from '../../store/outbox.ts';
import { visitRoom } from './join-room.ts';
import { assertLinkable, link, unlink } from './ledger.ts';
import { sharedChannels } from './peers.ts';
import type { LinkChannel } from './schemas.ts';
import { linkedChannels } from './store.ts';

/** It takes its turn in the ledger, so that new lists are never shown before what follows from them is committed. */
export const describeFederation = ({ ledger }: Call) =>
  ledger.write(async ({ db, config, names }) => ({
    server_name: names.server,
    ...config.federation,
    rooms_pending: await countOperations(db, 'acl'),
    links: (await linkedChannels(db)).map((channel) => presentChannel(channel, names, config.patterns)),
    shared: await sharedChannels(db, names.server),
  }));

/** The one request that waits for Matrix, so that a wrong address or a missing invitation is its answer. */
export async function linkChannel(call: Call, { room, via, channel_id, initial_members }: LinkChannel) {
  const { db, names, config } = call;
  const server = via ?? (room.includes(':') ? serverOf(room) : null);
  if (server === null)
    throw new CommonsError(
      'invalid_request',
      'via: this room id names no server, so give one that is in the room.',
    );
  if (server === names.server)
    throw new CommonsError('invalid_request', 'room: it is on this server, and a link leads to another.');
  assertAdmitted(server, trustIn(server, names.server, config.federation));
  const members: InstanceId[] = [];
  for (const given of initial_members ?? []) members.push((await actingFor(call, given)).instance_id);
  const taken = channel_id ? await getChannel(db, channel_id) : null;
  if (taken && taken.foreign_maker === null) await assertLinkable(db, taken);

  const visit = await visitRoom(call, room, server);
  return perform(call, async (tx) => {
    if (!names.isForeign(visit.maker))
      throw new CommonsError(
        'invalid_request',
        'room: it was made on this server, and a link leads to another.',
      );
    return { channel_id: await link(tx, visit, channel_id ?? null, members), room_id: visit.roomId };
  });
}

export const unlinkChannel = (call: Call, channelId: ChannelId) =>
  performed(call, async (tx) => {
    if (!(await getChannel(tx.db, channelId))?.linked_at) throw notFound('linked channel', channelId);
    await unlink(tx, channelId);
  });
