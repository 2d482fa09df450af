// The patterns that an answer used, and the marks that say whether they helped.
import { patternsUsed } from '../../../src/domain/answers.ts';
import { plainText } from '../../../src/domain/markdown.ts';
import type { MessageView } from '../../../src/domain/schemas/views.ts';
import type { Mark, PatternView } from '../../../src/features/patterns/schemas.ts';
import { markReaction } from '../../../src/features/patterns/words.ts';
import { useCommons, useResource } from '../../data/commons.ts';
import { useAttempt } from '../../ui/attempt.ts';
import { Problem } from '../../ui/parts.tsx';
import * as sources from './sources.ts';

export function Marks({ pattern, answer }: { pattern: PatternView; answer?: MessageView }) {
  const { api, channels, me, session, store } = useCommons();
  const { busy, failure, run } = useAttempt();
  /** A reaction says which answer the mark is about. The mark counts without it, so its failure is not told. */
  async function pointAt({ channel_id, event_id, metadata }: MessageView, mark: Mark) {
    const { role, room_id } = channels.data.value?.get(channel_id) ?? {};
    if (!role || !room_id || event_id === null) return;
    const used = patternsUsed(metadata);
    const key = markReaction(mark, used.length > 1 ? used.indexOf(pattern.pattern_id) + 1 : undefined);
    await session.matrix.react(room_id, { event_id, key }).catch(() => undefined);
  }
  async function give(mark: Mark | 'none') {
    await api.send('POST', `${sources.pathOf(pattern.pattern_id)}/mark`, { mark });
    // Anyone who can read a pattern can mark it, but only its channel's members get a frame.
    store.reload('pattern');
    if (answer && mark !== 'none') await pointAt(answer, mark);
  }
  const button = (mark: Mark, label: string) => {
    const isMine = pattern[`${mark}_by`].includes(me);
    return (
      <button
        class="toggle"
        aria-pressed={isMine}
        aria-disabled={busy}
        onClick={() => {
          run(() => give(isMine ? 'none' : mark));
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

/** A pattern that this person may not read fails to load, and so is not shown. */
function Used({ id, answer }: { id: string; answer: MessageView }) {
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
      {pattern.status === 'promoted' && <Marks pattern={pattern} answer={answer} />}
    </div>
  );
}

export const PatternsUsed = ({ message }: { message: MessageView }) => (
  <>
    {patternsUsed(message.metadata).map((id) => (
      <Used key={id} id={id} answer={message} />
    ))}
  </>
);
