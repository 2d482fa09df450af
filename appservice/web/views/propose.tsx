import { useEffect, useRef } from 'preact/hooks';
import type { ProposePattern } from '../../src/domain/schemas/requests.ts';
import type { ChannelView } from '../../src/domain/schemas/views.ts';
import { useCommons } from '../data/commons.ts';
import { useAttempt } from '../ui/attempt.ts';
import { fieldOf } from '../ui/format.ts';
import { Problem } from '../ui/parts.tsx';

const takesProposals = ({ archived_at, role, channel_type }: ChannelView): boolean =>
  archived_at === null &&
  role !== null &&
  role !== 'observer' &&
  channel_type !== 'dm' &&
  channel_type !== 'broadcast';

function proposalIn(form: HTMLFormElement): ProposePattern {
  const field = (name: string) => fieldOf(form, name)?.trim();
  return {
    channel_id: field('channel'),
    name: field('name') ?? '',
    description: field('description') ?? '',
    mathematical_analogy: field('analogy'),
    phenomenology: field('phenomenology'),
    examples: field('examples')?.split(/\s*\n\s*/),
  };
}

export function Propose({ close }: { close: () => void }) {
  const { api, channels, here } = useCommons();
  const { busy, failure, run } = useAttempt();
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => dialog.current?.showModal(), []);
  const places = [...(channels.data.value?.values() ?? [])].filter(takesProposals);
  const dismiss = () => dialog.current?.close();

  return (
    <dialog ref={dialog} class="card" aria-labelledby="propose" onClose={close}>
      <form
        class="stack"
        onSubmit={(event) => {
          event.preventDefault();
          const body = JSON.stringify(proposalIn(event.currentTarget));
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
        <label>
          Channel
          <select name="channel" required>
            {places.map(({ channel_id, name, is_public }) => (
              <option key={channel_id} value={channel_id} selected={channel_id === here}>
                {name} ({is_public ? 'public' : 'private'})
              </option>
            ))}
          </select>
        </label>
        {places.length === 0 && (
          <p class="quiet">You are in no channel that takes proposals. Join one in your Matrix client.</p>
        )}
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
          <button class="primary" aria-disabled={busy}>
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
