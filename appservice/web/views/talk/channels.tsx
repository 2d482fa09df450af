import type { ChannelView, InvitationView } from '../../../src/domain/schemas/views.ts';
import { useCommons } from '../../data/commons.ts';
import { Choice } from '../../ui/parts.tsx';
import { goTo, linkTo } from '../../ui/place.ts';

const GROUPS = ['Channels', 'Direct messages', 'Invitations', 'Not joined', 'Archived'] as const;
type Group = (typeof GROUPS)[number];

/** The side list shows this many archived channels. The menu above the messages has them all. */
const MOST_ARCHIVED = 10;
const NOTES: Partial<Record<Group, string>> = { Invitations: ' (invitation)', Archived: ' (archived)' };

interface Props {
  current: string | undefined;
  invitations?: InvitationView[];
}

function groupOf({ archived_at, role, channel_type }: ChannelView): Group {
  if (archived_at !== null) return 'Archived';
  return role === null ? 'Not joined' : channel_type === 'dm' ? 'Direct messages' : 'Channels';
}

/** Channels keep the order in which they were made, so that a new message moves none of them. */
function useGroups(invitations: InvitationView[] = []) {
  const all = [...(useCommons().channels.data.value?.values() ?? [])];
  const invited = invitations.map((one) => ({ ...one, unread_count: 0 })).reverse();
  return GROUPS.map((name) => ({
    name,
    members: name === 'Invitations' ? invited : all.filter((one) => groupOf(one) === name),
  })).filter(({ members }) => members.length > 0);
}

export const titleOf = ({ name, encrypted }: { name: string; encrypted?: boolean }): string =>
  encrypted ? `🔒 ${name}` : name;

export function ChannelList({ current, invitations }: Props) {
  return (
    <nav class="channel-list" aria-label="Channels">
      {useGroups(invitations).map(({ name, members }) => (
        <div key={name}>
          <p class="caption">{name}</p>
          {members.slice(name === 'Archived' ? -MOST_ARCHIVED : 0).map((channel) => (
            <a
              key={channel.channel_id}
              href={linkTo('talk', { channel: channel.channel_id })}
              aria-current={channel.channel_id === current ? 'true' : undefined}
            >
              <bdi>{titleOf(channel)}</bdi>
              {name !== 'Archived' && channel.unread_count > 0 && (
                <span class="badge">
                  {channel.unread_count > 99 ? '99+' : channel.unread_count}
                  <span class="unseen"> unread</span>
                </span>
              )}
            </a>
          ))}
        </div>
      ))}
    </nav>
  );
}

export function ChannelMenu({ view, current, invitations }: Props & { view: string }) {
  const options = useGroups(invitations).flatMap(({ name, members }) =>
    members.map((channel) => {
      const { channel_id, unread_count } = channel;
      const unread = unread_count > 0 && channel_id !== current ? ` (${unread_count} unread)` : '';
      return [channel_id, titleOf(channel) + (NOTES[name] ?? unread)] as const;
    }),
  );
  const isListed = options.some(([id]) => id === current);
  return (
    <Choice
      label="Channel"
      value={isListed ? current : undefined}
      options={isListed ? options : [['', 'Choose a channel'], ...options]}
      choose={(channel) => {
        goTo(view, { channel });
      }}
    />
  );
}
