// Finds out whether the servers in our rooms still take part. A server that was away while it was denied is never
// sent its removal, so its rooms look as they did.
import { randomUUID } from 'node:crypto';
import PQueue from 'p-queue';
import { event } from '../../domain/announcements.ts';
import type { ChannelId, InstanceId } from '../../domain/ids.ts';
import { SYSTEM } from '../../domain/ids.ts';
import { literal } from '../../domain/markdown.ts';
import { admittedServers } from '../../domain/trust.ts';
import type { LinkCut } from '../../domain/vocabulary.ts';
import type { Job } from '../../feature.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { announce } from '../../ledger/messages.ts';
import type { Tx } from '../../ledger/tx.ts';
import { TYPE } from '../../matrix/codec/wire.ts';
import { nullOn, Refusal } from '../../matrix/faults.ts';
import { type Homeserver, path } from '../../matrix/homeserver.ts';
import { getChannel, updateChannel } from '../../store/channels.ts';
import { forgetServersBut, healthOfServers, saveHealth, shares } from '../../store/peers.ts';
import { linkedChannels } from './store.ts';

const PROBE_SECONDS = 30;

/**
 * Asks for a profile, because Synapse then calls the other server even while it is backing off, and passes its answer
 * on. Returns undefined if our own homeserver has failed, which says nothing about the other.
 */
async function probe(homeserver: Homeserver, user: string): Promise<LinkCut | null | undefined> {
  try {
    await homeserver.call(SYSTEM, 'GET', path`/v3/profile/${user}`);
    return null;
  } catch (error) {
    if (!(error instanceof Refusal) || error.errcode === null) return undefined;
    // A server that allows nobody serves no federation routes. One that only hides profiles answers 403 in other words.
    if (error.errcode === 'M_UNRECOGNIZED' || error.message.includes('Federation denied')) return 'refused';
    if (error.status === 502) return 'unreachable';
    return [403, 404].includes(error.status) ? null : undefined;
  }
}

/** Only a refusal is announced. An outage usually ends by itself, and then everything arrives. */
async function noteCut(tx: Tx, channelId: ChannelId, maker: InstanceId, cut: LinkCut | null): Promise<void> {
  const channel = await getChannel(tx.db, channelId);
  if (!channel?.linked_at || channel.link_cut === cut) return;
  await updateChannel(tx.db, channelId, { link_cut: cut, updated_at: tx.now });
  tx.tellMembers(channelId, { type: 'channel', channel_id: channelId, event: 'changed' });
  if (channel.archived_at || ![cut, channel.link_cut].includes('refused')) return;
  const server = tx.names.serverOf(maker);
  const both = `${literal(tx.names.server)} and ${literal(server)}`;
  await announce(
    tx,
    channelId,
    cut === 'refused'
      ? event(
          'link_cut',
          `The link is cut: ${both} no longer allow each other, so no messages pass between them.`,
          { server },
        )
      : event('link_restored', `${both} allow each other again.`, { server }),
  );
}

/** A user of each server that is worth asking: one with agents here, a linked one, or one that our lists name. */
async function usersToAskAbout({ db, names, config }: Ledger): Promise<Map<string, InstanceId>> {
  const named = admittedServers(config.federation);
  return new Map([
    ...(await shares(db, names.server))
      .filter(({ has_agents, server }) => has_agents || named.includes(server))
      .map(({ server, member_id }) => [server, member_id] as const),
    ...(await linkedChannels(db)).flatMap(({ foreign_maker: maker }) =>
      maker === null ? [] : [[names.serverOf(maker), maker] as const],
    ),
  ]);
}

/** After a long back-off, Synapse may leave a room's latest events unsent until that room has a new one. */
async function nudgeRooms({ db, names }: Ledger, homeserver: Homeserver, server: string): Promise<void> {
  for (const share of await shares(db, names.server)) {
    const channel = share.server === server && share.has_agents && (await getChannel(db, share.channel_id));
    if (channel && channel.room_id !== null && channel.steward_id !== null)
      await homeserver
        .send(channel.steward_id, channel.room_id, TYPE.nudge, randomUUID(), {})
        .catch(nullOn('M_FORBIDDEN'));
  }
}

export const probePeers: Job = {
  name: 'ask the servers of shared rooms',
  seconds: ({ relay }) => Math.min(PROBE_SECONDS, relay.catch_up_seconds),
  async run({ ledger, homeserver }) {
    const { db, names } = ledger;
    const users = await usersToAskAbout(ledger);
    await forgetServersBut(db, [...users.keys()]);
    const wereAway = (await healthOfServers(db)).filter(({ cut }) => cut === 'unreachable');
    const ask = async (server: string, user: InstanceId) => {
      const found = await probe(homeserver, user);
      if (found === undefined) return;
      if (found === null && wereAway.some((one) => one.server === server))
        await nudgeRooms(ledger, homeserver, server);
      const cut = await saveHealth(db, server, found);
      for (const { channel_id, link_cut, foreign_maker: maker } of await linkedChannels(db))
        if (maker !== null && names.serverOf(maker) === server && link_cut !== cut)
          await ledger.write((tx) => noteCut(tx, channel_id, maker, cut));
    };
    await new PQueue({ concurrency: 16 }).addAll([...users].map((one) => () => ask(...one)));
  },
};
