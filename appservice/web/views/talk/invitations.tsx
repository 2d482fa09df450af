// A private channel is hidden until its invitation is accepted, so Talk lists the invitations beside the channels.
import type { InvitationView } from '../../../src/domain/schemas/views.ts';
import { useCommons, useResource } from '../../data/commons.ts';
import type { Source } from '../../data/resource.ts';
import { FULL_PAGE } from '../../data/sources.ts';
import { OFTEN_MS } from '../agents/sources.ts';
import { JoinButton } from './composer.tsx';

/** No frame says that such a channel has got its room, or has been archived. */
const invitations: Source<InvitationView[]> = {
  key: 'invitations',
  load: async (api) => (await api.list<InvitationView>('invitations', 'invitations', FULL_PAGE, 1)).items,
  rereadMs: OFTEN_MS,
};

export function useInvitations(): InvitationView[] {
  const readable = useCommons().channels.data.value;
  return (useResource(invitations).data.value ?? []).filter(({ channel_id }) => !readable?.has(channel_id));
}

export const Invitation = ({ to }: { to: InvitationView }) => (
  <div class="invitation stack">
    <p>
      You are invited to this {to.channel_type === 'dm' ? 'direct chat' : 'private channel'}. You can read it
      once you have joined.
    </p>
    <div class="row">
      <JoinButton channel={to} />
    </div>
  </div>
);
