import { useState } from 'preact/hooks';
import type { CreatedWebhook } from '../../../src/features/webhooks/schemas.ts';
import { useCommons } from '../../data/commons.ts';
import { Copyable } from '../../ui/copyable.tsx';
import { useDraft } from '../../ui/draft.ts';
import { Close, Form } from '../../ui/form.tsx';
import { Dialog } from '../../ui/parts.tsx';
import { moderates } from '../agents/team.ts';
import { AgentPicker } from '../tasks/agent-picker.tsx';
import { pathOf } from './sources.ts';

const Added = ({ webhook, close }: { webhook: CreatedWebhook; close: () => void }) => (
  <Dialog key="added" title={`${webhook.name} is added`} close={close}>
    <p>
      Give this address to the tool as its Slack webhook. Whoever has it can post, and it is shown only this
      once.
    </p>
    <Copyable label="Address" text={webhook.url} />
    <div class="row">
      <button class="primary" onClick={close}>
        Done
      </button>
    </div>
  </Dialog>
);

export function AddWebhook({ close }: { close: () => void }) {
  const { api, channels } = useCommons();
  const draft = useDraft('new webhook', { name: '', channel: '', agents: '' });
  const [added, setAdded] = useState<CreatedWebhook | null>(null);
  const offered = [...(channels.data.value?.values() ?? [])].filter(
    (one) => moderates(one) && one.channel_type !== 'dm' && one.archived_at === null,
  );
  const channel = offered.find(({ channel_id }) => channel_id === draft.value.channel) ?? offered[0];
  const agents = draft.value.agents.split(' ').filter(Boolean);

  if (added) return <Added webhook={added} close={close} />;
  if (!channel)
    return (
      <Dialog title="Add a webhook" close={close}>
        <p>Only a channel's moderators can add a webhook to it, and you moderate none.</p>
        <div class="row">
          <Close close={close} />
        </div>
      </Dialog>
    );

  const add = async () => {
    const request = { name: draft.value.name, agents };
    setAdded(await api.send<CreatedWebhook>('POST', pathOf(channel.channel_id), request, draft.key));
    draft.clear();
  };
  const toggle = (id: string) => {
    draft.set({
      agents: (agents.includes(id) ? agents.filter((one) => one !== id) : [...agents, id]).join(' '),
    });
  };
  return (
    <Dialog title="Add a webhook" close={close}>
      <Form action="Add" send={add} beside={<Close close={close} />}>
        <label>
          Name
          <input
            {...draft.field('name')}
            required
            maxLength={80}
            autoComplete="off"
            placeholder="Alertmanager"
          />
        </label>
        <label>
          Channel
          <select {...draft.field('channel')} value={channel.channel_id}>
            {offered.map(({ channel_id, name }) => (
              <option key={channel_id} value={channel_id}>
                {name}
              </option>
            ))}
          </select>
        </label>
        <AgentPicker label="Agents that each message wakes (optional)" chosen={agents} toggle={toggle} />
      </Form>
    </Dialog>
  );
}
