// What has become of a message that asks for something.
import type { MessageView } from '../../src/domain/schemas/views.ts';
import type { APPROVAL_REQUESTED, ApprovalView } from '../../src/features/approvals/schemas.ts';
import { useCommons, useResource } from '../data/commons.ts';
import { type Source, STALE } from '../data/resource.ts';
import { clock } from '../ui/format.ts';
import { Action, Name } from '../ui/parts.tsx';
import { linkTo } from '../ui/place.ts';
import { pattern } from '../views/library/sources.ts';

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
  const request = useResource(approval(id)).data.value;
  if (!request) return null;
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

const FATES: Record<string, string> = { proposed: 'Open for votes', promoted: 'Promoted' };

export function Proposal({ id }: { id: string }) {
  const status = useResource(pattern(id)).data.value?.status;
  return status === undefined ? null : (
    <div class="row">
      <span class={status === 'promoted' ? 'chip accent' : 'chip'}>{FATES[status] ?? `Since ${status}`}</span>
      <a class="button plain" href={linkTo('library', { pattern: id })}>
        {status === 'proposed' ? 'See it and vote' : 'See it in the library'}
      </a>
    </div>
  );
}
