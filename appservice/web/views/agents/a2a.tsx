// Whether other programs can call an agent over A2A.
import type { ExposureView, SetExposure } from '../../../src/features/a2a/schemas.ts';
import { useCommons, useResource } from '../../data/commons.ts';
import type { Source } from '../../data/resource.ts';
import { Copyable } from '../../ui/copyable.tsx';
import { useDraft } from '../../ui/draft.ts';
import { Form } from '../../ui/form.tsx';
import { Action, Loaded, Section } from '../../ui/parts.tsx';
import { OFTEN_MS, pathOf } from './sources.ts';

/** An empty text is a possible change, so this stands for a field that has not been touched. */
const UNTOUCHED = '\0';

const exposureOf = (id: string): Source<ExposureView> => ({
  key: `a2a ${id}`,
  load: (api) => api.get(`${pathOf(id)}/a2a`),
  rereadMs: 3 * OFTEN_MS,
});

function ExposureForm({ saved }: { saved: ExposureView }) {
  const { instance_id: id, exposed, card_url } = saved;
  const { api, store } = useCommons();
  const draft = useDraft(`a2a ${id}`, { description: UNTOUCHED });
  const description =
    draft.value.description === UNTOUCHED ? (saved.description ?? '') : draft.value.description;

  async function save(change: SetExposure) {
    const sent = draft.key;
    const answer = await api.send<ExposureView>('PUT', `${pathOf(id)}/a2a`, change);
    await store.resourceOf(exposureOf(id)).change(() => answer);
    if (draft.key === sent) draft.clear();
  }

  return (
    <div class="card stack">
      <p role="status">
        {exposed
          ? 'It is exposed. Anyone can read its card, and callers need a token of this Commons.'
          : 'It is not exposed. Exposing it makes its name, description and capabilities public.'}
      </p>
      {card_url !== null && <Copyable label="Card's address" text={card_url} />}
      <Form
        action={exposed ? 'Update the card' : 'Expose it'}
        send={() => save({ exposed: true, description: description.trim() || null })}
        beside={exposed && <Action run={() => save({ exposed: false })}>Hide it</Action>}
      >
        <label>
          Description on its card
          <textarea {...draft.field('description')} value={description} rows={2} dir="auto" />
        </label>
      </Form>
    </div>
  );
}

export const A2a = ({ id }: { id: string }) => (
  <Section title="A2A" note="Lets other programs call this agent.">
    <Loaded from={useResource(exposureOf(id))}>{(saved) => <ExposureForm saved={saved} />}</Loaded>
  </Section>
);
