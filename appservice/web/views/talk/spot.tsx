// From the address to a channel's timeline. `channel`, `message` and `at`, which is a time, can each be left out.
import type { ComponentChildren } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import type { ChannelView } from '../../../src/domain/schemas/views.ts';
import { useCommons, useResource } from '../../data/commons.ts';
import { message } from '../../data/messages.ts';
import type { Resource } from '../../data/resource.ts';
import { Empty, Loaded, Problem } from '../../ui/parts.tsx';
import { notePosition, param, place } from '../../ui/place.ts';
import { timeline, type Timeline, timeOf } from './timeline.ts';

/** A channel that the person has not joined sends them no frames, so it is read again this often. */
const POLL_MS = 3_000;
/** Browsers limit how often a page may change its address. */
const NOTE_AFTER_MS = 300;

const UNREADABLE = 'This channel has ended, or you cannot read it.';

export interface Spot {
  channel: ChannelView;
  from: Resource<Timeline>;
  shown: Timeline;
  /** The time at which the visit began. Undefined is the present. */
  start: number | undefined;
  markedId: string | undefined;
  /** Keeps the person's position in the address. */
  note: (at: string | undefined) => void;
}

/** The channel that the address leads to. It is undefined while that is not yet known. */
export function useAddressedChannel(): string | undefined {
  const { channels, here } = useCommons();
  const [given, messageId] = [param('channel'), param('message')];
  const lookup = useResource(messageId !== undefined && given === undefined ? message(messageId) : null);
  // The channel stays open if the message is deleted meanwhile.
  const found = useRef(new Map<string | undefined, string>()).current;
  if (lookup?.data.value) found.set(messageId, lookup.data.value.channel_id);
  if (lookup && !lookup.gone.value && lookup.error.value === null) return found.get(messageId);
  return given ?? found.get(messageId) ?? (channels.data.value || channels.error.value ? here : undefined);
}

interface Props {
  channelId: string | undefined;
  children: (spot: Spot) => ComponentChildren;
}

function Visit({ channelId, start, children }: Props & { channelId: string; start: number | undefined }) {
  const { channels } = useCommons();
  const { visit } = place.value;
  const from = useResource(timeline(channelId, start, visit));
  const channel = channels.data.value?.get(channelId);
  const isPolled = channel?.role === null;
  useEffect(() => {
    const poll = isPolled ? window.setInterval(from.refresh, POLL_MS) : undefined;
    return () => {
      clearInterval(poll);
    };
  }, [from, isPolled]);
  // A channel that someone has just made is not in the list yet.
  useEffect(() => {
    if (channels.data.peek() && !channel) channels.reload();
  }, [channelId]);
  const noting = useRef<number>(undefined);
  const note = (at: string | undefined) => {
    clearTimeout(noting.current);
    noting.current = window.setTimeout(notePosition, NOTE_AFTER_MS, visit, { channel: channelId, at });
  };
  return (
    <Loaded from={from} gone={UNREADABLE}>
      {(shown) =>
        channel ? (
          children({ channel, from, shown, start, markedId: param('message'), note })
        ) : (
          <Problem message={channels.error.value} retry={channels.reload} />
        )
      }
    </Loaded>
  );
}

export function AtSpot({ channelId, children }: Props) {
  const messageId = param('message');
  const lookup = useResource(messageId === undefined ? null : message(messageId));
  const at = Date.parse(param('at') ?? '');
  const target = lookup?.data.value;
  // Once the visit has begun, nothing that happens to the message may take the timeline away.
  const begun = useRef<{ start: number | undefined; isMissing: boolean }>(undefined);
  if (!lookup || target || lookup.gone.value)
    begun.current ??= {
      start: at >= 0 && at < Date.UTC(9999) ? at : target && timeOf(target),
      isMissing: lookup !== null && !target,
    };
  if (lookup && !begun.current) return <Loaded from={lookup}>{() => null}</Loaded>;
  if (channelId === undefined) return <p class="loading quiet">Loading…</p>;
  return (
    <>
      {begun.current?.isMissing && <Empty>That message was deleted, or you cannot read it.</Empty>}
      <Visit channelId={channelId} start={begun.current?.start}>
        {children}
      </Visit>
    </>
  );
}
