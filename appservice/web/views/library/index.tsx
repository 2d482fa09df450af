import { useState } from 'preact/hooks';
import type { PatternView } from '../../../src/features/patterns/schemas.ts';
import { useResource } from '../../data/commons.ts';
import { Listing } from '../../ui/listing.tsx';
import { Choice, Section } from '../../ui/parts.tsx';
import { goTo, param } from '../../ui/place.ts';
import { PatternCard } from './pattern-card.tsx';
import { Propose } from './propose.tsx';
import * as sources from './sources.ts';

const FILTERS = [
  ['promoted', 'Promoted', 'The library is empty. A proposal enters it once enough members resonate.'],
  ['retired', 'Retired', 'No pattern has been retired.'],
  ['withdrawn', 'Withdrawn', 'No proposal has been withdrawn.'],
] as const;

const idOf = ({ pattern_id }: PatternView) => pattern_id;
const cardOf = (pattern: PatternView) => <PatternCard key={pattern.pattern_id} pattern={pattern} />;

export function OpenProposals({ layout }: { layout: string }) {
  const open = useResource(sources.patterns('proposed'));
  return (
    <Listing
      from={open}
      idOf={idOf}
      layout={layout}
      empty="No proposal is open. When you notice something that keeps working, propose it as a pattern."
    >
      {cardOf}
    </Listing>
  );
}

/** It is apart from the library, which ranks these patterns last. */
function UpForReview() {
  const doubted = useResource(sources.upForReview);
  return !doubted.data.value?.items.length ? null : (
    <Section title="Up for review">
      <Listing from={doubted} idOf={idOf} layout="grid" empty="">
        {cardOf}
      </Listing>
    </Section>
  );
}

export function Library() {
  const [status, , empty] = FILTERS.find(([name]) => name === param('show')) ?? FILTERS[0];
  const library = useResource(sources.patterns(status));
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
              goTo('library', { show });
            }}
          />
        }
      >
        <Listing from={library} idOf={idOf} layout="grid" empty={empty}>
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
