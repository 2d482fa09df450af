// One pattern, with its evidence, its revisions and the answers that used it.
import { patternsUsed } from '../../../src/domain/answers.ts';
import type { MessageView } from '../../../src/domain/schemas/views.ts';
import type { PatternView } from '../../../src/features/patterns/schemas.ts';
import { MARK_REACTION } from '../../../src/features/recall/used.ts';
import { useResource } from '../../data/commons.ts';
import { Message, MessageById } from '../../message/message.tsx';
import { Listing } from '../../ui/listing.tsx';
import { Names } from '../../ui/names.tsx';
import { Loaded, Name, Section, When } from '../../ui/parts.tsx';
import { linkTo } from '../../ui/place.ts';
import { Changes } from './changes.tsx';
import { PatternCard, TitleLink } from './pattern-card.tsx';
import * as sources from './sources.ts';
import { StatusChip } from './status.tsx';

const MARKS = [
  ['helped', 'Helped', 'good'],
  ['misled', 'Misled', 'bad'],
] as const;

/** Those who gave a mark by reacting to this answer, and still stand by it. */
function markedOn(answer: MessageView, pattern: PatternView, mark: 'helped' | 'misled'): string[] {
  const used = patternsUsed(answer.metadata);
  const place = used.indexOf(pattern.pattern_id) + 1;
  const members = answer.reactions.flatMap(({ reaction_type, reacted_by }) => {
    const [, number = used.length === 1 ? '1' : '', word] = MARK_REACTION.exec(reaction_type) ?? [];
    return word?.toLowerCase() === mark && Number(number) === place ? reacted_by : [];
  });
  return pattern[`${mark}_by`].filter((id) => id !== answer.sender_id && members.includes(id));
}

const Marked = ({ by, where = '' }: { by: (mark: 'helped' | 'misled') => string[]; where?: string }) => (
  <>
    {MARKS.filter(([mark]) => by(mark).length > 0).map(([mark, label, tone]) => (
      <p key={mark}>
        <span class={`chip ${tone}`}>
          {label}
          {where}
        </span>{' '}
        <Names ids={by(mark)} />
      </p>
    ))}
  </>
);

const Uses = ({ pattern }: { pattern: PatternView }) => (
  <Section title="Where it was used" note="In the channels that you can read. Direct messages are left out.">
    <Marked by={(mark) => pattern[`${mark}_by`]} />
    <Listing
      from={useResource(sources.usesOf(pattern.pattern_id))}
      layout="card divided"
      empty="No answer has named it yet."
      idOf={(answer) => answer.message_id}
    >
      {(answer) => (
        <li key={answer.message_id} class="stack tight">
          <Marked by={(mark) => markedOn(answer, pattern, mark)} where=" here" />
          <Message message={answer} inChannel />
        </li>
      )}
    </Listing>
  </Section>
);

function Revision({
  revision,
  all,
  isShown,
}: {
  revision: PatternView;
  all: PatternView[];
  isShown: boolean;
}) {
  const before = all.find(({ pattern_id }) => pattern_id === revision.supersedes);
  return (
    <li>
      <div class="row spread nowrap">
        <TitleLink pattern={revision} />
        <StatusChip pattern={revision} />
      </div>
      <p class="quiet">
        By <Name id={revision.proposed_by} /> · <When time={revision.proposed_at} />
        {isShown && ' · the one shown above'}
      </p>
      {before?.name && revision.name && <Changes before={before} after={revision} />}
    </li>
  );
}

function Revisions({ id }: { id: string }) {
  const revisions = useResource(sources.revisionsOf(id));
  return revisions.data.value?.length === 1 ? null : (
    <Section title="Revisions" note="The newest comes first, with what it changes.">
      <Loaded from={revisions}>
        {(all) => (
          <ul class="card divided">
            {all.map((one) => (
              <Revision key={one.pattern_id} revision={one} all={all} isShown={one.pattern_id === id} />
            ))}
          </ul>
        )}
      </Loaded>
    </Section>
  );
}

export const PatternPage = ({ id }: { id: string }) => (
  <div class="stack loose column">
    <a class="button plain back" href={linkTo('library')}>
      ‹ Library
    </a>
    <Loaded
      from={useResource(sources.pattern(id))}
      gone="This pattern has been deleted, or you cannot read it."
    >
      {(pattern) => (
        <>
          <ul>
            <PatternCard pattern={pattern} isAlone />
          </ul>
          {pattern.evidence_ids.length > 0 && (
            <Section title="Evidence">
              <ul class="card divided">
                {pattern.evidence_ids.map((message) => (
                  <li key={message}>
                    <MessageById id={message} inChannel />
                  </li>
                ))}
              </ul>
            </Section>
          )}
          <Revisions id={id} />
          {pattern.promoted_at !== null && <Uses pattern={pattern} />}
        </>
      )}
    </Loaded>
  </div>
);
