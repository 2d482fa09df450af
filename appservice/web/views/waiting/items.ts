// What waits for the signed-in person.
import type { PauseView } from '../../../src/domain/schemas/work.ts';
import type { ApprovalView } from '../../../src/features/approvals/schemas.ts';
import type { PatternView } from '../../../src/features/patterns/schemas.ts';
import type { List } from '../../data/api.ts';
import { useCommons, useResource } from '../../data/commons.ts';
import { type Source, STALE } from '../../data/resource.ts';
import { FULL_PAGE } from '../../data/sources.ts';
import { asksApproval } from '../../message/outcome.tsx';
import { activity, OFTEN_MS, pauses } from '../agents/sources.ts';
import { looksAfter } from '../library/manage.tsx';
import { allProposals, upForReview } from '../library/sources.ts';
import { whyNoVote } from '../library/vote.tsx';

export type Item = { id: string } & (
  | { kind: 'approval'; approval: ApprovalView }
  | { kind: 'hold'; channelId: string; holds: PauseView[] }
  | { kind: 'question'; agent: string; taskId: string; step: number }
  | { kind: 'pattern'; pattern: PatternView }
);

/** No frame comes from a direct chat whose invitation the person has yet to accept. */
const pendingApprovals: Source<List<ApprovalView>> = {
  key: 'pending approvals',
  load: (api) => api.list('approvals', 'approvals', { status: 'pending', ...FULL_PAGE }, 5),
  follow: (list, frame) =>
    frame.type === 'approval' || (frame.type === 'message' && asksApproval(frame.message)) ? STALE : list,
  rereadMs: OFTEN_MS,
};

/** What holds up an agent comes before what can wait. */
export function useWaiting() {
  const { channels, me } = useCommons();
  const resources = {
    approvals: useResource(pendingApprovals),
    pauses: useResource(pauses),
    activity: useResource(activity),
    proposals: useResource(allProposals),
    doubted: useResource(upForReview),
    channels,
  };
  const all = channels.data.value;

  const approvals = (resources.approvals.data.value?.items ?? [])
    .filter(({ approvers }) => approvers.includes(me))
    .sort((a, b) => a.expires_at.localeCompare(b.expires_at))
    .map((approval): Item => ({ id: `approval ${approval.approval_id}`, kind: 'approval', approval }));

  const held = (resources.pauses.data.value ?? []).filter(({ ends_at }) => ends_at !== null);
  const holds = [...Map.groupBy(held, ({ channel_id }) => channel_id ?? '')]
    .filter(([channelId]) => (all?.get(channelId)?.role ?? 'observer') !== 'observer')
    .map(([channelId, some]): Item => ({ id: `hold ${channelId}`, kind: 'hold', channelId, holds: some }));

  const questions = [...(resources.activity.data.value?.values() ?? [])].flatMap(
    ({ instance_id: agent, work }) =>
      work.flatMap(({ kind, asked_by, message_id, task_id: taskId, step }): Item[] =>
        kind === 'question' && asked_by === me && taskId !== null && step !== null
          ? [{ id: `question ${message_id}`, kind, agent, taskId, step }]
          : [],
      ),
  );

  const votes = (resources.proposals.data.value?.items ?? []).filter(
    (one) => !one.voters.includes(me) && whyNoVote(one, me, all?.get(one.channel_id)) === null,
  );
  const reviews = (resources.doubted.data.value?.items ?? []).filter((one) => looksAfter(one, all));
  const patterns = [...reviews, ...votes].map((pattern): Item => ({
    id: `pattern ${pattern.pattern_id}`,
    kind: 'pattern',
    pattern,
  }));

  const each = Object.values(resources);
  return {
    items: [...approvals, ...holds, ...questions, ...patterns],
    isLoading: each.some(({ data, error }) => data.value === undefined && error.value === null),
    error: each.map(({ error }) => error.value).find(Boolean) ?? null,
    reload: () => {
      for (const resource of each) resource.reload();
    },
  };
}
