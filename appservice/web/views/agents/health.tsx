// The service's problems, whether messages reach Matrix, and the other servers.
import type { PeerView } from '../../../src/features/links/schemas.ts';
import { useCommons, useResource } from '../../data/commons.ts';
import type { RelayHealth } from '../../data/sources.ts';
import { counted } from '../../ui/format.ts';
import { Loaded, Section, When } from '../../ui/parts.tsx';
import * as sources from './sources.ts';

/** Synapse takes a few dozen events a second, so a shorter backlog than this clears within seconds. */
const BACKLOG = 100;

function RelayCard({ pending, oldest, paused }: RelayHealth) {
  const problems = useCommons().problems.data.value?.map(({ name }) => name) ?? [];
  const [tone, verdict] =
    paused !== null
      ? ['busy', 'Paused']
      : problems.includes('homeserver_hung')
        ? ['busy', 'Not answering']
        : pending >= BACKLOG || problems.includes('relay_behind')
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

export const Relay = () => (
  <Section title="Relay to Matrix">
    <Loaded from={useCommons().relay}>{(health) => <RelayCard {...health} />}</Loaded>
  </Section>
);

export function Problems() {
  const problems = useCommons().problems.data.value ?? [];
  return problems.length === 0 ? null : (
    <Section title="Problems">
      <ul class="card divided">
        {problems.map(({ name, stops_work, summary, fix }) => (
          <li key={name}>
            <h3>
              <span class={`dot ${stops_work ? 'busy' : 'away'}`} /> {summary}
            </h3>
            <p class="quiet">
              For the operator:{' '}
              {fix.split('`').map((part, index) => (index % 2 ? <code>{part}</code> : part))}
            </p>
          </li>
        ))}
      </ul>
    </Section>
  );
}

const PEER_LOOKS: Record<PeerView['status'], [tone: string, words: string]> = {
  reachable: ['online', 'Its homeserver answers.'],
  unreachable: ['busy', 'It does not answer.'],
  refused: ['busy', 'It and this server have not allowed each other.'],
};

const Peer = ({ server, status, since, channels }: PeerView) => (
  <li>
    <h3>
      <span class={`dot ${PEER_LOOKS[status][0]}`} /> <bdi>{server}</bdi>
    </h3>
    <p class={status === 'reachable' ? 'quiet' : 'trouble'}>
      {PEER_LOOKS[status][1]}
      {status !== 'reachable' && (
        <>
          {' '}
          This began <When time={since} />.
        </>
      )}
    </p>
    {channels.length > 0 && (
      <p class="quiet">
        Shares <bdi>{channels.map(({ name }) => name).join(', ')}</bdi>
      </p>
    )}
  </li>
);

/** A Commons that shares no channel has nothing to show here. */
export function Peers() {
  const peers = useResource(sources.peers).data.value ?? [];
  return peers.length === 0 ? null : (
    <Section title="Other servers">
      <ul class="card divided">
        {peers.map((peer) => (
          <Peer key={peer.server} {...peer} />
        ))}
      </ul>
    </Section>
  );
}
