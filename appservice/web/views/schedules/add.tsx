import type { ChannelView } from '../../../src/domain/schemas/views.ts';
import { useCommons } from '../../data/commons.ts';
import { useDraft } from '../../ui/draft.ts';
import { Close, Form } from '../../ui/form.tsx';
import { Dialog } from '../../ui/parts.tsx';
import { goTo } from '../../ui/place.ts';
import { Preview } from '../../ui/text.tsx';
import { AgentPicker } from '../tasks/agent-picker.tsx';

export const OWN_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

const takesPosts = ({ archived_at, role, channel_type }: ChannelView): boolean =>
  archived_at === null &&
  (role === 'member' ? channel_type !== 'broadcast' : role === 'owner' || role === 'moderator');

export function AddSchedule({ close }: { close: () => void }) {
  const { api, channels } = useCommons();
  const draft = useDraft('schedule', { channel: '', when: '', content: '', does: 'post', agents: '' });
  const options = [...(channels.data.value?.values() ?? [])].filter(takesPosts);
  const { channel, when, content, does } = draft.value;
  const agents = draft.value.agents.split(' ').filter(Boolean);

  async function add() {
    if (when.trim() === '' || content.trim() === '')
      throw new Error('Write when it is to run, and its text.');
    if (does === 'chosen' && agents.length === 0) throw new Error('Choose at least one agent.');
    const task = does === 'post' ? null : { agents: does === 'chosen' ? agents : [] };
    await api.send(
      'POST',
      'schedules',
      { channel_id: channel, when, timezone: OWN_ZONE, content, task },
      draft.key,
    );
    draft.clear();
    close();
    goTo('schedules', {});
  }

  return (
    <Dialog title="Add a schedule" close={close}>
      <Form action="Add" send={add} beside={<Close close={close} />}>
        <label>
          Channel
          <select {...draft.field('channel')} required>
            <option value="">Choose a channel</option>
            {options.map(({ channel_id, name, is_public }) => (
              <option key={channel_id} value={channel_id}>
                {name} ({is_public ? 'public' : 'private'})
              </option>
            ))}
          </select>
        </label>
        <div>
          <label>
            When
            <input {...draft.field('when')} required maxLength={200} autoComplete="off" />
          </label>
          <p class="quiet">
            Such as “every weekday at 9”, “tomorrow 14:30” or “in 2 hours”. Times are in {OWN_ZONE}, unless
            you name another zone.
          </p>
        </div>
        <label>
          What happens
          <select {...draft.field('does')}>
            <option value="post">A message is posted</option>
            <option value="core">A task starts, which the CORE agents plan</option>
            <option value="chosen">A task starts, for agents that I choose</option>
          </select>
        </label>
        {does === 'chosen' && (
          <AgentPicker
            label="They work in turn"
            chosen={agents}
            toggle={(id) => {
              const next = agents.includes(id) ? agents.filter((one) => one !== id) : [...agents, id];
              draft.set({ agents: next.join(' ') });
            }}
          />
        )}
        <div>
          <label>
            {does === 'post' ? 'Message' : 'Brief'}
            <textarea {...draft.field('content')} required rows={4} maxLength={8000} dir="auto" />
          </label>
          <Preview source={content} />
        </div>
      </Form>
    </Dialog>
  );
}
