// What keeps a schedule from running. A schedule can do nothing that its maker could not do at that moment.
import { pauseIn } from '../../actions/paused.ts';
import { isOutsider } from '../../domain/allowed-people.ts';
import { type InstanceId, isVirtual, SYSTEM } from '../../domain/ids.ts';
import type { Channel, Instance } from '../../domain/model.ts';
import { type Access, mayPost } from '../../domain/permissions.ts';
import { ensureInstance } from '../../ledger/lookups.ts';
import { agentsIn, isCurrent } from '../../ledger/members.ts';
import { hasBot } from '../../ledger/operator.ts';
import type { Tx } from '../../ledger/tx.ts';
import { getChannel } from '../../store/channels.ts';
import { getMember } from '../../store/members.ts';
import { pausesOn } from '../../store/pauses.ts';
import { type Schedule, SCHEDULE_LIMITS } from './schemas.ts';
import { countRunsOfDay } from './store.ts';

export interface Obstacle {
  /** Completes "… because". */
  problem: string;
  /** The schedule ends. Otherwise only this run is skipped. */
  isFinal: boolean;
}

export interface Clearance {
  maker: Instance;
  access: Access;
  /** Who posts the run in Matrix. */
  speaker: InstanceId;
}

export const ARCHIVED = 'its channel is archived';

export const isAgent = ({ instance_id, instance_type }: Instance): boolean =>
  instance_id !== SYSTEM && instance_type !== 'human';

const accessOf = async (tx: Tx, channel: Channel, instanceId: InstanceId): Promise<Access> => ({
  instanceId,
  channel,
  member: await getMember(tx.db, channel.channel_id, instanceId),
});

/** The Commons cannot speak as a person, so the bot does that. Where it is not, as in a direct chat, an agent does. */
export async function speakerFor(tx: Tx, channel: Channel, maker: InstanceId): Promise<InstanceId | null> {
  if (isVirtual(maker)) return maker;
  const { channel_id } = channel;
  for (const id of (await hasBot(tx, channel_id)) ? [SYSTEM] : await agentsIn(tx.db, channel_id))
    if (mayPost(await accessOf(tx, channel, id))) return id;
  return null;
}

const final = (problem: string): Obstacle => ({ problem, isFinal: true });
const passing = (problem: string): Obstacle => ({ problem, isFinal: false });

async function limitOn(tx: Tx, { created_by, channel_id }: Schedule): Promise<Obstacle | null> {
  const pause = pauseIn(await pausesOn(tx.db, created_by), channel_id);
  if (pause) return passing(pause.ends_at ? 'the loop guard holds its maker' : 'its maker is paused');
  const most = SCHEDULE_LIMITS.dailyRuns;
  if ((await countRunsOfDay(tx.db, created_by, tx.now)) < most) return null;
  return passing(`its maker's schedules have run ${most} times in 24 hours, which is the limit for an agent`);
}

export async function clearanceFor(tx: Tx, schedule: Schedule): Promise<Clearance | Obstacle> {
  const { channel_id, created_by: by } = schedule;
  const channel = await getChannel(tx.db, channel_id);
  if (!channel) return final('its channel is gone');
  if (channel.archived_at) return final(ARCHIVED);
  const [maker, access] = [await ensureInstance(tx, by), await accessOf(tx, channel, by)];
  if (maker.removed_at) return final('its maker was removed from this Commons');
  if (!mayPost(access))
    return isCurrent(access.member)
      ? passing('its maker may not post in its channel')
      : final('its maker is no longer in its channel');
  // A direct message would invite them back, at every run.
  const other = channel.dm_pair?.find((side) => side !== by);
  if (other !== undefined && !isCurrent(await getMember(tx.db, channel_id, other)))
    return final('the other side has left the direct chat');
  if (tx.trustOf(by) !== 'trusted') return passing("its maker's server is no longer trusted");
  if (isOutsider(tx, by)) return passing('its maker is no longer among the people who may use this Commons');
  const speaker = await speakerFor(tx, channel, by);
  if (speaker === null) return passing('the Commons may not post in its channel');
  return (isAgent(maker) ? await limitOn(tx, schedule) : null) ?? { maker, access, speaker };
}
