import { useEffect, useState } from 'preact/hooks';
import { BLACKBOARD } from '../../../src/domain/ids.ts';
import type { ChannelView, MessageView } from '../../../src/domain/schemas/views.ts';
import type { PatternView } from '../../../src/features/patterns/schemas.ts';
import { useCommons } from '../../data/commons.ts';
import { resonanceWith } from '../../session/session.ts';
import { useAttempt } from '../../ui/attempt.ts';
import { counted } from '../../ui/format.ts';
import { Name, Problem, When } from '../../ui/parts.tsx';
import { Markdown } from '../../ui/text.tsx';
import { Evidence, Marks, Review } from './pattern-use.tsx';

interface Props {
  pattern: PatternView;
}

/** Why this person's vote would not count, or null if it would. */
function whyNoVote(pattern: PatternView, me: string, channel: ChannelView | undefined): string | null {
  if (pattern.proposed_by === me) return 'Your proposal. Others vote on it.';
  if (!channel) return null;
  if (channel.archived_at) return 'Its channel is archived.';
  if (channel.role === null)
    return `To vote, join ${channel.room_alias ?? channel.name} in your Matrix client.`;
  return channel.role === 'observer' ? 'Observers do not vote.' : null;
}

function Vote({ pattern }: Props) {
  const { api, channels, me, session } = useCommons();
  const { busy, failure, run } = useAttempt();
  const [sent, setSent] = useState(false);
  const isCounted = pattern.voters.includes(me);
  // Once the vote is counted, the button follows the tally, since the vote may be taken back in a Matrix client.
  useEffect(() => {
    if (isCounted) setSent(false);
  }, [isCounted, sent]);

  const why = whyNoVote(pattern, me, channels.data.value?.get(pattern.channel_id));
  if (why !== null && !isCounted) return <p class="quiet">{why}</p>;

  async function vote() {
    const [{ event_id }, { room_id }] = await Promise.all([
      api.get<MessageView>(`messages/${pattern.message_id}`),
      api.get<ChannelView>(`channels/${encodeURIComponent(pattern.channel_id)}`),
    ]);
    if (event_id === null || room_id === null)
      throw new Error('This proposal has not reached Matrix yet. Try again shortly.');
    await session.matrix.react(room_id, resonanceWith(event_id));
    setSent(true);
  }
  const isDone = isCounted || sent;
  return (
    <>
      {/* It is not `disabled`, because that would take the keyboard's focus away. */}
      <button
        class="vote"
        aria-disabled={busy || isDone}
        onClick={() => {
          if (!isDone) run(vote);
        }}
      >
        {isCounted ? 'You resonate' : busy || sent ? 'Counting…' : 'Resonate'}
      </button>
      <Problem message={failure} />
    </>
  );
}

/** The bot posts a person's card, so their Matrix client offers them no way to remove it. */
function Delete({ pattern }: Props) {
  const { api } = useCommons();
  const { busy, failure, run } = useAttempt();
  const [asking, setAsking] = useState(false);
  return (
    <>
      <div class="row">
        <button
          aria-expanded={asking}
          onClick={() => {
            setAsking(!asking);
          }}
        >
          {asking ? 'Keep it' : 'Delete'}
        </button>
        {asking && (
          <button
            aria-disabled={busy}
            onClick={() => {
              run(() => api.request(`messages/${pattern.message_id}`, { method: 'DELETE' }));
            }}
          >
            Delete for everyone
          </button>
        )}
      </div>
      <Problem message={failure} />
    </>
  );
}

function Progress({ pattern }: Props) {
  const { instances } = useCommons();
  const { resonance_count: count, threshold, human_votes_required: needed, voters } = pattern;
  const people = voters.filter((id) => instances.data.value?.get(id)?.instance_type === 'human').length;
  return (
    <div class="tally">
      <progress value={count} max={threshold} aria-label="Votes" />
      <span class="quiet">
        {count} of {counted(threshold, 'vote')}
        {needed > 0 && `, ${people} of ${needed} from people`}
      </span>
    </div>
  );
}

function Details({ pattern }: Props) {
  const parts = [
    ['Mathematical analogy', pattern.mathematical_analogy ? [pattern.mathematical_analogy] : []],
    ['Phenomenology, as reported', pattern.phenomenology ? [pattern.phenomenology] : []],
    ['Examples', pattern.examples],
  ] as const;
  const given = parts.filter(([, texts]) => texts.length > 0);
  return given.length === 0 ? null : (
    <details>
      <summary>Details</summary>
      <dl>
        {given.flatMap(([title, texts]) => [
          <dt>{title}</dt>,
          ...texts.map((text) => (
            <dd>
              <Markdown source={text} />
            </dd>
          )),
        ])}
      </dl>
    </details>
  );
}

export function PatternCard({ pattern }: Props) {
  const { channelName, me } = useCommons();
  const { status, voters, pending_voters, promoted_at, closed_reason } = pattern;
  // A promoted pattern keeps its text without its card, and a deleted one has no name left.
  const mayDelete = pattern.proposed_by === me && promoted_at === null && pattern.name !== '';
  return (
    <li class="card stack tight pattern">
      <div>
        <h3 dir="auto">{pattern.name || 'A deleted proposal'}</h3>
        <p class="quiet">
          By <Name id={pattern.proposed_by} />
          {pattern.channel_id !== BLACKBOARD && (
            <>
              {' '}
              in <bdi>{channelName(pattern.channel_id)}</bdi>
            </>
          )}
          {' · '}
          {promoted_at !== null && 'promoted '}
          <When time={promoted_at ?? pattern.proposed_at} />
        </p>
      </div>
      <Markdown source={pattern.description} />
      <Details pattern={pattern} />
      <Evidence pattern={pattern} />
      {pattern.closed_at !== null && (
        <p class="quiet">
          {status === 'retired' ? 'Retired' : 'Withdrawn'} <When time={pattern.closed_at} />
          {closed_reason && `: ${closed_reason}`}
        </p>
      )}
      <div class="stack tight foot">
        {status === 'proposed' && <Progress pattern={pattern} />}
        <div class="row spread">
          <div class="row" role="group" aria-label="Voters">
            {voters.map((id) => (
              <span key={id} class="chip accent">
                <Name id={id} />
              </span>
            ))}
            {pending_voters.map((id) => (
              <span key={id} class="chip">
                <Name id={id} /> (pending)
              </span>
            ))}
          </div>
          {status === 'proposed' && <Vote pattern={pattern} />}
        </div>
        {status === 'promoted' && <Marks pattern={pattern} />}
        {pattern.needs_review && <Review pattern={pattern} />}
        {mayDelete && <Delete pattern={pattern} />}
      </div>
    </li>
  );
}
