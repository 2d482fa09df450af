import { useState } from 'preact/hooks';
import { LIMITS } from '../../../src/domain/limits.ts';
import type { PatternView, SimilarPatterns } from '../../../src/features/patterns/schemas.ts';
import { type Api, ApiError } from '../../data/api.ts';
import { useCommons } from '../../data/commons.ts';
import { useDraft } from '../../ui/draft.ts';
import { Close, Form } from '../../ui/form.tsx';
import { Action, Dialog } from '../../ui/parts.tsx';
import { goTo, linkTo } from '../../ui/place.ts';
import { Markdown, Preview } from '../../ui/text.tsx';
import { Changes } from './changes.tsx';
import { ChannelChoice, NO_CHANNEL, useChannelChoice } from './channel-choice.tsx';

const MOST_EXAMPLES = 20;
const LONGEST_EXAMPLE = 2_000;
/** Room for the ids that go with a proposal's text. */
const ID_BYTES = 600;

const fieldsOf = (pattern: PatternView | undefined) => ({
  name: pattern?.name ?? '',
  description: pattern?.description ?? '',
  analogy: pattern?.mathematical_analogy ?? '',
  phenomenology: pattern?.phenomenology ?? '',
  examples: pattern?.examples.join('\n') ?? '',
});

type Fields = ReturnType<typeof fieldsOf>;

const wordingOf = (fields: Fields, revised: PatternView | undefined) => ({
  name: fields.name.trim(),
  description: fields.description.trim(),
  mathematical_analogy: fields.analogy.trim() || null,
  phenomenology: fields.phenomenology.trim() || null,
  // An example may have several lines, so untouched ones are not split again.
  examples:
    revised && fields.examples === fieldsOf(revised).examples
      ? revised.examples
      : fields.examples.split('\n').flatMap((line) => line.trim() || []),
});

/** Says in plain words what the server would refuse. */
function check(wording: ReturnType<typeof wordingOf>): void {
  const { name, description, examples } = wording;
  if (name === '' || description === '') throw new Error('A pattern needs a name and a description.');
  if (examples.length > MOST_EXAMPLES)
    throw new Error(`A pattern has at most ${MOST_EXAMPLES} examples, and this one has ${examples.length}.`);
  const long = examples.findIndex(({ length }) => length > LONGEST_EXAMPLE);
  if (long >= 0)
    throw new Error(`Example ${long + 1} is longer than ${LONGEST_EXAMPLE.toLocaleString('en')} characters.`);
  if (new Blob([JSON.stringify(wording)]).size + ID_BYTES > LIMITS.proposalBytes)
    throw new Error('The proposal is too long as a whole. Shorten it, or leave out some examples.');
}

/** A revision keeps the evidence that is still there for its author to read. */
async function readableAmong(api: Api, ids: string[]): Promise<string[]> {
  const found = ids.map((id) =>
    api.get(`messages/${encodeURIComponent(id)}`).then(
      () => [id],
      (error: unknown) => {
        if (error instanceof ApiError && error.status === 404) return [];
        throw error;
      },
    ),
  );
  return (await Promise.all(found)).flat();
}

interface Proposed {
  pattern_id: string;
  message_id: string;
  similar: SimilarPatterns;
}

function Repeats({ sent, close }: { sent: Proposed; close: () => void }) {
  const { api } = useCommons();
  return (
    <Dialog title="Your proposal is open, but it seems to repeat this" close={close}>
      {sent.similar.map(({ pattern_id, name, description, status }) => (
        <div key={pattern_id} class="inset">
          <h3 dir="auto">{name}</h3>
          <p class="quiet">{status === 'promoted' ? 'In the library' : 'An open proposal'}</p>
          <Markdown source={description} />
        </div>
      ))}
      <div class="row">
        <button class="primary" onClick={close}>
          Keep mine
        </button>
        <Action run={() => api.send('DELETE', `messages/${sent.message_id}`).then(close)}>Delete mine</Action>
      </div>
    </Dialog>
  );
}

export function Propose({ revises, close }: { revises?: PatternView; close: () => void }) {
  const { api } = useCommons();
  const draft = useDraft(`proposal ${revises?.pattern_id ?? ''}`, { ...fieldsOf(revises), ...NO_CHANNEL });
  const choice = useChannelChoice(draft);
  const [sent, setSent] = useState<Proposed | null>(null);
  const [takenName, setTakenName] = useState<string | null>(null);
  const wording = wordingOf(draft.value, revises);
  const channel_id = revises ? revises.channel_id : choice.channelId;

  async function propose() {
    check(wording);
    const revision = revises && {
      supersedes: revises.pattern_id,
      evidence_ids: await readableAmong(api, revises.evidence_ids),
    };
    const answer = await api
      .send<Proposed>('POST', 'patterns', { ...wording, ...revision, channel_id }, draft.key)
      .catch((error: unknown) => {
        if (error instanceof ApiError && error.message.includes('already has')) setTakenName(wording.name);
        throw error;
      });
    draft.clear();
    if (revises) goTo('library', { pattern: answer.pattern_id });
    if (answer.similar.length > 0 && !revises) setSent(answer);
    else close();
  }

  if (sent) return <Repeats sent={sent} close={close} />;
  const rival = takenName === wording.name && (
    <a class="button plain" href={linkTo('library', { q: `"${takenName}"` })} onClick={close}>
      Find that pattern
    </a>
  );
  return (
    <Dialog title={revises ? 'Propose a revision' : 'Propose a pattern'} close={close}>
      <Form
        action="Propose"
        send={propose}
        isBlocked={channel_id === undefined}
        beside={
          <>
            <Close close={close} />
            {rival}
          </>
        }
      >
        <label>
          Name <input {...draft.field('name')} required maxLength={200} autoComplete="off" dir="auto" />
        </label>
        <div>
          <label>
            Description{' '}
            <textarea {...draft.field('description')} required maxLength={8000} rows={4} dir="auto" />
          </label>
          <Preview source={draft.value.description} />
        </div>
        {!revises && <ChannelChoice choice={choice} />}
        <details>
          <summary>Optional details</summary>
          <div class="stack">
            <label>
              Mathematical analogy <textarea {...draft.field('analogy')} maxLength={4000} rows={2} />
            </label>
            <label>
              Phenomenology <textarea {...draft.field('phenomenology')} maxLength={4000} rows={2} />
            </label>
            <label>
              Examples, one on each line <textarea {...draft.field('examples')} rows={2} />
            </label>
          </div>
        </details>
        {revises && (
          <div class="inset">
            <Changes before={revises} after={wording} />
          </div>
        )}
        <p class="quiet">
          {!revises && 'A proposal cannot be edited, since votes belong to the text that they were cast on.'}
          {revises?.status === 'promoted' &&
            'The present pattern stays in the library until this one is promoted.'}
          {revises?.status === 'proposed' && 'This replaces your open proposal, and starts with no votes.'}
        </p>
      </Form>
    </Dialog>
  );
}
