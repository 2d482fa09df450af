// What other Commons say of themselves, and whether their servers answer.
import type { Knex } from 'knex';
import { type ChannelId, type InstanceId, isVirtual } from '../domain/ids.ts';
import type { Channel, Instance, Member } from '../domain/model.ts';
import { homeAmong, type PeerProfile } from '../domain/peers.ts';
import type { LinkCut } from '../domain/vocabulary.ts';
import { type Db, only, rows } from './database.ts';

export interface StoredProfile {
  channel_id: ChannelId;
  bot_id: InstanceId;
  profile: PeerProfile;
  /** The ids of its pauses that were ended here, until it has heard of that. */
  resumed_here: string[];
  stated_at: Date;
}

/** Some channels, by their ids or as a query for `channel_id`. */
export type Channels = ChannelId[] | Knex.QueryBuilder;

const profiles = (db: Db) => db.table<StoredProfile>('peer_profiles');

export async function getProfile(
  db: Db,
  channel_id: ChannelId,
  bot_id: InstanceId,
): Promise<StoredProfile | null> {
  return (await profiles(db).where({ channel_id, bot_id }).first()) ?? null;
}

export async function saveProfile(db: Db, stored: StoredProfile): Promise<void> {
  await profiles(db).insert(stored).onConflict(['channel_id', 'bot_id']).merge();
}

export async function deleteProfilesIn(db: Db, channel_id: ChannelId): Promise<void> {
  await profiles(db).where({ channel_id }).delete();
}

/** A room keeps the state of a bot that has left, and that no longer counts. */
export const profilesIn = (db: Db, channels: Channels): Promise<StoredProfile[]> =>
  db
    .table('peer_profiles as p')
    .joinRaw('LEFT JOIN channel_members m ON m.channel_id = p.channel_id AND m.instance_id = p.bot_id')
    .whereIn('p.channel_id', channels as ChannelId[])
    .whereRaw("coalesce(m.membership, 'join') = 'join'")
    .orderBy('p.stated_at', 'desc')
    .select<StoredProfile[]>('p.*');

export interface Peer {
  bot_id: InstanceId;
  abilities: string[];
}

/** Every Commons that has described itself in a room that we share, as it last did. */
export const knownPeers = (db: Db): Promise<Peer[]> =>
  db
    .table('peer_profiles')
    .join('instance_presence', 'instance_id', 'bot_id')
    .whereNot('instance_type', 'human')
    .distinctOn('bot_id')
    .orderBy([{ column: 'bot_id' }, { column: 'stated_at', order: 'desc' }])
    .select<Peer[]>('bot_id', db.raw("profile -> 'abilities' AS abilities"));

/** The Commons that an agent of another server belongs to. Null if it has never described itself. */
export const peerOf = async (db: Db, agent: InstanceId): Promise<Peer | null> =>
  isVirtual(agent) ? null : (homeAmong(await knownPeers(db), agent) ?? null);

const SERVER = "substring(m.instance_id FROM ':(.*)')";

const remoteMembers = (db: Db, ownServer: string) =>
  db
    .table('channel_members as m')
    .join('instance_presence as i', 'i.instance_id', 'm.instance_id')
    .whereRaw(`m.instance_id LIKE '@%' AND ${SERVER} <> ?`, [ownServer]);

/** The users of other servers who have joined one of these channels and are not people. Their bots are among them. */
export const remoteBotsAndAgents = (db: Db, ownServer: string, channels: Channels): Promise<Instance[]> =>
  remoteMembers(db, ownServer)
    .whereIn('m.channel_id', channels as ChannelId[])
    .where('m.membership', 'join')
    .whereNot('i.instance_type', 'human')
    .distinctOn('i.instance_id')
    .orderBy('i.instance_id')
    .select<Instance[]>('i.*');

/** Another server's part in a channel. */
export interface Share extends Pick<
  Channel,
  'channel_id' | 'channel_type' | 'name' | 'is_public' | 'linked_at'
> {
  server: string;
  /** One of its users there. */
  member_id: Member['instance_id'];
  has_agents: boolean;
}

/** The open channels that users of other servers have joined or are invited to, with a row for each server. */
export const shares = (db: Db, ownServer: string, channels?: Channels): Promise<Share[]> =>
  remoteMembers(db, ownServer)
    .join('channels as s', 's.channel_id', 'm.channel_id')
    .whereIn('m.membership', ['join', 'invite'])
    .whereNull('s.archived_at')
    .where((query) => {
      if (channels) void query.whereIn('m.channel_id', channels as ChannelId[]);
    })
    .groupByRaw(`s.id, ${SERVER}`)
    .orderByRaw(`s.id, ${SERVER}`)
    .select<Share[]>(
      ...['channel_id', 'channel_type', 'name', 'is_public', 'linked_at'].map((column) => `s.${column}`),
      db.raw(`${SERVER} AS server, min(m.instance_id) AS member_id`),
      db.raw("bool_or(i.instance_type <> 'human') AS has_agents"),
    );

export interface ServerHealth {
  server: string;
  cut: LinkCut | null;
  /** When it was first found so. */
  since: Date;
  checked_at: Date;
}

const servers = (db: Db) => db.table<ServerHealth>('peer_servers');

export const healthOfServers = (db: Db): Promise<ServerHealth[]> => servers(db).orderBy('server');

/** Returns what now holds. A server that refuses us and then restarts has not changed its mind. */
export async function saveHealth(db: Db, server: string, cut: LinkCut | null): Promise<LinkCut | null> {
  const isSame =
    "(old.cut IS NOT DISTINCT FROM excluded.cut OR (old.cut = 'refused' AND excluded.cut = 'unreachable'))";
  const saved = await rows<ServerHealth>(
    db,
    `INSERT INTO peer_servers AS old (server, cut, since, checked_at) VALUES (?, ?, now(), now())
     ON CONFLICT (server) DO UPDATE SET checked_at = now(),
       cut = CASE WHEN ${isSame} THEN old.cut ELSE excluded.cut END,
       since = CASE WHEN ${isSame} THEN old.since ELSE now() END
     RETURNING cut`,
    [server, cut],
  );
  return only(saved).cut;
}

export async function forgetServersBut(db: Db, kept: string[]): Promise<void> {
  await servers(db).whereNotIn('server', kept).delete();
}
