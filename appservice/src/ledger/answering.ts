// Which Commons answers a person, in a room that several share.
import { type InstanceId, SYSTEM } from '../domain/ids.ts';
import type { Channel } from '../domain/model.ts';
import { isJoined, isPeerOwner } from '../domain/permissions.ts';
import { getMember } from '../store/members.ts';
import { profilesIn } from '../store/peers.ts';
import type { Reading } from './peers.ts';

/** The bots of the other Commons in a room that leave each other the commands that concern them. */
const othersIn = async ({ db }: Reading, { channel_id }: Channel): Promise<InstanceId[]> =>
  (await profilesIn(db, [channel_id]))
    .filter(({ profile }) => profile.abilities.includes('commands'))
    .map(({ bot_id }) => bot_id);

/** Whether any command in a room can be ours to answer. An owner of release 0.1.0 answers them all. */
export async function readsCommands(reading: Reading, channel: Channel): Promise<boolean> {
  if (channel.foreign_maker === null || (channel.dm_pair && !channel.peer_owned)) return true;
  if (channel.archived_at || !isJoined(await getMember(reading.db, channel.channel_id, SYSTEM))) return false;
  return !channel.peer_owned || (await othersIn(reading, channel)).some((bot) => isPeerOwner(channel, bot));
}

/** What concerns a user is answered by their own Commons, if that is in the room. The room's owner answers the rest. */
export async function answersFor(
  reading: Reading,
  channel: Channel,
  user: InstanceId | null,
): Promise<boolean> {
  const { names } = reading;
  if (!(await readsCommands(reading, channel))) return false;
  if (user === null) return !channel.peer_owned;
  if (!names.isForeign(user)) return true;
  if (channel.peer_owned) return false;
  return !(await othersIn(reading, channel)).some((bot) => names.serverOf(bot) === names.serverOf(user));
}
