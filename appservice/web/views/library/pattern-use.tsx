// How a promoted pattern fares: the answers that used it, its marks, and its review.
import { useState } from 'preact/hooks';
import { BLACKBOARD } from '../../../src/domain/ids.ts';
import { plainText } from '../../../src/domain/markdown.ts';
import type { MessageView } from '../../../src/domain/schemas/views.ts';
import type { Mark, PatternView } from '../../../src/features/patterns/schemas.ts';
import { patternsUsed } from '../../../src/domain/answers.ts';
import { useCommons, useResource } from '../../data/commons.ts';
import { useAttempt } from '../../ui/attempt.ts';
import { fieldOf } from '../../ui/format.ts';
import { Problem } from '../../ui/parts.tsx';
import { goTo } from '../../ui/place.ts';
import * as sources from './sources.ts';

interface Props {
  pattern: PatternView;
}

function useAction({ pattern_id }: PatternView) {
  const { api } = useCommons();
  const { run, ...attempt } = useAttempt();
  const act = (action: 'mark' | 'keep' | 'retire', body: object = {}) => {
    run(() =>
      api.request(`patterns/${pattern_id}/${action}`, { method: 'POST', body: JSON.stringify(body) }),
    );
  };
  return { ...attempt, act };
}

export function Marks({ pattern }: Props) {
  const { me } = useCommons();
  const { busy, failure, act } = useAction(pattern);
  const button = (mark: Mark, label: string) => {
    const isMine = pattern[`${mark}_by`].includes(me);
    return (
      <button
        class="mark"
        aria-pressed={isMine}
        aria-disabled={busy}
        onClick={() => {
          act('mark', { mark: isMine ? 'none' : mark });
        }}
      >
        {label} {pattern[`${mark}_count`]}
      </button>
    );
  };
  return (
    <>
      <div class="row" role="group" aria-label={`Marks of ${pattern.name}`}>
        {button('helped', 'Helped')}
        {button('misled', 'Misled')}
      </div>
      <Problem message={failure} />
    </>
  );
}

export function Review({ pattern }: Props) {
  const all = useCommons().channels.data.value;
  const { busy, failure, act } = useAction(pattern);
  const [retiring, setRetiring] = useState(false);
  const { role, link } = all?.get(pattern.channel_id) ?? all?.get(BLACKBOARD) ?? {};
  const decides = !link && (role === 'moderator' || role === 'owner');
  return (
    <>
      <p>
        <strong>Up for review.</strong> It keeps misleading, so agents are not given it until a moderator
        keeps it.
      </p>
      {decides && (
        <form
          class="row"
          onSubmit={(event) => {
            event.preventDefault();
            if (retiring) act('retire', { reason: fieldOf(event.currentTarget, 'reason') });
            setRetiring(true);
          }}
        >
          <button
            type="button"
            aria-disabled={busy}
            onClick={() => {
              act('keep');
            }}
          >
            Keep
          </button>
          {retiring && <input name="reason" required aria-label="Why it is retired" placeholder="Why?" />}
          <button aria-disabled={busy}>Retire</button>
        </form>
      )}
      <Problem message={failure} />
    </>
  );
}

export function Evidence({ pattern: { evidence_ids } }: Props) {
  const { api } = useCommons();
  const { failure, run } = useAttempt();
  async function show(id: string) {
    const { channel_id, created_at } = await api
      .get<MessageView>(`messages/${encodeURIComponent(id)}`)
      .catch(() => {
        throw new Error(
          'That message cannot be shown. It may be deleted, or in a channel that you cannot read.',
        );
      });
    goTo('replay', { channel: channel_id, at: created_at });
  }
  return evidence_ids.length === 0 ? null : (
    <>
      <div class="row">
        {evidence_ids.map((id, index) => (
          <button
            key={id}
            onClick={() => {
              run(() => show(id));
            }}
          >
            Evidence{evidence_ids.length > 1 && ` ${index + 1}`}
          </button>
        ))}
      </div>
      <Problem message={failure} />
    </>
  );
}

/** A pattern that this person may not read fails to load, and so is not shown. */
function Used({ id }: { id: string }) {
  const pattern = useResource(sources.pattern(id)).data.value;
  return !pattern?.promoted_at ? null : (
    <div class="row">
      <span class="quiet" title={plainText(pattern.description)}>
        Used the team's pattern{' '}
        <strong>
          <bdi>{pattern.name}</bdi>
        </strong>
        {pattern.status === 'retired' && ', since retired'}
      </span>
      {pattern.status === 'promoted' && <Marks pattern={pattern} />}
    </div>
  );
}

export const PatternsUsed = ({ message }: { message: MessageView }) => (
  <>
    {patternsUsed(message.metadata).map((id) => (
      <Used key={id} id={id} />
    ))}
  </>
);
