import type { InstanceView } from '../../../src/domain/schemas/views.ts';
import type { PauseView } from '../../../src/domain/schemas/work.ts';
import { useCommons, useResource } from '../../data/commons.ts';
import { isCurrent } from '../../ui/format.ts';
import { Action, Avatar, Loaded, Name, Problem, Section } from '../../ui/parts.tsx';
import { linkTo, param, replacePlace } from '../../ui/place.ts';
import { Rows } from '../../ui/rows.tsx';
import { AddAgent } from './add.tsx';
import { AgentPage } from './agent.tsx';
import { PauseText } from './conditions.tsx';
import { PauseButton, useControls } from './controls.tsx';
import { Peers, Problems, Relay } from './health.tsx';
import { byName, Roster } from './roster.tsx';
import * as sources from './sources.ts';
import { isAgent, usePowers, useTeam } from './team.ts';

function WidePause({ pause }: { pause: PauseView }) {
  const { resume } = useControls();
  return (
    <div class="notice row spread">
      <p>
        All agents were <PauseText pause={pause} />
      </p>
      {usePowers().mayPause(pause) && <Action run={() => resume([pause])}>Resume all</Action>}
    </div>
  );
}

function People({ all }: { all: Map<string, InstanceView> }) {
  const { me } = useCommons();
  const rank = (one: InstanceView) => (one.instance_id === me ? 0 : isCurrent(one) ? 1 : 2);
  const people = [...all.values()]
    .filter((one) => !isAgent(one))
    .sort((a, b) => rank(a) - rank(b) || byName.compare(a.instance_name, b.instance_name));
  return (
    <Rows
      items={people}
      idOf={(one) => one.instance_id}
      layout="card divided"
      empty="Only you are here."
      step={10}
    >
      {({ id, item }) => (
        <li key={id} class="row">
          <Avatar id={id} />
          <span>
            <Name id={id} />
          </span>
          <span class="quiet">{id === me ? 'You are here' : item.status}</span>
        </li>
      )}
    </Rows>
  );
}

function Overview() {
  const { instances } = useCommons();
  const { agentOf, widePauses, error, reload } = useTeam();
  const isOperator = useResource(sources.isOperator).data.value;
  const everyone = instances.data.value;
  const tools = (
    <div class="row">
      <PauseButton id={null} label="Pause all" />
      {isOperator && (
        <a class="button primary" href={linkTo('agents', { add: 1 })}>
          Add an agent
        </a>
      )}
    </div>
  );
  return (
    <div class="split roomy">
      <Section title="Agents" tools={tools}>
        {widePauses.map((pause) => (
          <WidePause key={`${pause.channel_id ?? ''} ${pause.paused_by}`} pause={pause} />
        ))}
        {instances.error.value === null && <Problem message={error} retry={reload} />}
        <Loaded from={instances}>
          {(all) =>
            agentOf ? <Roster all={all} agentOf={agentOf} /> : <p class="loading quiet">Loading…</p>
          }
        </Loaded>
      </Section>
      <div class="stack loose">
        <Problems />
        <Section title="People">{everyone && <People all={everyone} />}</Section>
        <Relay />
        <Peers />
      </div>
      {param('add') !== undefined && isOperator !== undefined && (
        <AddAgent
          isOperator={isOperator}
          close={() => {
            replacePlace('agents', {});
          }}
        />
      )}
    </div>
  );
}

export function Agents() {
  const id = param('agent');
  return id === undefined ? <Overview /> : <AgentPage key={id} id={id} />;
}
