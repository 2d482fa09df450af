import type { Knex } from 'knex';
import { type ChannelId, type InstanceId, SYSTEM, WEBHOOK_ID } from '../domain/ids.ts';
import type { Instance, Member } from '../domain/model.ts';
import type { Page } from '../domain/schemas/requests.ts';
import { readableChannels } from './channels.ts';
import { type Db, only } from './database.ts';
import { bySerial, type Paged, readCountedPage } from './paging.ts';
import { cached, planned, preparedRow } from './statements.ts';

const table = (db: Db) => db.table<Member>('channel_members');

export const getMember = (db: Db, channelId: ChannelId, id: InstanceId): Promise<Member | null> =>
  cached(db, JSON.stringify(['member', channelId, id]), () =>
    preparedRow(db, 'SELECT * FROM channel_members WHERE channel_id = $1 AND instance_id = $2', [
      channelId,
      id,
    ]),
  );

/** Everyone who has ever had a membership or a role in the channel, the bot included. */
export const allMembers = (db: Db, channelId: ChannelId): Promise<Member[]> =>
  table(db).where('channel_id', channelId).orderBy('id');

/** Those that it has joined or is invited to. */
export const channelsOf = (db: Db, id: InstanceId): Promise<ChannelId[]> =>
  table(db)
    .where('instance_id', id)
    .whereIn('membership', ['join', 'invite'])
    .orderBy('id')
    .pluck('channel_id');

/** The channels with a room of the bot's in which it is an owner or a moderator, even if it has left. */
export const channelsModeratedBy = (db: Db, id: InstanceId): Promise<ChannelId[]> =>
  table(db)
    .where('instance_id', id)
    .whereIn('role', ['owner', 'moderator'])
    .whereIn(
      'channel_id',
      db.table('channels').where({ room_is_ours: true, dm_pair: null }).select('channel_id'),
    )
    .orderBy('id')
    .pluck('channel_id');

/** A new row is that of a non-member, so that a role can be given ahead of a join. */
export async function saveMember(
  db: Db,
  channelId: ChannelId,
  id: InstanceId,
  change: Partial<Member>,
): Promise<Member> {
  return only(
    await table(db)
      .insert({ channel_id: channelId, instance_id: id, membership: 'leave', ...change })
      .onConflict(['channel_id', 'instance_id'])
      .merge(change)
      .returning('*'),
  );
}

/** False if the marker was already that far. */
export async function advanceReadMarker(
  db: Db,
  channelId: ChannelId,
  id: InstanceId,
  seq: number,
): Promise<boolean> {
  const changed = await table(db)
    .where({ channel_id: channelId, instance_id: id, membership: 'join' })
    .where('last_read_seq', '<', seq)
    .update({ last_read_seq: seq, last_read_at: new Date() });
  return changed > 0;
}

/** Those with accounts of their own who have joined a channel since then. */
export const peopleJoinedSince = (db: Db, since: Date): Promise<InstanceId[]> =>
  table(db)
    .where('membership', 'join')
    .where('joined_at', '>', since)
    .whereRaw("instance_id LIKE '@%'")
    .distinct()
    .pluck('instance_id');

/** Everyone with an account of their own, on any server, whether or not they are in a channel. */
export const allPeople = (db: Db): Promise<InstanceId[]> =>
  db.table('instance_presence').whereLike('instance_id', '@%').pluck('instance_id');

export type NamedMember = Member & Pick<Instance, 'instance_name' | 'instance_type' | 'status'>;

const current = (db: Db, channelId: ChannelId) =>
  db
    .table('channel_members')
    .join('instance_presence as i', 'i.instance_id', 'channel_members.instance_id')
    .where('channel_id', channelId)
    .whereIn('membership', ['join', 'invite'])
    .whereNot('i.instance_id', SYSTEM)
    .select<NamedMember[]>(
      'channel_members.*',
      db.raw('coalesce(nickname, i.instance_name) AS instance_name'),
      'i.instance_type',
      'i.status',
    );

/** Those joined or invited, without the bot. */
export const currentMembers = (db: Db, channelId: ChannelId): Promise<NamedMember[]> =>
  current(db, channelId).orderBy('channel_members.id');

/** A webhook is nobody's company, and cannot be mentioned. */
const readers = (db: Db, channelId: ChannelId) =>
  current(db, channelId).where('i.instance_id', '!~', WEBHOOK_ID.source);

/** Enough of the members to tell a room of one, two or three from a larger one, without reading all of a large room. */
export const fewMembers = (
  db: Db,
  channelId: ChannelId,
  only?: Member['membership'],
): Promise<NamedMember[]> =>
  readers(db, channelId)
    .where({ ...(only && { membership: only }) })
    .limit(4);

export const currentMembersAmong = (
  db: Db,
  channelId: ChannelId,
  ids: InstanceId[],
): Promise<NamedMember[]> => current(db, channelId).whereIn('i.instance_id', ids);

/** Those of the instances who are people, and have joined or are invited. */
export const peopleAmong = (db: Db, channelId: ChannelId, ids: InstanceId[]): Promise<Member[]> =>
  planned(
    db,
    current(db, channelId).whereRaw("i.instance_id = ANY (?) AND i.instance_type = 'human'", [ids]),
  );

type Named = Pick<Instance, 'instance_id' | 'instance_name'> & Pick<Member, 'nickname'>;

/** The fields that resolving a mention needs, for all members or for those with these ids. */
export function namesOfMembers(db: Db, channelId: ChannelId, ids?: InstanceId[]): Promise<Named[]> {
  const all = readers(db, channelId).clearSelect().select('i.instance_id', 'i.instance_name', 'nickname');
  return planned(
    db,
    ids ? all.whereRaw('i.instance_id = ANY (?)', [ids]) : all.orderBy('channel_members.id'),
  );
}

export const listMembers = (db: Db, channelId: ChannelId, page: Page): Promise<Paged<NamedMember>> =>
  readCountedPage<NamedMember>(current(db, channelId), page, bySerial('channel_members', 'asc'));

/** The ids of those who have joined a channel that the reader can read. */
export const knownTo = (db: Db, reader: InstanceId): Knex.QueryBuilder =>
  db
    .table('channel_members')
    .where('membership', 'join')
    .whereIn('channel_id', readableChannels(db, reader).select('c.channel_id'))
    .select('instance_id');

/** Forgets a person's nicknames, or only those that have become their name. Returns them. */
export async function clearNicknames(db: Db, id: InstanceId, name?: string): Promise<string[]> {
  const named = () =>
    table(db)
      .where({ instance_id: id, ...(name !== undefined && { nickname: name }) })
      .whereNotNull('nickname');
  const found = await named().select('nickname');
  await named().update({ nickname: null });
  return found.flatMap(({ nickname }) => nickname ?? []);
}

const fromServer = (db: Db, server: string) =>
  table(db).whereRaw("substring(instance_id FROM ':(.*)') = ?", [server]);

/** Those on a server who are in a room of ours, or invited to one. */
export const guestsFrom = (db: Db, server: string): Promise<Member[]> =>
  fromServer(db, server)
    .whereIn('membership', ['join', 'invite'])
    .whereIn('channel_id', db.table('channels').where('room_is_ours', true).select('channel_id'))
    .orderBy('id');

export const hasMemberFrom = async (db: Db, channel_id: ChannelId, server: string): Promise<boolean> =>
  (await fromServer(db, server).where({ channel_id, membership: 'join' }).first()) !== undefined;
