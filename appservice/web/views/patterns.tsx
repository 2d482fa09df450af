import { useState } from 'preact/hooks';
import type { PatternView } from '../../src/features/patterns/schemas.ts';
import { useResource } from '../data/commons.ts';
import * as sources from '../data/sources.ts';
import { Choice, Listing, Section } from '../ui/parts.tsx';
import { goTo, param } from '../ui/place.ts';
import { PatternCard } from './pattern-card.tsx';
import { Propose } from './propose.tsx';

const FILTERS = [
  ['promoted', 'Promoted', 'The library is empty. A proposal enters it once enough members resonate.'],
  ['retired', 'Retired', 'No pattern has been retired.'],
  ['withdrawn', 'Withdrawn', 'No proposal has been withdrawn.'],
] as const;

export const cardOf = (pattern: PatternView) => <PatternCard key={pattern.pattern_id} pattern={pattern} />;

export function OpenProposals({ layout }: { layout: string }) {
  const open = useResource(({ api, me }) => sources.patterns(api, me, 'proposed'), []);
  return (
    <Listing
      from={open}
      layout={layout}
      empty="No proposal is open. When you notice something that keeps working, propose it as a pattern."
    >
      {cardOf}
    </Listing>
  );
}

/** It is apart from the library, which ranks these patterns last. */
function UpForReview() {
  const doubted = useResource(({ api, me }) => sources.upForReview(api, me), []);
  return !doubted.data.value?.items.length ? null : (
    <Section title="Up for review">
      <Listing from={doubted} layout="grid" empty="">
        {cardOf}
      </Listing>
    </Section>
  );
}

export function Patterns() {
  const [status, , empty] = FILTERS.find(([name]) => name === param('show')) ?? FILTERS[0];
  const library = useResource(({ api, me }) => sources.patterns(api, me, status), [status]);
  const [proposing, setProposing] = useState(false);
  return (
    <>
      <Section
        title="Open proposals"
        note="Your resonance is a vote: a reaction of your own in Matrix."
        tools={
          <button
            class="primary"
            onClick={() => {
              setProposing(true);
            }}
          >
            Propose a pattern
          </button>
        }
      >
        <OpenProposals layout="grid" />
      </Section>
      <UpForReview />
      <Section
        title="Library"
        note="Those that have helped most come first."
        tools={
          <Choice
            label="Show"
            value={status}
            options={FILTERS.map(([name, label]) => [name, label])}
            choose={(show) => {
              goTo('patterns', { show });
            }}
          />
        }
      >
        <Listing from={library} layout="grid" empty={empty}>
          {cardOf}
        </Listing>
      </Section>
      {proposing && (
        <Propose
          close={() => {
            setProposing(false);
          }}
        />
      )}
    </>
  );
}
