import { useMemo } from 'preact/hooks';
import type { PatternView } from '../../../src/features/patterns/schemas.ts';
import { changesBetween } from '../../../src/features/patterns/words.ts';
import { useResource } from '../../data/commons.ts';
import * as sources from './sources.ts';

type Wording = Parameters<typeof changesBetween>[0];

const textOf = ({ name, description, mathematical_analogy, phenomenology, examples }: Wording): string =>
  JSON.stringify([name, description, mathematical_analogy, phenomenology, examples]);

export function Changes({ before, after }: { before: Wording; after: Wording }) {
  const changes = useMemo(() => changesBetween(before, after), [textOf(before), textOf(after)]);
  return changes.length === 0 ? (
    <p class="quiet">The wording is the same.</p>
  ) : (
    <dl class="changes">
      {changes.flatMap(({ field, pieces }) => [
        <dt>{field}</dt>,
        <dd dir="auto">
          {pieces.map(({ text, change }) =>
            change === 'kept' ? text : change === 'added' ? <ins>{text}</ins> : <del>{text}</del>,
          )}
        </dd>,
      ])}
    </dl>
  );
}

/** What a vote for a revision also decides. */
export function Replaces({ pattern, id }: { pattern: PatternView; id: string }) {
  const before = useResource(sources.pattern(id)).data.value;
  if (!before?.name || !pattern.name) return null;
  const name = (
    <strong>
      <bdi>{before.name}</bdi>
    </strong>
  );
  const wouldRetire = pattern.status === 'proposed' && before.status === 'promoted';
  return (
    <div class="inset">
      <p>{wouldRetire ? <>If it is promoted, it retires {name}.</> : <>It is a revision of {name}.</>}</p>
      <Changes before={before} after={pattern} />
    </div>
  );
}
