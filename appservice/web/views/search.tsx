import { useLayoutEffect, useMemo, useState } from 'preact/hooks';
import type { MessageView } from '../../src/domain/schemas/views.ts';
import type { List } from '../data/api.ts';
import { useResource } from '../data/commons.ts';
import { followMessages } from '../data/messages.ts';
import { type Source, STALE } from '../data/resource.ts';
import { changesText } from '../data/sources.ts';
import { Message } from '../message/message.tsx';
import { Listing } from '../ui/listing.tsx';
import { Empty, Section } from '../ui/parts.tsx';
import { goTo, param, place } from '../ui/place.ts';
import { Found } from '../ui/text.tsx';
import { PatternCard } from './library/pattern-card.tsx';
import { patternsMatching } from './library/sources.ts';

type Match = MessageView & { highlight: string };

const messagesMatching = (q: string): Source<List<Match>> => ({
  key: `search ${q}`,
  load: (api, pages) => api.list('search/messages', 'results', { q, match: 'meaning', page_size: 20 }, pages),
  follow: (list, frame) =>
    frame.type === 'message' || changesText(frame) ? STALE : followMessages(list, frame),
});

/** The highlight is cut from Markdown source, so only its marked words are taken, to be marked in the message. */
function wordsMarkedIn(highlight: string): RegExp {
  const words = [...highlight.matchAll(/<mark>(.*?)<\/mark>/gs)].map(([, word = '']) =>
    word
      .replace(/&#(\d+);/g, (_, code) => String.fromCharCode(Number(code)))
      .replace(/[$()*+.?[\\\]^{|}]/g, '\\$&'),
  );
  // Only in scripts that put spaces between words does a match have to be a whole word.
  const letter = String.raw`[\p{sc=Latin}\p{sc=Cyrillic}\p{sc=Greek}]`;
  const edge = `(?:(?<!${letter})|(?!${letter}))`;
  return new RegExp(`${edge}(${words.join('|') || '(?!)'})${edge}`, 'iu');
}

const Result = ({ match }: { match: Match }) => (
  <li>
    <Found.Provider value={useMemo(() => wordsMarkedIn(match.highlight), [match.highlight])}>
      <Message message={match} inChannel />
    </Found.Provider>
  </li>
);

function Results({ q, visit }: { q: string; visit: number }) {
  const messages = useResource(messagesMatching(q));
  const patterns = useResource(patternsMatching(q));
  useLayoutEffect(() => {
    // Searching again for the same words asks again.
    for (const resource of [messages, patterns])
      if (resource.data.peek() ?? resource.error.peek()) resource.reload();
  }, [visit]);
  return (
    <div class="split" key={visit}>
      <Section title="Messages" note={messages.data.value?.notice ?? undefined}>
        <Listing
          from={messages}
          idOf={({ message_id }) => message_id}
          layout="card divided"
          empty="No message matches. Try other words."
        >
          {(match) => <Result key={match.message_id} match={match} />}
        </Listing>
      </Section>
      <Section title="Patterns" note={patterns.data.value?.notice ?? undefined}>
        <Listing
          from={patterns}
          idOf={({ pattern_id }) => pattern_id}
          layout="stack"
          empty="No pattern matches."
        >
          {(pattern) => <PatternCard key={pattern.pattern_id} pattern={pattern} />}
        </Listing>
      </Section>
    </div>
  );
}

export function Search() {
  const [q, { visit }] = [param('q'), place.value];
  const [typed, setTyped] = useState(q ?? '');
  useLayoutEffect(() => {
    setTyped(q ?? '');
  }, [visit]);
  return (
    <>
      <form
        class="search"
        role="search"
        onSubmit={(event) => {
          event.preventDefault();
          goTo('search', { q: typed.trim() || undefined });
        }}
      >
        <input
          type="search"
          value={typed}
          onInput={({ currentTarget }) => {
            setTyped(currentTarget.value);
          }}
          maxLength={500}
          aria-label="Search"
          placeholder="Search messages and patterns"
        />
        <button class="primary">Search</button>
      </form>
      {q === undefined ? (
        <Empty>
          Search your direct messages and every channel that you can read. Try a question, some words,{' '}
          <code>"an exact phrase"</code>, or <code>-without</code>.
        </Empty>
      ) : (
        <Results q={q} visit={visit} />
      )}
    </>
  );
}
