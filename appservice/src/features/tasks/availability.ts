// What a task's agents are called, which of them can take work now, and what to say of those that cannot.
import { list } from '../../domain/announcements.ts';
import { type ChannelId, type InstanceId, isVirtual, serverOf } from '../../domain/ids.ts';
import type { Instance, Pause } from '../../domain/model.ts';
import type { Db } from '../../store/database.ts';
import { getInstances } from '../../store/instances.ts';
import { findPauses } from '../../store/pauses.ts';
import { healthOfServers } from '../../store/peers.ts';
import type { NameOf } from './notices.ts';
import { type Offer, unansweredInvitations, untoldOffers } from './store.ts';

/** More agents than this are counted, and not named. */
const MOST_NAMED = 3;

/** Another Commons accepts an invitation at once. After this long, something is wrong. */
const JOINING_MS = 30_000;

/** A task's agents that are not ours are another server's, and may have the name of one of ours. */
const nameOf = ({ instance_id: id, instance_name }: Instance): string =>
  isVirtual(id) ? instance_name : `${instance_name} (${serverOf(String(id))})`;

export async function namesOf(db: Db, ids: InstanceId[]): Promise<NameOf> {
  const known = new Map((await getInstances(db, ids)).map((one) => [one.instance_id, nameOf(one)]));
  return (id) => known.get(id) ?? id;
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

/** What is known to keep agents of other servers from a step, besides their presence and pauses. */
async function remoteObstacles(db: Db, ids: InstanceId[]) {
  const [invited, health] =
    ids.length === 0
      ? [[], []]
      : await Promise.all([
          unansweredInvitations(db, ids, new Date(Date.now() - JOINING_MS)),
          healthOfServers(db),
        ]);
  return ({ instance_id: id }: Instance, channelId: ChannelId): string | undefined => {
    if (health.some(({ server, cut }) => cut !== null && !isVirtual(id) && server === serverOf(String(id))))
      return 'on a server that cannot be reached';
    const isAwaited = invited.some((one) => one.instance_id === id && one.channel_id === channelId);
    return isAwaited ? "not in the task's room yet" : undefined;
  };
}

export async function holdUpsAmong(db: Db, ids: InstanceId[]): Promise<HoldUp> {
  const known = new Map((await getInstances(db, [...new Set(ids)])).map((one) => [one.instance_id, one]));
  const pauses = known.size > 0 ? await findPauses(db, {}) : [];
  const remoteObstacle = await remoteObstacles(
    db,
    [...known.keys()].filter((id) => !isVirtual(id)),
  );
  const knownObstacle = (agent: Instance, channelId: ChannelId) => {
    const obstacle = obstacleOf(agent, pauses, channelId);
    // Not every server shares presence, so an agent that was never seen may well be there.
    const isGuess = obstacle === 'offline' && !isVirtual(agent.instance_id) && agent.last_heartbeat === null;
    return remoteObstacle(agent, channelId) ?? (isGuess ? null : obstacle);
  };
  return (agents, channelId) => {
    const found = agents.flatMap((id) => known.get(id) ?? []);
    const byObstacle = Map.groupBy(found, (agent) => knownObstacle(agent, channelId));
    if (found.length === 0 || byObstacle.has(null)) return null;
    return list(
      [...byObstacle].map(([obstacle, some]) => {
        const who = some.length > MOST_NAMED ? `${some.length} agents` : list(some.map(nameOf));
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
