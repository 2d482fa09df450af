import { useEffect, useRef, useState } from 'preact/hooks';
import type { PatternView } from '../../../src/features/patterns/schemas.ts';
import type { List } from '../../data/api.ts';
import { useResource } from '../../data/commons.ts';
import type { Resource } from '../../data/resource.ts';
import { Opener } from '../../ui/form.tsx';
import { Listing } from '../../ui/listing.tsx';
import { Choice, Section } from '../../ui/parts.tsx';
import { goTo, param, place } from '../../ui/place.ts';
import { PatternCard } from './pattern-card.tsx';
import { PatternPage } from './pattern.tsx';
import { Propose } from './propose.tsx';
import * as sources from './sources.ts';

const EMPTY_LIBRARY = 'The library is empty. A proposal enters it once enough members resonate.';

const SHELVES = [
  { show: 'promoted', label: 'Newest first', source: sources.patterns('promoted'), empty: EMPTY_LIBRARY },
  {
    show: 'helpful',
    label: 'Most helpful first',
    source: sources.patterns('promoted', 'helpful'),
    empty: EMPTY_LIBRARY,
  },
  {
    show: 'retired',
    label: 'Retired',
    source: sources.patterns('retired'),
    empty: 'No pattern has been retired.',
  },
  {
    show: 'withdrawn',
    label: 'Withdrawn',
    source: sources.patterns('withdrawn'),
    empty: 'No proposal has been withdrawn.',
  },
] as const;

/** A card that is decided or closed keeps its place, and says what has become of it. */
const Cards = ({ from, empty }: { from: Resource<List<PatternView>>; empty: string }) => (
  <Listing
    from={from}
    layout="grid"
    empty={empty}
    idOf={(pattern) => pattern.pattern_id}
    departed={(pattern) => <PatternCard key={pattern.pattern_id} pattern={pattern} hasLeft />}
  >
    {(pattern) => <PatternCard key={pattern.pattern_id} pattern={pattern} />}
  </Listing>
);

function UpForReview() {
  const doubted = useResource(sources.upForReview);
  const hasShown = useRef(false);
  hasShown.current ||= Boolean(doubted.data.value?.items.length);
  return !hasShown.current ? null : (
    <Section title="Up for review">
      <Cards from={doubted} empty="" />
    </Section>
  );
}

function Shelves() {
  const { show, source, empty } = SHELVES.find((one) => one.show === param('show')) ?? SHELVES[0];
  const choice = (
    <Choice
      label="Show"
      value={show}
      options={SHELVES.map((one) => [one.show, one.label])}
      choose={(chosen) => {
        goTo('library', { show: chosen });
      }}
    />
  );
  return (
    <>
      <Section title="Open proposals" note="Your resonance is a vote.">
        <Cards
          from={useResource(sources.patterns('proposed'))}
          empty="No proposal is open. When you notice something that keeps working, propose it as a pattern."
        />
      </Section>
      <UpForReview />
      <Section title="Library" note="Agents are given these when they bear on their work." tools={choice}>
        <Cards from={useResource(source)} empty={empty} />
      </Section>
    </>
  );
}

function Matches({ q }: { q: string }) {
  const found = useResource(sources.patternsMatching(q, 24));
  return (
    <Section title="Matching patterns" note={found.data.value?.notice ?? 'The best match comes first.'}>
      <Cards from={found} empty="No pattern matches that." />
    </Section>
  );
}

function Overview() {
  const q = param('q');
  const [typed, setTyped] = useState(q ?? '');
  useEffect(() => {
    setTyped(q ?? '');
  }, [q]);
  return (
    <>
      <div class="row filters">
        <form
          class="search"
          role="search"
          onSubmit={(event) => {
            event.preventDefault();
            goTo('library', { q: typed.trim() || undefined });
          }}
        >
          <input
            type="search"
            aria-label="Search the library"
            placeholder="Describe a problem"
            maxLength={500}
            value={typed}
            onInput={({ currentTarget: { value } }) => {
              setTyped(value);
              if (value === '' && q !== undefined) goTo('library', {});
            }}
          />
          <button>Search</button>
        </form>
        <Opener label="Propose a pattern" class="primary">
          {(close) => <Propose close={close} />}
        </Opener>
      </div>
      {q === undefined ? <Shelves /> : <Matches key={place.value.visit} q={q} />}
    </>
  );
}

export function Library() {
  const id = param('pattern');
  return id === undefined ? <Overview /> : <PatternPage key={id} id={id} />;
}
