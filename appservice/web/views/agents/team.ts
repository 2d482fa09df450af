// How each agent stands, put together from what the Commons says of work, pauses, failures and tokens.
import { BLACKBOARD, isVirtual } from '../../../src/domain/ids.ts';
import type { ChannelView, InstanceView } from '../../../src/domain/schemas/views.ts';
import type { FailingAgent, PauseView } from '../../../src/domain/schemas/work.ts';
import type { Work } from '../../../src/features/agents/schemas.ts';
import type { Usage } from '../../../src/features/usage/schemas.ts';
import { useCommons, useResource } from '../../data/commons.ts';
import * as sources from './sources.ts';

/** What most needs a person comes first. */
export const STATES = ['failing', 'paused', 'waiting', 'working', 'online', 'offline'] as const;
export type State = (typeof STATES)[number];

export type Condition = { state: State } & (
  | { kind: 'failure'; failure: FailingAgent }
  | { kind: 'pause'; pause: PauseView }
  | { kind: 'limit' }
  | { kind: 'work'; work: Work }
  | { kind: 'queue'; count: number }
);

export interface Agent {
  instance: InstanceView;
  /** In the order of `STATES`. */
  conditions: Condition[];
  /** Those of its conditions, and then whether it is online. */
  states: [State, ...State[]];
  usage: Usage | undefined;
}

export const isAgent = ({ instance_type }: InstanceView): boolean => instance_type !== 'human';

export const moderates = (channel: ChannelView | undefined): boolean =>
  channel?.role === 'moderator' || channel?.role === 'owner';

const rank = ({ state }: { state: State }): number => STATES.indexOf(state);

/** `agentOf` is undefined until all has been read once, so that no agent is shown as idle which is not. */
export function useTeam() {
  const all = [
    useResource(sources.activity),
    useResource(sources.pauses),
    useResource(sources.failingAgents),
    useResource(sources.usageToday),
  ] as const;
  const [activity, pauses, failures, usages] = [
    all[0].data.value,
    all[1].data.value,
    all[2].data.value,
    all[3].data.value,
  ];
  const pausesOf = Map.groupBy(pauses ?? [], (pause) => pause.instance_id);
  const ofAll = pausesOf.get(null)?.filter(({ channel_id }) => channel_id === null) ?? [];

  function agentOf(instance: InstanceView): Agent {
    const { instance_id: id, status } = instance;
    const [failure, usage] = [failures?.get(id), usages?.get(id)];
    const { work = [], queued = 0 } = activity?.get(id) ?? {};
    const conditions: Condition[] = [
      ...(failure ? [{ state: 'failing', kind: 'failure', failure } as const] : []),
      ...[...(isVirtual(id) ? ofAll : []), ...(pausesOf.get(id) ?? [])].map(
        (pause) => ({ state: 'paused', kind: 'pause', pause }) as const,
      ),
      ...(usage?.limit_reached ? [{ state: 'waiting', kind: 'limit' } as const] : []),
      ...work.map((one) => {
        const state = one.kind === 'answer' || one.kind === 'step' ? 'working' : 'waiting';
        return { state, kind: 'work', work: one } as const;
      }),
    ];
    conditions.sort((a, b) => rank(a) - rank(b));
    const presence = status === 'offline' ? 'offline' : 'online';
    if (queued > 0) conditions.push({ state: presence, kind: 'queue', count: queued });
    const [first = presence, ...more] = conditions.map(({ state }) => state);
    return { instance, conditions, states: [first, ...more, presence], usage };
  }

  const isReady = all.every(({ data, error }) => data.value !== undefined || error.value !== null);
  return {
    agentOf: isReady ? agentOf : undefined,
    /** The pauses of every agent, everywhere or in one channel. */
    widePauses: pausesOf.get(null) ?? [],
    error: all.map(({ error }) => error.value).find(Boolean) ?? null,
    reload: () => {
      for (const resource of all) resource.reload();
    },
  };
}

/** What the person may do to agents. The server decides, and this only spares them buttons that it would refuse. */
export function usePowers() {
  const { channels, me } = useCommons();
  const isOperator = useResource(sources.isOperator).data.value === true;
  const all = channels.data.value;
  const mayPause = ({ channel_id, instance_id }: Pick<PauseView, 'channel_id' | 'instance_id'>): boolean =>
    channel_id === null
      ? isOperator || (instance_id !== null && moderates(all?.get(BLACKBOARD)))
      : moderates(all?.get(channel_id));
  function mayStop({ kind, channel_id, asked_by }: Work): boolean {
    const channel = all?.get(channel_id);
    if (!channel || (kind !== 'answer' && kind !== 'step')) return false;
    return asked_by === me || channel.channel_type === 'dm' || moderates(channel);
  }
  return { isOperator, mayPause, mayStop };
}
