// What a task's agents are called, which of them can take work now, and what to say of those that cannot.
import { list } from '../../domain/announcements.ts';
import type { ChannelId, InstanceId } from '../../domain/ids.ts';
import type { Instance, Pause } from '../../domain/model.ts';
import type { Db } from '../../store/database.ts';
import { getInstances } from '../../store/instances.ts';
import { findPauses } from '../../store/pauses.ts';
import type { NameOf } from './notices.ts';
import { type Offer, untoldOffers } from './store.ts';

/** More agents than this are counted, and not named. */
const MOST_NAMED = 3;

export async function namesOf(db: Db, ids: InstanceId[]): Promise<NameOf> {
  const known = await getInstances(db, ids);
  return (id) => known.find((one) => one.instance_id === id)?.instance_name ?? id;
}

export function obstacleOf(
  agent: Instance,
  pauses: Pause[],
  channelId: ChannelId,
): 'paused' | 'offline' | null {
  const applies = ({ instance_id, channel_id }: Pause) =>
    (instance_id ?? agent.instance_id) === agent.instance_id && (channel_id ?? channelId) === channelId;
  if (agent.instance_type !== 'human' && pauses.some(applies)) return 'paused';
  return agent.status === 'offline' ? 'offline' : null;
}

/** Says why none of some agents can take a step in a channel, or gives null if one of them can. */
export type HoldUp = (agents: InstanceId[], channelId: ChannelId) => string | null;

export async function holdUpsAmong(db: Db, ids: InstanceId[]): Promise<HoldUp> {
  const known = new Map((await getInstances(db, [...new Set(ids)])).map((one) => [one.instance_id, one]));
  const pauses = known.size > 0 ? await findPauses(db, {}) : [];
  return (agents, channelId) => {
    const found = agents.flatMap((id) => known.get(id) ?? []);
    const byObstacle = Map.groupBy(found, (agent) => obstacleOf(agent, pauses, channelId));
    if (found.length === 0 || byObstacle.has(null)) return null;
    return list(
      [...byObstacle].map(([obstacle, some]) => {
        const who =
          some.length > MOST_NAMED ? `${some.length} agents` : list(some.map((one) => one.instance_name));
        return `${who} ${some.length > 1 ? 'are' : 'is'} ${String(obstacle)}`;
      }),
    );
  };
}

/** The open steps that nobody can take, and of which that has not been told. */
export async function heldUpSteps(db: Db, taskId?: string): Promise<{ steps: Offer[]; why: string | null }> {
  const offers = await untoldOffers(db, taskId);
  const agentsOf = ({ assignee, agents }: Offer) => (assignee === null ? agents : [assignee]);
  const holdUp = await holdUpsAmong(db, offers.flatMap(agentsOf));
  const steps = offers.filter((offer) => holdUp(agentsOf(offer), offer.channel_id) !== null);
  return { steps, why: holdUp([...new Set(steps.flatMap(agentsOf))], steps[0]?.channel_id ?? '') };
}
