import { useEffect, useState } from 'preact/hooks';
import type { MessageView } from '../../../src/domain/schemas/views.ts';
import { linkTo, place } from '../../ui/place.ts';
import { ChannelMenu } from './channels.tsx';
import { useScrolling } from './scrolling.ts';
import { AtSpot, type Spot, useAddressedChannel } from './spot.tsx';
import { timeOf, withLater } from './timeline.ts';
import { Transcript } from './transcript.tsx';

const STEP_MS = 900;

/** The last message shown. Its time keeps the place if it is deleted. Null is the present, which moves on. */
type Position = { id?: string; time: number } | null;

function countUpTo(items: MessageView[], position: Position): number {
  if (position === null) return items.length;
  const byId = items.findIndex(({ message_id }) => message_id === position.id) + 1;
  return byId || items.findLastIndex((one) => timeOf(one) <= position.time) + 1;
}

function Player({ channel: { channel_id }, from, shown, start, markedId, note }: Spot) {
  const { items } = shown;
  const [position, setPosition] = useState<Position>(start === undefined ? null : { time: start });
  const [playing, setPlaying] = useState(false);
  const count = countUpTo(items, position);
  const hasLater = shown.before !== undefined;
  const atEnd = count === items.length && !hasLater;
  const scrolling = useScrolling({ startId: undefined, follows: true, onMove: () => undefined });

  function show(wanted: number): void {
    const last = items[wanted - 1];
    const isPresent = !last || (wanted === items.length && !hasLater);
    setPosition(isPresent ? null : { id: last.message_id, time: timeOf(last) });
    note(isPresent ? undefined : last.created_at);
  }
  const nextId = items[count]?.message_id;
  // The timer goes by the next message and not by its number, which changes when earlier ones come or go.
  const [dueId, setDueId] = useState<string>();
  useEffect(() => {
    if (atEnd) setPlaying(false);
    if (nextId === undefined && hasLater) void from.change(withLater);
    const timer = playing ? window.setTimeout(setDueId, STEP_MS, nextId) : undefined;
    return () => {
      clearTimeout(timer);
    };
  }, [playing, nextId, atEnd]);
  useEffect(() => {
    if (dueId !== undefined && dueId === nextId && playing) show(count + 1);
    setDueId(undefined);
  }, [dueId]);

  return (
    <>
      {items.length > 0 && (
        <div class="controls">
          <button
            class="primary play"
            onClick={() => {
              if (atEnd) show(1);
              scrolling.toEnd();
              setPlaying(!playing);
            }}
          >
            {playing ? 'Pause' : atEnd ? 'Replay' : 'Play'}
          </button>
          <input
            type="range"
            aria-label="Position"
            min={0}
            max={items.length}
            value={count}
            onInput={({ currentTarget }) => {
              show(Math.max(1, currentTarget.valueAsNumber));
              scrolling.toEnd();
            }}
          />
          <span class="quiet">
            {count} of {items.length}
            {(hasLater || shown.after !== undefined) && ' loaded'}
          </span>
          {shown.after !== undefined && (
            <a
              class="button plain"
              href={linkTo('replay', { channel: channel_id, at: new Date(0).toISOString() })}
            >
              Go to the start
            </a>
          )}
        </div>
      )}
      <Transcript
        from={from}
        messages={items.slice(0, count)}
        scrolling={scrolling}
        markedId={markedId ?? items.findLast((one) => timeOf(one) === start)?.message_id}
      />
    </>
  );
}

export function Replay() {
  const channelId = useAddressedChannel();
  return (
    <section class="room" aria-label="Replay">
      <div class="controls">
        <ChannelMenu view="replay" current={channelId} />
        <a class="button plain" href={linkTo('talk', { channel: channelId })}>
          Go to now
        </a>
      </div>
      <AtSpot key={place.value.visit} channelId={channelId}>
        {(spot) => <Player {...spot} />}
      </AtSpot>
    </section>
  );
}
