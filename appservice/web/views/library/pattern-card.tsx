import { useRef } from 'preact/hooks';
import { BLACKBOARD, SYSTEM } from '../../../src/domain/ids.ts';
import type { PatternView } from '../../../src/features/patterns/schemas.ts';
import { useResource } from '../../data/commons.ts';
import { Card } from '../../ui/card.tsx';
import { Names } from '../../ui/names.tsx';
import { Name, When } from '../../ui/parts.tsx';
import { linkTo } from '../../ui/place.ts';
import { Markdown } from '../../ui/text.tsx';
import { InChannel } from '../agents/conditions.tsx';
import { Replaces } from './changes.tsx';
import { Manage } from './manage.tsx';
import { Marks } from './pattern-use.tsx';
import * as sources from './sources.ts';
import { LOOKS, StatusChip } from './status.tsx';
import { Tally, Vote } from './vote.tsx';

export const TitleLink = ({ pattern: { pattern_id, name } }: { pattern: PatternView }) => (
  <h3>
    <a class="title" href={linkTo('library', { pattern: pattern_id })}>
      <bdi>{name || 'A deleted proposal'}</bdi>
    </a>
  </h3>
);

function Details({ pattern, isOpen }: { pattern: PatternView; isOpen: boolean }) {
  const parts = [
    ['Mathematical analogy', pattern.mathematical_analogy ? [pattern.mathematical_analogy] : []],
    ['Phenomenology, as reported', pattern.phenomenology ? [pattern.phenomenology] : []],
    ['Examples', pattern.examples],
  ] as const;
  const given = parts.filter(([, texts]) => texts.length > 0);
  if (given.length === 0) return null;
  const list = (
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
  );
  return isOpen ? (
    list
  ) : (
    <details>
      <summary>Details</summary>
      {list}
    </details>
  );
}

function Ending({ pattern: { status, closed_at, closed_by, closed_reason } }: { pattern: PatternView }) {
  return closed_at === null ? null : (
    <p class="quiet">
      {LOOKS[status][0]}
      {closed_by !== null && closed_by !== SYSTEM && (
        <>
          {' '}
          by <Name id={closed_by} />
        </>
      )}{' '}
      <When time={closed_at} />
      {closed_reason && (
        <>
          : <bdi>{closed_reason}</bdi>
        </>
      )}
    </p>
  );
}

interface Props {
  pattern: PatternView;
  /** It has left its list, so it reads itself. */
  hasLeft?: boolean;
  /** It has the view to itself. */
  isAlone?: boolean;
}

export function PatternCard({ pattern: listed, hasLeft = false, isAlone = false }: Props) {
  const own = useResource(hasLeft ? sources.pattern(listed.pattern_id) : null);
  const pattern = own?.data.value ?? listed;
  const { status, name, voters, pending_voters, promoted_at, supersedes, evidence_ids } = pattern;
  // A card that was open for votes keeps that layout, so that nothing else comes under the finger that has decided it.
  const wasOpen = useRef(status === 'proposed').current;
  if (own?.gone.value)
    return (
      <Card>
        <p class="quiet">This proposal has been deleted, or you can no longer read it.</p>
      </Card>
    );
  return (
    <Card class="card stack tight pattern">
      <div>
        <div class="row spread nowrap">
          {isAlone ? <h2 dir="auto">{name || 'A deleted proposal'}</h2> : <TitleLink pattern={pattern} />}
          <StatusChip pattern={pattern} />
        </div>
        <p class="quiet">
          By <Name id={pattern.proposed_by} />
          {pattern.channel_id !== BLACKBOARD && <InChannel id={pattern.channel_id} />}
          {' · '}
          {promoted_at !== null && !wasOpen ? (
            <>
              promoted <When time={promoted_at} />
            </>
          ) : (
            <When time={pattern.proposed_at} />
          )}
        </p>
      </div>
      <Markdown source={pattern.description} />
      <Details pattern={pattern} isOpen={isAlone} />
      {wasOpen && supersedes !== null && <Replaces pattern={pattern} id={supersedes} />}
      {evidence_ids.length > 0 && !isAlone && (
        <div class="row links">
          <a class="button plain" href={linkTo('library', { pattern: pattern.pattern_id })}>
            See its evidence ({evidence_ids.length})
          </a>
        </div>
      )}
      {wasOpen && <Tally pattern={pattern} />}
      {wasOpen && <Vote pattern={pattern} />}
      {voters.length + pending_voters.length > 0 && (
        <p class="quiet">
          {voters.length > 0 && (
            <>
              Voted for by <Names ids={voters} />.{' '}
            </>
          )}
          {pending_voters.length > 0 && (
            <>
              Still to be counted: <Names ids={pending_voters} />.
            </>
          )}
        </p>
      )}
      <Ending pattern={pattern} />
      {pattern.needs_review && (
        <p class="notice">
          <strong>Up for review.</strong> It keeps misleading, so agents are not given it until a moderator
          keeps it.
        </p>
      )}
      <div class="row spread foot">
        {status === 'promoted' && (!wasOpen || isAlone) && <Marks pattern={pattern} />}
        <Manage pattern={pattern} />
      </div>
    </Card>
  );
}
