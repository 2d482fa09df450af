import { describeUsage } from '../../../src/features/usage/words.ts';
import { useCommons } from '../../data/commons.ts';
import { Card } from '../../ui/card.tsx';
import { isCurrent } from '../../ui/format.ts';
import { Avatar, Choice, Name, Reported } from '../../ui/parts.tsx';
import { linkTo, param, replacePlace } from '../../ui/place.ts';
import { Rows } from '../../ui/rows.tsx';
import type { InstanceView } from '../../../src/domain/schemas/views.ts';
import { LOOKS, StateChip, Why } from './conditions.tsx';
import { Controls } from './controls.tsx';
import { type Agent, isAgent, STATES } from './team.ts';

const REASONS_IN_ROW = 2;

export const byName = new Intl.Collator(undefined, { numeric: true });

/** What an instance says that it is doing. An offline one's words are out of date. */
export const SelfReport = ({ of }: { of: InstanceView }) =>
  isCurrent(of) && of.current_activity ? (
    <p class="quiet">
      Says: <bdi class="activity">{of.current_activity}</bdi>
    </p>
  ) : null;

export function Chips({ agent: { instance, states } }: { agent: Agent }) {
  const { status, current_phase, consciousness_state } = instance;
  // That it is online goes without saying if there is more to say.
  const shown = [...new Set(states)].filter((state, at) => at === 0 || state !== 'online');
  return (
    <>
      {shown.map((state) => (
        <StateChip key={state} state={state} />
      ))}
      {(status === 'busy' || status === 'away') && <span class="chip">{status}</span>}
      {isCurrent(instance) && (
        <Reported phase={current_phase} uncertainty={consciousness_state?.uncertainty_level} />
      )}
    </>
  );
}

function AgentRow({ agent }: { agent: Agent }) {
  const { instance, conditions, usage } = agent;
  const { instance_id: id } = instance;
  const more = conditions.length - REASONS_IN_ROW;
  return (
    <Card class="agent">
      <Avatar id={id} />
      <div>
        <div class="row">
          <h3>
            <a class="title" href={linkTo('agents', { agent: id })}>
              <span>
                <Name id={id} />
              </span>
            </a>
          </h3>
          <Chips agent={agent} />
        </div>
        {conditions.slice(0, REASONS_IN_ROW).map((condition) => (
          <p class={condition.state === 'failing' ? 'trouble' : 'why'}>
            <Why condition={condition} />
          </p>
        ))}
        {more > 0 && <p class="quiet">And {more} more</p>}
        <SelfReport of={instance} />
        {usage && <p class="quiet">{describeUsage(usage)}</p>}
      </div>
      <Controls agent={agent} />
    </Card>
  );
}

export function Roster({
  all,
  agentOf,
}: {
  all: Map<string, InstanceView>;
  agentOf: (one: InstanceView) => Agent;
}) {
  const { labelOf } = useCommons();
  const [show, q] = [STATES.find((state) => state === param('show')), param('q') ?? ''];
  const words = q.trim().toLowerCase();
  const named = [...all.values()]
    .filter(isAgent)
    .filter(({ instance_id }) => `${labelOf(instance_id)} ${instance_id}`.toLowerCase().includes(words))
    .map(agentOf);
  const having = (state: (typeof STATES)[number]) => named.filter(({ states }) => states.includes(state));
  const shown = (show ? having(show) : named).toSorted(
    (a, b) =>
      STATES.indexOf(a.states[0]) - STATES.indexOf(b.states[0]) ||
      byName.compare(a.instance.instance_name, b.instance.instance_name),
  );
  return (
    <>
      <div class="row filters">
        <input
          type="search"
          aria-label="Find an agent"
          placeholder="Find an agent"
          value={q}
          onInput={({ currentTarget }) => {
            replacePlace('agents', { show, q: currentTarget.value || undefined });
          }}
        />
        <Choice
          label="Show"
          value={show}
          options={[
            ['', `All (${named.length})`],
            ...STATES.map((state) => [state, `${LOOKS[state][0]} (${having(state).length})`] as const),
          ]}
          choose={(state) => {
            replacePlace('agents', { show: state, q: q || undefined });
          }}
        />
      </div>
      <Rows
        key={`${show ?? ''} ${words}`}
        items={shown}
        idOf={({ instance }) => instance.instance_id}
        layout="card divided"
        empty={show || words ? 'No agent matches that.' : 'There is no agent yet.'}
        step={40}
      >
        {({ id, item, hasLeft }) => {
          const current = all.get(id);
          return current && <AgentRow key={id} agent={hasLeft ? agentOf(current) : item} />;
        }}
      </Rows>
    </>
  );
}
