import { useEffect, useRef, useState } from 'preact/hooks';
import type { MessageView } from '../../../src/domain/schemas/views.ts';
import { useCommons, useResource } from '../../data/commons.ts';
import type { Source } from '../../data/resource.ts';
import { Action } from '../../ui/parts.tsx';
import { goTo, linkTo, place } from '../../ui/place.ts';
import { useAsides } from './asides.tsx';
import { ChannelList, ChannelMenu } from './channels.tsx';
import { Composer, useMessageDraft, whyNoWriting } from './composer.tsx';
import { Invitation, useInvitations } from './invitations.tsx';
import { useScrolling } from './scrolling.ts';
import { AtSpot, type Spot, useAddressedChannel } from './spot.tsx';
import { timeOf, withoutOlderHalf } from './timeline.ts';
import { Transcript } from './transcript.tsx';

const MOST_KEPT = 400;
const READ_AFTER_MS = 500;

/** The API has no list of who is typing, so this starts empty and is made of frames. */
const typists = (channelId: string): Source<string[]> => ({
  key: `typists ${channelId}`,
  load: () => Promise.resolve([]),
  follow(ids, frame) {
    if ((frame.type !== 'typing' && frame.type !== 'typing_stopped') || frame.channel_id !== channelId)
      return ids;
    const others = ids.filter((id) => id !== frame.instance_id);
    return frame.type === 'typing' ? [...others, frame.instance_id] : others;
  },
  isMomentary: true,
});

function Typing({ channelId }: { channelId: string }) {
  const { labelOf } = useCommons();
  const names = (useResource(typists(channelId)).data.value ?? []).map((id) => labelOf(id));
  return (
    <p class="typing quiet">
      {names.length > 0 && `${names.join(', ')} ${names.length > 1 ? 'are' : 'is'} typing…`}
    </p>
  );
}

function Conversation({ channel, from, shown, start, markedId, note }: Spot) {
  const { api, me, session } = useCommons();
  const { channel_id, room_id, role } = channel;
  const { items } = shown;
  const draft = useMessageDraft(channel);
  const asides = useAsides(channel);
  const field = useRef<HTMLTextAreaElement>(null);
  const [isAway, setAway] = useState(start !== undefined);
  const isCurrent = shown.before === undefined;
  const atStart = start === undefined ? [] : items.filter((one) => timeOf(one) >= start);
  const marked = atStart.find((one) => one.message_id === markedId && timeOf(one) === start);
  const scrolling = useScrolling({
    startId: (marked ?? atStart[0])?.message_id,
    follows: isCurrent,
    onMove(id) {
      setAway(id !== null);
      note(items.find(({ message_id }) => message_id === id)?.created_at);
    },
  });
  useEffect(() => {
    setAway(!scrolling.isAtEnd());
  }, []);

  const lastId = items.at(-1)?.message_id;
  useEffect(() => {
    if (isAway || !isCurrent) return;
    if (items.length > MOST_KEPT) void from.change(withoutOlderHalf);
    if (role === null || channel.unread_count === 0 || document.hidden) return;
    const path = `channels/${encodeURIComponent(channel_id)}/read`;
    const timer = setTimeout(
      () => void Promise.allSettled([api.send('POST', path, { last_read_message_id: lastId })]),
      READ_AFTER_MS,
    );
    return () => {
      clearTimeout(timer);
    };
  }, [isAway, lastId, channel]);

  function showLatest() {
    if (!isCurrent) {
      goTo('talk', { channel: channel_id });
      return;
    }
    scrolling.toEnd();
    setAway(false);
    note(undefined);
  }

  const actionsFor = ({ message_id, sender_id, event_id }: MessageView) => (
    <>
      <button
        onClick={() => {
          draft.set({ replyTo: message_id });
          field.current?.focus();
        }}
      >
        Reply
      </button>
      {sender_id === me && event_id !== null && room_id !== null && (
        <Action confirm="Delete for everyone" run={() => session.matrix.redact(room_id, event_id)}>
          Delete
        </Action>
      )}
    </>
  );

  return (
    <>
      <Transcript
        from={from}
        messages={items}
        scrolling={scrolling}
        asides={asides}
        markedId={markedId}
        offersLater={!isCurrent}
        actionsFor={whyNoWriting(channel) === null ? actionsFor : undefined}
      />
      <div class="below">
        {(isAway || !isCurrent) && (
          <button class="latest" onClick={showLatest}>
            Show the latest
          </button>
        )}
        <Typing channelId={channel_id} />
      </div>
      <Composer channel={channel} draft={draft} field={field} onSent={showLatest} />
    </>
  );
}

export function Talk() {
  const channelId = useAddressedChannel();
  const invitations = useInvitations();
  const hasDigests = useCommons().channels.data.value?.get(channelId ?? '')?.matrix_mode === 'digest';
  const invitation = invitations.find(({ channel_id }) => channel_id === channelId);
  return (
    <div class="talk">
      <ChannelList current={channelId} invitations={invitations} />
      <section class="room" aria-label="Talk">
        <div class="controls">
          <ChannelMenu view="talk" current={channelId} invitations={invitations} />
          <a class="button plain" href={linkTo('replay', { channel: channelId })}>
            Replay
          </a>
        </div>
        {hasDigests && (
          <p class="mode quiet">
            This is a digest channel. Matrix gets agents' messages many at a time, and they are all here.
          </p>
        )}
        {invitation ? (
          <Invitation key={channelId} to={invitation} />
        ) : (
          <AtSpot key={place.value.visit} channelId={channelId}>
            {(spot) => <Conversation {...spot} />}
          </AtSpot>
        )}
      </section>
    </div>
  );
}
