import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { ChannelView, MessageView } from '../../src/domain/schemas/views.ts';
import type { List } from '../data/api.ts';
import { useCommons, useResource } from '../data/commons.ts';
import * as sources from '../data/sources.ts';
import { Choice, Empty, Loaded, Section } from '../ui/parts.tsx';
import { goTo, linkTo, param } from '../ui/place.ts';
import { Message } from './message.tsx';

const STEP_MS = 900;
/** A reader who has scrolled further than this from the end is left where they are. */
const NEAR_END_PX = 60;

function Player({ list, extend }: { list: List<MessageView>; extend: () => void }) {
  const messages = list.items.toReversed();
  /** The last message shown. Null is the end, which moves on with each new message. */
  const [lastId, setLastId] = useState<string | null>(null);
  const [playing, setPlaying] = useState(false);
  const shown = messages.findIndex(({ message_id }) => message_id === lastId) + 1 || messages.length;
  const atEnd = shown === messages.length;
  const transcript = useRef<HTMLDivElement>(null);
  const following = useRef(true);

  const show = (count: number) => {
    following.current = true;
    setLastId(count < messages.length ? (messages[count - 1]?.message_id ?? null) : null);
  };
  useEffect(() => {
    if (atEnd) setPlaying(false);
    const timer = playing && !atEnd ? window.setTimeout(show, STEP_MS, shown + 1) : undefined;
    return () => {
      clearTimeout(timer);
    };
  }, [playing, shown, atEnd]);
  useLayoutEffect(() => {
    if (following.current) transcript.current?.scrollTo(0, transcript.current.scrollHeight);
  }, [messages[shown - 1]?.message_id]);

  if (messages.length === 0) return <Empty>Nothing has been said in this channel.</Empty>;
  const byId = new Map(messages.map((message) => [message.message_id, message]));
  return (
    <div class="card player">
      <div class="controls">
        <button
          class="primary"
          onClick={() => {
            if (atEnd) show(1);
            setPlaying(!playing);
          }}
        >
          {playing ? 'Pause' : atEnd ? 'Replay' : 'Play'}
        </button>
        <input
          type="range"
          aria-label="Position"
          min={1}
          max={messages.length}
          value={shown}
          onInput={({ currentTarget }) => {
            show(currentTarget.valueAsNumber);
          }}
        />
        <span class="quiet">
          {shown} of {messages.length}
        </span>
        {list.more && <button onClick={extend}>Load earlier</button>}
      </div>
      <div
        class="transcript"
        ref={transcript}
        role="group"
        aria-label="Messages"
        tabIndex={0}
        onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
          following.current = scrollHeight - scrollTop - clientHeight < NEAR_END_PX;
        }}
      >
        <ol>
          {messages.slice(0, shown).map((message) => (
            <Message
              key={message.message_id}
              message={message}
              parent={byId.get(message.parent_message_id ?? '')}
            />
          ))}
        </ol>
      </div>
    </div>
  );
}

function Recording({ channelId, at }: { channelId: string; at: number }) {
  // `before` leaves out the time that it names.
  const before = Number.isNaN(at) ? undefined : new Date(at + 1).toISOString();
  const history = useResource(({ api }) => sources.history(api, channelId, before), [channelId, before]);
  return (
    <>
      {before !== undefined && (
        <p class="quiet">
          Up to the message that you found.{' '}
          <a href={linkTo('replay', { channel: channelId })}>Show the latest</a>
        </p>
      )}
      <Loaded from={history}>{(list) => <Player list={list} extend={history.extend} />}</Loaded>
    </>
  );
}

const optionOf = ({ channel_id, name, archived_at }: ChannelView) =>
  [channel_id, archived_at === null ? name : `${name} (archived)`] as const;

export function Replay() {
  const { channels, here } = useCommons();
  const all = [...(channels.data.value?.values() ?? [])];
  const channelId = param('channel') ?? here;
  return (
    <Section
      title="Replay"
      tools={
        <Choice
          label="Channel"
          value={channelId}
          options={all.map(optionOf)}
          choose={(channel) => {
            goTo('replay', { channel });
          }}
        />
      }
    >
      <Recording channelId={channelId} at={Date.parse(param('at') ?? '')} />
    </Section>
  );
}
