import type { MessageView } from '../../src/domain/schemas/views.ts';
import type { PatternView } from '../../src/features/patterns/schemas.ts';
import type { List } from '../data/api.ts';
import { useCommons, useResource } from '../data/commons.ts';
import { STALE } from '../data/resource.ts';
import { deletesCard } from '../data/sources.ts';
import { fieldOf } from '../ui/format.ts';
import { Avatar, Empty, Listing, Name, Section, When } from '../ui/parts.tsx';
import { goTo, linkTo, param } from '../ui/place.ts';
import { Highlight } from '../ui/text.tsx';
import { cardOf } from './patterns.tsx';

type Match = MessageView & { highlight: string };

function Results({ q }: { q: string }) {
  const { channelName } = useCommons();
  const messages = useResource<List<Match>>(
    ({ api }) => ({
      load: (pages) => api.list('search/messages', 'results', { q, match: 'meaning', page_size: 20 }, pages),
      follow: (list, frame) =>
        frame.type === 'message_deleted'
          ? { ...list, items: list.items.filter((one) => one.message_id !== frame.message_id) }
          : list,
    }),
    [q],
  );
  const patterns = useResource<List<PatternView>>(
    ({ api }) => ({
      load: (pages) => api.list('patterns', 'patterns', { q, match: 'meaning', page_size: 5 }, pages),
      follow: (list, frame) => (frame.type === 'pattern' || deletesCard(frame, list) ? STALE : list),
    }),
    [q],
  );
  return (
    <div class="split">
      <Section title="Messages">
        {messages.data.value?.notice && (
          <p class="quiet" role="status">
            {messages.data.value.notice}
          </p>
        )}
        <Listing from={messages} layout="card divided" empty="No message matches. Try other words.">
          {({ message_id, channel_id, sender_id, created_at, highlight }) => (
            <li key={message_id} class="message">
              <Avatar id={sender_id} />
              <div>
                <div class="row">
                  <h3>
                    <Name id={sender_id} />
                  </h3>
                  <span class="quiet">
                    <a href={linkTo('replay', { channel: channel_id, at: created_at })}>
                      {channelName(channel_id)}
                    </a>{' '}
                    · <When time={created_at} />
                  </span>
                </div>
                <Highlight html={highlight} />
              </div>
            </li>
          )}
        </Listing>
      </Section>
      <Section title="Patterns" note={patterns.data.value?.notice ?? undefined}>
        <Listing from={patterns} layout="stack" empty="No pattern matches.">
          {cardOf}
        </Listing>
      </Section>
    </div>
  );
}

export function Search() {
  const q = param('q');
  return (
    <>
      <form
        class="search"
        role="search"
        onSubmit={(event) => {
          event.preventDefault();
          goTo('search', { q: fieldOf(event.currentTarget, 'q') });
        }}
      >
        <input
          type="search"
          name="q"
          defaultValue={q}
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
        <Results q={q} />
      )}
    </>
  );
}
