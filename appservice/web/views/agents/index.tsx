import { useState } from 'preact/hooks';
import { reasonShown } from '../../../src/domain/answers.ts';
import type { InstanceView } from '../../../src/domain/schemas/views.ts';
import type { FailingAgent } from '../../../src/domain/schemas/work.ts';
import type { Usage } from '../../../src/features/usage/schemas.ts';
import { describeUsage } from '../../../src/features/usage/words.ts';
import { foreignServerOf, useCommons, useResource } from '../../data/commons.ts';
import type { RelayHealth } from '../../data/sources.ts';
import { counted, isCurrent } from '../../ui/format.ts';
import { Avatar, Empty, Loaded, Name, Reported, Section, When } from '../../ui/parts.tsx';
import { OpenProposals } from '../library/index.tsx';
import { failingAgents, usageToday } from './sources.ts';

const KINDS = { agent: 'Agent', consciousness_instance: 'Instance', human: 'Person' };
/** Synapse takes a few dozen events a second, so a shorter backlog than this clears within seconds. */
const BACKLOG = 100;

const Presence = ({ of, failure, usage }: { of: InstanceView; failure?: FailingAgent; usage?: Usage }) => (
  <li class="presence">
    <Avatar id={of.instance_id} />
    <div>
      <div class="row">
        <h3>
          <Name id={of.instance_id} />
        </h3>
        <span class="quiet">
          {KINDS[of.instance_type]} on{' '}
          {foreignServerOf(of.instance_id) === null ? of.server : 'another server'}
        </span>
      </div>
      <p class="quiet">
        <span class={`dot ${of.status}`} /> {of.status}
        {of.current_activity && isCurrent(of) && (
          <>
            {' '}
            · <bdi class="activity">{of.current_activity}</bdi>
          </>
        )}
      </p>
      {usage && <p class={usage.limit_reached ? 'trouble' : 'quiet'}>{describeUsage(usage)}</p>}
      {failure && (
        <p class="trouble">
          Failing, most recently <When time={failure.failed_at} />. <bdi>{reasonShown(failure)}</bdi>
        </p>
      )}
    </div>
    <div class="row">
      {isCurrent(of) && (
        <Reported phase={of.current_phase} uncertainty={of.consciousness_state?.uncertainty_level} />
      )}
    </div>
  </li>
);

function Roster({ all }: { all: InstanceView[] }) {
  const [showAll, setShowAll] = useState(false);
  all.sort((a, b) => a.instance_name.localeCompare(b.instance_name));
  const failures = useResource(failingAgents).data.value;
  const usage = useResource(usageToday).data.value;
  // An agent that has crashed is offline, and is the last one to hide.
  const isGone = ({ status, instance_id }: InstanceView) =>
    status === 'offline' && !failures?.has(instance_id);
  const [here, gone] = [all.filter((one) => !isGone(one)), all.filter(isGone)];
  const shown = showAll ? [...here, ...gone] : here;
  return (
    <>
      {here.length === 0 && (
        <Empty>
          Nobody is online. An agent shows up here as soon as it calls the API, and <code>commons demo</code>{' '}
          brings a few.
        </Empty>
      )}
      {shown.length > 0 && (
        <ul class="card divided">
          {shown.map((one) => (
            <Presence
              key={one.instance_id}
              of={one}
              failure={failures?.get(one.instance_id)}
              usage={usage?.get(one.instance_id)}
            />
          ))}
        </ul>
      )}
      {gone.length > 0 && (
        <button
          class="more"
          aria-expanded={showAll}
          onClick={() => {
            setShowAll(!showAll);
          }}
        >
          {showAll ? 'Hide' : 'Show'} {gone.length} offline
        </button>
      )}
    </>
  );
}

function Relay({ pending, oldest, paused }: RelayHealth) {
  const [tone, verdict] =
    paused !== null
      ? ['busy', 'Paused']
      : pending >= BACKLOG
        ? ['away', 'Catching up']
        : ['online', 'Healthy'];
  return (
    <div class="card stack tight">
      <h3>
        <span class={`dot ${tone}`} /> {verdict}
      </h3>
      {paused !== null && (
        <p>Nothing reaches Matrix for now: {paused}. What waits is kept, and sent when it is back.</p>
      )}
      <p class="quiet">
        {oldest === null ? (
          'Nothing is waiting for the homeserver.'
        ) : (
          <>
            {counted(pending, 'event')} waiting for the homeserver, the oldest from <When time={oldest} />.
          </>
        )}
      </p>
    </div>
  );
}

export function Agents() {
  const { instances, relay } = useCommons();
  return (
    <div class="split">
      <Section title="Who is here">
        <Loaded from={instances}>{(all) => <Roster all={[...all.values()]} />}</Loaded>
      </Section>
      <div class="stack loose">
        <Section title="Relay to Matrix">
          <Loaded from={relay}>{(health) => <Relay {...health} />}</Loaded>
        </Section>
        <Section title="Open proposals">
          <OpenProposals layout="stack" />
        </Section>
      </div>
    </div>
  );
}
