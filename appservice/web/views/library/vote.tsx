import { useEffect, useState } from 'preact/hooks';
import type { ChannelView, MessageView } from '../../../src/domain/schemas/views.ts';
import type { PatternView } from '../../../src/features/patterns/schemas.ts';
import { describePeopleMissing, describeVotes, placesOf } from '../../../src/features/patterns/words.ts';
import { useCommons } from '../../data/commons.ts';
import { resonanceWith } from '../../session/session.ts';
import { useAttempt } from '../../ui/attempt.ts';
import { Action, Problem } from '../../ui/parts.tsx';
import { JoinButton } from '../talk/composer.tsx';
import { pathOf } from './sources.ts';
import { LOOKS } from './status.tsx';

interface Props {
  pattern: PatternView;
}

/** A vote that Matrix has taken is counted within moments, unless something is wrong. */
const COUNTED_WITHIN_MS = 15_000;

/** Why this person's vote would not count, or null if it would. */
export function whyNoVote(pattern: PatternView, me: string, channel: ChannelView | undefined): string | null {
  if (pattern.proposed_by === me) return 'Your proposal. Others vote on it.';
  if (channel?.archived_at) return 'Its channel is archived.';
  if (!channel?.role) return 'Only the members of its channel vote.';
  return channel.role === 'observer' ? 'Observers do not vote.' : null;
}

export function Tally({ pattern }: Props) {
  const { filled, all } = placesOf(pattern);
  const lacks = pattern.status === 'proposed' && describePeopleMissing(pattern);
  return (
    <>
      <div class="tally">
        <progress value={pattern.promoted_at ? all : filled} max={all} aria-label="Votes" />
        <span class="quiet">{describeVotes(pattern)}</span>
      </div>
      {pattern.human_votes_required > 0 && (
        <p class="quiet">
          {lacks ||
            (pattern.status === 'withdrawn' ? 'It takes no more votes.' : 'Enough people have voted.')}
        </p>
      )}
    </>
  );
}

/** The button stays where it is whatever becomes of the proposal, so a second tap does nothing and the focus is kept. */
export function Vote({ pattern }: Props) {
  const { api, channels, me, session } = useCommons();
  const { busy, failure, run } = useAttempt();
  const [sent, setSent] = useState<'no' | 'counting' | 'uncounted'>('no');
  const { status, voters } = pattern;
  const isCounted = voters.includes(me);
  useEffect(() => {
    if (isCounted || status !== 'proposed') setSent('no');
    const timer = sent === 'counting' ? setTimeout(setSent, COUNTED_WITHIN_MS, 'uncounted') : undefined;
    return () => {
      clearTimeout(timer);
    };
  }, [isCounted, status, sent]);

  const all = channels.data.value;
  if (!all) return null;
  const channel = all.get(pattern.channel_id);
  const why = whyNoVote(pattern, me, channel);
  if (why !== null && !isCounted) {
    const mayJoin = channel?.role === null && channel.archived_at === null && pattern.proposed_by !== me;
    return status !== 'proposed' ? null : (
      <div class="row">
        <p class="quiet">{why}</p>
        {mayJoin && <JoinButton channel={channel} />}
      </div>
    );
  }

  async function vote() {
    const { event_id } = await api.get<MessageView>(`messages/${pattern.message_id}`);
    if (event_id === null || !channel?.room_id)
      throw new Error('This proposal has not reached Matrix yet. Try again shortly.');
    await session.matrix.react(channel.room_id, resonanceWith(event_id));
    setSent('counting');
  }
  const isPending = busy || sent === 'counting';
  const isDone = isCounted || status !== 'proposed';
  const label = isCounted ? 'You resonate' : isPending ? 'Counting…' : 'Resonate';
  return (
    <div class="row">
      <button
        class="vote"
        aria-disabled={isPending || isDone}
        aria-live="polite"
        onClick={() => {
          if (!isPending && !isDone) run(vote);
        }}
      >
        {status === 'proposed' ? label : LOOKS[status][0]}
      </button>
      {isCounted && status === 'proposed' && (
        <Action class="plain" run={() => api.send('DELETE', `${pathOf(pattern.pattern_id)}/vote`)}>
          Take it back
        </Action>
      )}
      <Problem
        message={
          failure ?? (sent === 'uncounted' ? 'Matrix has your vote, but it has not been counted yet.' : null)
        }
      />
    </div>
  );
}
