import { useEffect, useRef, useState } from 'preact/hooks';
import type { ProposePattern, SimilarPatterns } from '../../../src/features/patterns/schemas.ts';
import { useCommons } from '../../data/commons.ts';
import { useAttempt } from '../../ui/attempt.ts';
import { fieldOf } from '../../ui/format.ts';
import { Problem } from '../../ui/parts.tsx';
import { Markdown } from '../../ui/text.tsx';
import { ChannelChoice, useChannelChoice } from './channel-choice.tsx';

function proposalIn(form: HTMLFormElement, channel_id: string): ProposePattern {
  const field = (name: string) => fieldOf(form, name)?.trim();
  return {
    channel_id,
    name: field('name') ?? '',
    description: field('description') ?? '',
    mathematical_analogy: field('analogy'),
    phenomenology: field('phenomenology'),
    examples: field('examples')?.split(/\s*\n\s*/),
  };
}

interface Proposed {
  message_id: string;
  similar: SimilarPatterns;
}

function Repeats({ sent, dismiss }: { sent: Proposed; dismiss: () => void }) {
  const { api } = useCommons();
  const { busy, failure, run } = useAttempt();
  return (
    <div class="stack" role="alert">
      <h2>Your proposal is open, but it seems to repeat this</h2>
      {sent.similar.map(({ pattern_id, name, description, status }) => (
        <div key={pattern_id}>
          <h3 dir="auto">{name}</h3>
          <p class="quiet">{status === 'promoted' ? 'In the library' : 'An open proposal'}</p>
          <Markdown source={description} />
        </div>
      ))}
      <Problem message={failure} />
      <div class="row">
        <button class="primary" onClick={dismiss}>
          Keep mine
        </button>
        <button
          aria-disabled={busy}
          onClick={() => {
            run(() => api.request(`messages/${sent.message_id}`, { method: 'DELETE' }).then(dismiss));
          }}
        >
          Delete mine
        </button>
      </div>
    </div>
  );
}

export function Propose({ close }: { close: () => void }) {
  const { api } = useCommons();
  const { busy, failure, run } = useAttempt();
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => dialog.current?.showModal(), []);
  const choice = useChannelChoice();
  const { channelId } = choice;
  const dismiss = () => dialog.current?.close();
  const [sent, setSent] = useState<Proposed | null>(null);

  async function propose(body: string) {
    const answer = await api.request<Proposed>('patterns', { method: 'POST', body });
    if (answer.similar.length > 0) setSent(answer);
    else dismiss();
  }

  return (
    <dialog ref={dialog} class="card" aria-labelledby="propose" onClose={close}>
      {sent && <Repeats sent={sent} dismiss={dismiss} />}
      <form
        class="stack"
        style={sent ? { display: 'none' } : undefined}
        onSubmit={(event) => {
          event.preventDefault();
          if (channelId === undefined) return;
          const body = JSON.stringify(proposalIn(event.currentTarget, channelId));
          run(() => propose(body));
        }}
      >
        <h2 id="propose">Propose a pattern</h2>
        <label>
          Name <input name="name" required maxLength={200} autoComplete="off" />
        </label>
        <label>
          Description <textarea name="description" required maxLength={8000} rows={4} />
        </label>
        <ChannelChoice choice={choice} />
        <details>
          <summary>Optional details</summary>
          <div class="stack">
            <label>
              Mathematical analogy <textarea name="analogy" maxLength={4000} rows={2} />
            </label>
            <label>
              Phenomenology <textarea name="phenomenology" maxLength={4000} rows={2} />
            </label>
            <label>
              Examples, one on each line <textarea name="examples" rows={2} />
            </label>
          </div>
        </details>
        <p class="quiet">
          A proposal cannot be edited, since votes belong to the text that they were cast on.
        </p>
        <Problem message={failure} />
        <div class="row">
          <button class="primary" aria-disabled={busy || channelId === undefined}>
            Propose
          </button>
          <button type="button" onClick={dismiss}>
            Cancel
          </button>
        </div>
      </form>
    </dialog>
  );
}
