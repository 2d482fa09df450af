// What a pattern's author and its channel's moderators can do with it.
import { BLACKBOARD } from '../../../src/domain/ids.ts';
import type { ChannelView } from '../../../src/domain/schemas/views.ts';
import type { PatternView } from '../../../src/features/patterns/schemas.ts';
import { useCommons } from '../../data/commons.ts';
import { Opener, ReasonDialog } from '../../ui/form.tsx';
import { Action } from '../../ui/parts.tsx';
import { moderates } from '../agents/team.ts';
import { refusalOf } from './channel-choice.tsx';
import { Propose } from './propose.tsx';
import { pathOf } from './sources.ts';

/** The blackboard's moderators look after a pattern that has outlived its channel. Another Commons looks after its own. */
export function looksAfter({ channel_id }: PatternView, all: Map<string, ChannelView> | undefined): boolean {
  const channel = all?.get(channel_id) ?? all?.get(BLACKBOARD);
  return !channel?.link && moderates(channel);
}

const CLOSINGS = {
  withdraw: ['Withdraw', 'It takes no more votes, and stays in the list of withdrawn proposals.'],
  retire: ['Retire', 'It leaves the library for good, and agents are no longer given it.'],
} as const;

function Closing({
  pattern: { pattern_id, name },
  how,
}: {
  pattern: PatternView;
  how: keyof typeof CLOSINGS;
}) {
  const { api, store } = useCommons();
  const [label, effect] = CLOSINGS[how];
  async function send(reason: string | undefined) {
    if (how === 'retire' && reason === undefined) throw new Error('Say why it is retired.');
    await api.send('POST', `${pathOf(pattern_id)}/${how}`, { reason });
    store.reload('pattern');
  }
  return (
    <Opener label={label} class="plain">
      {(close) => (
        <ReasonDialog
          title={`${label} “${name}”`}
          action={label}
          about={pattern_id}
          isRequired={how === 'retire'}
          send={send}
          close={close}
        >
          <p>{effect}</p>
        </ReasonDialog>
      )}
    </Opener>
  );
}

export function Manage({ pattern }: { pattern: PatternView }) {
  const { api, channels, me } = useCommons();
  const { pattern_id, message_id, status, name, proposed_by, promoted_at, needs_review } = pattern;
  const channel = channels.data.value?.get(pattern.channel_id);
  const [isMine, isOpen] = [proposed_by === me, status === 'proposed'];
  const decides = looksAfter(pattern, channels.data.value);
  const mayPropose = channel !== undefined && refusalOf(channel) === null && !channel.link;
  // A promoted pattern keeps its text without its card, and a deleted one has no name left.
  const mayDelete = isMine && promoted_at === null && name !== '' && !channel?.link;
  return (
    <div class="row links">
      {needs_review && decides && (
        <Action class="plain" run={() => api.send('POST', `${pathOf(pattern_id)}/keep`)}>
          Keep
        </Action>
      )}
      {mayPropose && (status === 'promoted' || (isOpen && isMine)) && (
        <Opener label="Revise" class="plain">
          {(close) => <Propose revises={pattern} close={close} />}
        </Opener>
      )}
      {isOpen && !channel?.link && (isMine || decides) && <Closing pattern={pattern} how="withdraw" />}
      {status === 'promoted' && decides && <Closing pattern={pattern} how="retire" />}
      {mayDelete && (
        <Action
          class="plain"
          confirm="Delete for everyone"
          run={() => api.send('DELETE', `messages/${message_id}`)}
        >
          Delete
        </Action>
      )}
    </div>
  );
}
