// The channel that a draft is meant for. Only the person changes it, whatever happens to the channel.
import { useLayoutEffect, useMemo } from 'preact/hooks';
import { BLACKBOARD } from '../../../src/domain/ids.ts';
import type { ChannelView } from '../../../src/domain/schemas/views.ts';
import { useCommons } from '../../data/commons.ts';
import type { Draft } from '../../ui/draft.ts';

type Chosen = Pick<ChannelView, 'channel_id' | 'name' | 'is_public'>;

/** Why this person cannot propose in a channel, as the rest of a sentence that starts with its name. */
export function refusalOf({ archived_at, role, channel_type }: ChannelView): string | null {
  if (archived_at !== null) return 'has ended: it was archived';
  if (role === null) return 'no longer has you as a member';
  if (role === 'observer') return 'now has you as an observer, who cannot propose';
  return channel_type === 'dm' || channel_type === 'broadcast' ? 'takes no proposals' : null;
}

/** The fields of a draft that hold its channel, as that was when it was chosen. */
export const NO_CHANNEL = { channelId: '', channelName: '', wasPublic: '' };

export function useChannelChoice(draft: Pick<Draft<typeof NO_CHANNEL>, 'value' | 'set' | 'isEmpty'>) {
  const { channels, session } = useCommons();
  const all = channels.data.value;
  const options = [...(all?.values() ?? [])].filter((channel) => refusalOf(channel) === null);
  const choose = (channel: Chosen | null | undefined) => {
    if (channel)
      draft.set({
        channelId: channel.channel_id,
        channelName: channel.name,
        wasPublic: String(channel.is_public),
      });
  };
  // A widget starts with its own room or with nothing, since that room may be private.
  const isStart = ({ room_id, channel_id }: ChannelView) =>
    session.roomId ? room_id === session.roomId : channel_id === BLACKBOARD;
  const start = useMemo(() => options.find(isStart) ?? null, [all === undefined]);
  const { channelId, channelName, wasPublic } = draft.value;
  const chosen: Chosen | null =
    channelId === '' ? start : { channel_id: channelId, name: channelName, is_public: wasPublic === 'true' };
  // Once something is written, it is meant for the channel that was shown then.
  useLayoutEffect(() => {
    if (!draft.isEmpty && channelId === '') choose(start);
  });

  const current = chosen ? all?.get(chosen.channel_id) : undefined;
  const refusal = all && chosen && (current ? refusalOf(current) : 'has ended, or you are no longer in it');
  const turnedPublic = current?.is_public === true && chosen?.is_public === false;
  return {
    options,
    chosen,
    choose,
    current,
    refusal,
    turnedPublic,
    /** Undefined while the draft must not be sent. */
    channelId: !all || refusal || turnedPublic ? undefined : chosen?.channel_id,
  };
}

export function ChannelChoice({ choice }: { choice: ReturnType<typeof useChannelChoice> }) {
  const { options, chosen, choose, current, refusal, turnedPublic } = choice;
  return (
    <>
      <label>
        Channel
        <select
          required
          value={chosen?.channel_id ?? ''}
          onChange={({ currentTarget }) => {
            choose(options.find(({ channel_id }) => channel_id === currentTarget.value));
          }}
        >
          {!chosen && <option value="">Choose a channel</option>}
          {chosen && refusal && <option value={chosen.channel_id}>{chosen.name} (unavailable)</option>}
          {options.map(({ channel_id, name, is_public }) => (
            <option key={channel_id} value={channel_id}>
              {name} ({is_public ? 'public' : 'private'})
            </option>
          ))}
        </select>
      </label>
      {chosen && refusal && (
        <p class="problem" role="alert">
          <bdi>{chosen.name}</bdi> {refusal}. Nothing has been posted. Choose another channel, or close this.
        </p>
      )}
      {turnedPublic && !refusal && (
        <div class="problem stack tight" role="alert">
          <p>
            <bdi>{current?.name}</bdi> was private when you chose it, and is now public. Nothing has been
            posted.
          </p>
          <button
            type="button"
            onClick={() => {
              choose(current);
            }}
          >
            Keep this channel
          </button>
        </div>
      )}
      {chosen === null && options.length === 0 && (
        <p class="quiet">You are in no channel that takes proposals. Join one in Talk.</p>
      )}
    </>
  );
}
