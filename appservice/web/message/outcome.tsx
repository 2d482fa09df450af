// What has become of a message that asks for something.
import type { MessageView } from '../../src/domain/schemas/views.ts';
import type { APPROVAL_REQUESTED, ApprovalView } from '../../src/features/approvals/schemas.ts';
import { useCommons, useResource } from '../data/commons.ts';
import { type Source, STALE } from '../data/resource.ts';
import { clock } from '../ui/format.ts';
import { Action, Name, Problem } from '../ui/parts.tsx';
import { linkTo } from '../ui/place.ts';
import { Replaces } from '../views/library/changes.tsx';
import { pattern } from '../views/library/sources.ts';
import { StatusChip } from '../views/library/status.tsx';

export const asksApproval = ({ metadata }: MessageView): boolean =>
  metadata.event_type === ('approval_requested' satisfies typeof APPROVAL_REQUESTED);

export const approval = (id: string): Source<ApprovalView> => ({
  key: `approval ${id}`,
  load: (api) => api.get(`approvals/${encodeURIComponent(id)}`),
  follow: (known, frame) => (frame.type === 'approval' && frame.approval_id === id ? STALE : known),
});

function Verdict({ status, decided_by, expires_at, approvers }: ApprovalView) {
  const { labelOf, me } = useCommons();
  if (status === 'expired') return <>Expired. Nobody decided in time.</>;
  if (status === 'withdrawn') return <>Withdrawn. It needs no answer any more.</>;
  if (status === 'pending') {
    const names = new Intl.ListFormat('en', { type: 'disjunction' }).format(
      approvers.map((id) => (id === me ? 'you' : labelOf(id))),
    );
    return (
      <>
        Waits until {clock(expires_at)} for approval by <bdi>{names}</bdi>.
      </>
    );
  }
  return (
    <>
      {status === 'approved' ? 'Approved' : 'Refused'}
      {decided_by !== null && (
        <>
          {' '}
          by <Name id={decided_by} />
        </>
      )}
      .
    </>
  );
}

export function Approval({ id }: { id: string }) {
  const { api, me, store } = useCommons();
  const { data, error, reload } = useResource(approval(id));
  const request = data.value;
  if (!request) return <Problem message={error.value} retry={reload} />;
  const decide = (approve: boolean) => async () => {
    await api.send('POST', `approvals/${encodeURIComponent(id)}/decision`, { approve });
    // No frame comes from a room that the person is only invited to.
    store.reload('approval');
  };
  return (
    <div class={`verdict row ${request.status}`}>
      <p role="status">
        <Verdict {...request} />
      </p>
      {request.status === 'pending' && request.approvers.includes(me) && (
        <div class="row">
          <Action class="primary" run={decide(true)}>
            Approve
          </Action>
          <Action run={decide(false)}>Refuse</Action>
        </div>
      )}
    </div>
  );
}

export function Proposal({ id }: { id: string }) {
  const found = useResource(pattern(id)).data.value;
  if (!found) return null;
  const isOpen = found.status === 'proposed';
  return (
    <>
      {found.supersedes !== null && <Replaces pattern={found} id={found.supersedes} />}
      <div class="row">
        {isOpen ? <span class="chip">Open for votes</span> : <StatusChip pattern={found} />}
        <a class="button plain" href={linkTo('library', { pattern: id })}>
          {isOpen ? 'See it and vote' : 'See it in the library'}
        </a>
      </div>
    </>
  );
}
