import { useState } from 'preact/hooks';
import type { ChangeSettings, SettingsView } from '../../../src/features/agents/schemas.ts';
import { useCommons, useResource } from '../../data/commons.ts';
import { useDraft } from '../../ui/draft.ts';
import { Form } from '../../ui/form.tsx';
import { Action, Loaded, Section } from '../../ui/parts.tsx';
import * as sources from './sources.ts';

/** An empty text is a possible change, so this stands for a field that has not been touched. */
const UNTOUCHED = '\0';

function SettingsForm({ id, saved }: { id: string; saved: SettingsView }) {
  const { api, store } = useCommons();
  const draft = useDraft(`settings ${id}`, { instructions: UNTOUCHED, model: UNTOUCHED });
  const [hasSaved, setSaved] = useState(false);
  const typed = Object.fromEntries(Object.entries(draft.value).filter(([, text]) => text !== UNTOUCHED));
  const { instructions, model, models, configured } = { ...saved, ...typed };
  const isEdited = instructions !== saved.instructions || model !== saved.model;
  const isChanged = saved.instructions !== configured.instructions || saved.model !== configured.model;

  async function save(change: ChangeSettings) {
    const sent = draft.key;
    const answer = await api.send<SettingsView>('PATCH', `${sources.pathOf(id)}/settings`, change);
    await store.resourceOf(sources.settingsOf(id)).change(() => answer);
    // What was typed while it was being saved stays.
    if (draft.key === sent) draft.clear();
    setSaved(true);
  }

  const status = isEdited
    ? 'Not saved yet.'
    : [
        hasSaved && 'Saved. Its next answer uses this.',
        isChanged ? 'This differs from the config file.' : 'This is what the config file says.',
      ]
        .filter(Boolean)
        .join(' ');
  return (
    <Form
      action="Save"
      send={() => save(typed)}
      beside={
        isEdited ? (
          <button type="button" onClick={draft.clear}>
            Discard changes
          </button>
        ) : (
          isChanged && (
            <Action confirm="Discard these settings" run={() => save({ instructions: null, model: null })}>
              Use the config file's
            </Action>
          )
        )
      }
    >
      <label>
        Instructions
        <textarea {...draft.field('instructions')} value={instructions} rows={7} dir="auto" />
      </label>
      {model === null ? (
        <p class="quiet">A program answers for it, so there is no model to choose.</p>
      ) : (
        <label>
          Model
          <select {...draft.field('model')} value={model}>
            {[...new Set([...models, model])].map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        </label>
      )}
      <p class="quiet" role="status">
        {status}
      </p>
    </Form>
  );
}

export const Settings = ({ id }: { id: string }) => (
  <Section title="Settings" note="Programs, tools and keys are set in the config file.">
    <Loaded from={useResource(sources.settingsOf(id))} gone="Its runner has not reported its settings.">
      {(saved) => (
        <div class="card">
          <SettingsForm id={id} saved={saved} />
        </div>
      )}
    </Loaded>
  </Section>
);
