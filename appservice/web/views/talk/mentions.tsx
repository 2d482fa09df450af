import type { MemberView } from '../../../src/domain/schemas/views.ts';
import { useCommons, useResource } from '../../data/commons.ts';
import { type Source, STALE } from '../../data/resource.ts';
import { Name } from '../../ui/parts.tsx';

const MOST_OFFERED = 5;

/** A mention that is being typed at the end of a text. */
export const BEGUN_MENTION = /(?<!\S)@([^\s@]*)$/;

const members = (channelId: string): Source<MemberView[]> => ({
  key: `members ${channelId}`,
  load: async (api) =>
    (await api.get<{ members: MemberView[] }>(`channels/${encodeURIComponent(channelId)}`)).members,
  follow: (all, frame) => (frame.type === 'member' && frame.channel_id === channelId ? STALE : all),
});

interface Props {
  channelId: string;
  /** What follows the @ so far. */
  typed: string;
  choose: (mention: string) => void;
}

/** Offers the channel's agents, so that a person need not know how their names are spelt. */
export function Mentions({ channelId, typed, choose }: Props) {
  const { labelOf } = useCommons();
  const offered = (useResource(members(channelId)).data.value ?? [])
    .filter(({ instance_type }) => instance_type !== 'human')
    .map(({ instance_id }) => instance_id)
    .filter((id) => `${labelOf(id)} ${id}`.toLowerCase().includes(typed.toLowerCase()))
    .slice(0, MOST_OFFERED);
  return offered.length === 0 ? null : (
    <div class="mentions" role="group" aria-label="Agents to mention">
      {offered.map((id) => (
        <button
          key={id}
          type="button"
          onClick={() => {
            choose(id.startsWith('@') ? id : `@${id}`);
          }}
        >
          <Name id={id} />
        </button>
      ))}
    </div>
  );
}
