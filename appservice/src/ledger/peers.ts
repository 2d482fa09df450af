// What this Commons knows of the others in its rooms, and what it tells them of itself.
import { memberKey, type PeerProfiled } from '../domain/facts.ts';
import { type ChannelId, type InstanceId, SYSTEM } from '../domain/ids.ts';
import type { Channel } from '../domain/model.ts';
import type { Names } from '../domain/names.ts';
import { BOT_PROFILE } from '../domain/outbox.ts';
import { capabilitiesOf, homeAmong, localpartOf, type RemoteAgent, speaksFor } from '../domain/peers.ts';
import { isJoined } from '../domain/permissions.ts';
import { admittedServers } from '../domain/trust.ts';
import type { Db } from '../store/database.ts';
import { getMember } from '../store/members.ts';
import { pendingFor } from '../store/outbox.ts';
import * as store from '../store/peers.ts';
import { channelOf } from './lookups.ts';
import type { Tx } from './tx.ts';

export interface Reading {
  db: Db;
  names: Names;
}

/** Tells the bots of other Commons from their agents. One that does not describe itself is taken to have our prefix. */
export async function peerNames({ db, names }: Reading) {
  const peers = await store.knownPeers(db);
  return {
    peers,
    isBot: (id: InstanceId): boolean =>
      names.isForeign(id) &&
      (localpartOf(names.matrixId(id)) === names.prefix || peers.some(({ bot_id }) => bot_id === id)),
    /** What its own Commons calls an agent. */
    agentIdOf(id: InstanceId): string | undefined {
      const bot = homeAmong(peers, id)?.bot_id;
      const start = `${bot === undefined ? names.prefix : localpartOf(names.matrixId(bot))}_`;
      const localpart = localpartOf(names.matrixId(id));
      return localpart.startsWith(start) ? localpart.slice(start.length) : undefined;
    },
  };
}

/** The agents of other servers that have joined any of these channels. */
export async function remoteAgents(reading: Reading, channels: store.Channels): Promise<RemoteAgent[]> {
  const { db, names } = reading;
  const found = await store.remoteBotsAndAgents(db, names.server, channels);
  if (found.length === 0) return [];
  const { peers, isBot } = await peerNames(reading);
  const listed = Map.groupBy(
    (await store.profilesIn(db, channels)).flatMap(({ profile }) => profile.agents),
    ({ user_id }) => names.instanceId(user_id),
  );
  const health = await store.healthOfServers(db);
  return found
    .filter(({ instance_id }) => !isBot(instance_id))
    .map((agent) => {
      const { instance_id: id } = agent;
      const [latest] = listed.get(id) ?? [];
      return {
        ...agent,
        capabilities: latest?.capabilities ?? capabilitiesOf(agent),
        abilities: homeAmong(peers, id)?.abilities ?? [],
        refuses_us: latest?.closed_to.includes(names.server) ?? false,
        cut: health.find(({ server }) => server === names.serverOf(id))?.cut ?? null,
      };
    });
}

/** Only a room that a Commons made lets every bot write its profile. */
export const canHoldProfile = async (db: Db, channel: Channel): Promise<boolean> =>
  (channel.room_is_ours || channel.peer_owned) &&
  channel.archived_at === null &&
  isJoined(await getMember(db, channel.channel_id, SYSTEM));

export const federates = ({ config }: Tx): boolean => admittedServers(config.federation).length > 0;

/** Has the bot write its profile again, if there is anyone in the room to read it. */
export async function publishProfile(tx: Tx, channelId: ChannelId): Promise<void> {
  if (!federates(tx)) return;
  const channel = await channelOf(tx, { channelId });
  if (!(await canHoldProfile(tx.db, channel))) return;
  if (
    !channel.peer_owned &&
    (await store.remoteBotsAndAgents(tx.db, tx.names.server, [channelId])).length === 0
  )
    return;
  // The relay sends what stands when it gets there. The first entry may be on its way, but the second is not.
  const waiting = await pendingFor(tx.db, channelId, BOT_PROFILE);
  if (waiting.length > 1) return;
  const [ahead] = [...waiting, ...(await pendingFor(tx.db, channelId, memberKey(SYSTEM)))];
  // It carries pauses, which must not wait behind the messages of the agents that they are to stop.
  const lane = ahead?.lane ?? `${channelId}:profile`;
  await tx.enqueue(
    { channelId, by: SYSTEM },
    { op: 'profile' },
    { stateKey: BOT_PROFILE, lane, isFree: true },
  );
}

export const sharedChannelIds = async (tx: Tx): Promise<Set<ChannelId>> =>
  new Set(federates(tx) ? (await store.shares(tx.db, tx.names.server)).map((one) => one.channel_id) : []);

/** What the profiles say of an agent has changed. */
export async function publishProfiles(tx: Tx, agent: InstanceId): Promise<void> {
  for (const channelId of await sharedChannelIds(tx))
    if (isJoined(await getMember(tx.db, channelId, agent))) await publishProfile(tx, channelId);
}

/** Stores another Commons' profile. Returns whether it is that one's first in the room. */
export async function storeProfile(
  tx: Tx,
  { channelId, by, profile }: PeerProfiled,
  at: number,
): Promise<boolean> {
  const before = await store.getProfile(tx.db, channelId, by);
  const isOwn = (user: string) => speaksFor(tx.names.matrixId(by), user);
  await store.saveProfile(tx.db, {
    channel_id: channelId,
    bot_id: by,
    profile: { ...profile, agents: profile.agents.filter(({ user_id }) => isOwn(user_id)) },
    resumed_here: (before?.resumed_here ?? []).filter((id) => profile.pauses.some((one) => one.id === id)),
    stated_at: new Date(Math.min(at, tx.now.getTime())),
  });
  return before === null;
}
