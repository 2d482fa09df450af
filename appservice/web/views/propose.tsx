import { useEffect, useRef } from 'preact/hooks';
import type { ProposePattern } from '../../src/features/patterns/schemas.ts';
import { useCommons } from '../data/commons.ts';
import { useAttempt } from '../ui/attempt.ts';
import { fieldOf } from '../ui/format.ts';
import { Problem } from '../ui/parts.tsx';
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

export function Propose({ close }: { close: () => void }) {
  const { api } = useCommons();
  const { busy, failure, run } = useAttempt();
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => dialog.current?.showModal(), []);
  const choice = useChannelChoice();
  const { channelId } = choice;
  const dismiss = () => dialog.current?.close();

  return (
    <dialog ref={dialog} class="card" aria-labelledby="propose" onClose={close}>
      <form
        class="stack"
        onSubmit={(event) => {
          event.preventDefault();
          if (channelId === undefined) return;
          const body = JSON.stringify(proposalIn(event.currentTarget, channelId));
          run(() => api.request('patterns', { method: 'POST', body }).then(dismiss));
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
