import { useState } from 'preact/hooks';
import { useCommons } from '../../data/commons.ts';
import { useDraft } from '../../ui/draft.ts';
import { Close, Form } from '../../ui/form.tsx';
import { isCurrent } from '../../ui/format.ts';
import { Dialog } from '../../ui/parts.tsx';
import { goTo } from '../../ui/place.ts';
import { Preview } from '../../ui/text.tsx';
import { AgentPicker } from './agent-picker.tsx';

const PLANNER = 'agent_orchestration';

export function StartTask({ close }: { close: () => void }) {
  const { api, instances } = useCommons();
  const draft = useDraft('task', { brief: '', team: '', agents: '', order: 'together' });
  const planner = instances.data.value?.get(PLANNER);
  const canPlan = planner !== undefined && isCurrent(planner);
  // The default is fixed when the form opens, so that it does not change under the person.
  const [usualTeam] = useState(canPlan && draft.value.agents === '' ? 'core' : 'chosen');
  const { brief, order } = draft.value;
  const team = draft.value.team || usualTeam;
  const agents = draft.value.agents.split(' ').filter(Boolean);

  async function start() {
    if (brief.trim() === '') throw new Error('Write what is to be done.');
    if (team === 'chosen' && agents.length === 0) throw new Error('Choose at least one agent.');
    const who = team === 'core' ? { core: true } : { agents, sequential: order === 'in turn' };
    const request = { description: brief, ...who };
    const { task_id } = await api.send<{ task_id: string }>('POST', 'tasks', request, draft.key);
    draft.clear();
    close();
    goTo('tasks', { task: task_id });
  }

  return (
    <Dialog title="Start a task" close={close}>
      <Form action="Start" send={start} beside={<Close close={close} />}>
        <div>
          <label>
            Brief
            <textarea
              {...draft.field('brief')}
              required
              rows={5}
              dir="auto"
              placeholder="What is to be done?"
            />
          </label>
          <Preview source={brief} />
        </div>
        <label>
          Who does it
          <select {...draft.field('team')} value={team}>
            <option value="core">The CORE agents plan it</option>
            <option value="chosen">Agents that I choose</option>
          </select>
        </label>
        {team === 'core' ? (
          <p class="quiet">
            They restate the brief, give its steps to the agents that fit, and review the result.
            {!canPlan && ' They are offline now, so the task will wait for them.'}
          </p>
        ) : (
          <AgentPicker
            label="Each gets one step"
            chosen={agents}
            toggle={(id) => {
              const next = agents.includes(id) ? agents.filter((one) => one !== id) : [...agents, id];
              draft.set({ agents: next.join(' ') });
            }}
          />
        )}
        {team === 'chosen' && agents.length > 1 && (
          <label>
            They work
            <select {...draft.field('order')}>
              <option value="together">At the same time</option>
              <option value="in turn">In turn, in the order that I chose them</option>
            </select>
          </label>
        )}
      </Form>
    </Dialog>
  );
}
