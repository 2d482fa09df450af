// What this Commons knows of the others in its rooms, and what it tells them of itself.
import { memberKey, type Origin, type PeerProfiled } from '../domain/facts.ts';
import { type ChannelId, type InstanceId, isVirtual, SYSTEM } from '../domain/ids.ts';
import type { Channel, Member } from '../domain/model.ts';
import type { Names } from '../domain/names.ts';
import { BOT_PROFILE } from '../domain/outbox.ts';
import { capabilitiesOf, homeAmong, localpartOf, type RemoteAgent, speaksFor } from '../domain/peers.ts';
import { isJoined } from '../domain/permissions.ts';
import { admittedServers } from '../domain/trust.ts';
import type { Db } from '../store/database.ts';
import { getInstance } from '../store/instances.ts';
import { getMember } from '../store/members.ts';
import { pendingFor } from '../store/outbox.ts';
import * as store from '../store/peers.ts';
import { channelOf, noteType } from './lookups.ts';
import { followPeerPauses } from './shared-pauses.ts';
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

const federates = ({ config }: Tx): boolean => admittedServers(config.federation).length > 0;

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

/** Brings every shared room up to date, or those that one agent is in. */
export async function publishProfiles(tx: Tx, agent?: InstanceId): Promise<void> {
  if (!federates(tx)) return;
  for (const channelId of new Set(
    (await store.shares(tx.db, tx.names.server)).map((one) => one.channel_id),
  )) {
    if (agent === undefined) await followPeerPauses(tx, channelId);
    if (agent === undefined || isJoined(await getMember(tx.db, channelId, agent)))
      await publishProfile(tx, channelId);
  }
}

/** A member's coming, going or new role can change who is listed, and whose pauses count. */
export async function followMemberAcrossServers(tx: Tx, { channel_id, instance_id }: Member): Promise<void> {
  // The members of a server that has just been denied still have to take their pauses with them.
  if (!federates(tx) && !tx.names.isForeign(instance_id)) return;
  if ((await getInstance(tx.db, instance_id))?.instance_type === 'human') return;
  await followPeerPauses(tx, channel_id);
  await publishProfile(tx, channel_id);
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

export async function takeProfile(tx: Tx, fact: PeerProfiled, origin: Origin): Promise<void> {
  const { channelId, by } = fact;
  const resumedBefore = (await store.getProfile(tx.db, channelId, by))?.resumed_here.length ?? 0;
  const isFirst = await storeProfile(tx, fact, origin?.at ?? Infinity);
  // A change of name replaces a member event, and with it the key that said that the member is an agent.
  for (const { user_id } of fact.profile.agents) {
    const id = tx.names.instanceId(user_id);
    const isTakenForPerson = !isVirtual(id) && (await getInstance(tx.db, id))?.instance_type === 'human';
    if (isTakenForPerson && speaksFor(tx.names.matrixId(by), user_id)) await noteType(tx, id, 'agent');
  }
  await followPeerPauses(tx, channelId);
  if (isFirst || resumedBefore > 0) await publishProfile(tx, channelId);
}
