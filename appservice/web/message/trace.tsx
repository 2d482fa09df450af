import type { Trace as Traced } from '../../src/features/trace/schemas.ts';
import { useResource } from '../data/commons.ts';
import { type Source, STALE } from '../data/resource.ts';
import { changesText } from '../data/sources.ts';
import { Loaded, When } from '../ui/parts.tsx';
import { linkToMessage } from '../ui/place.ts';

const TONES = {
  online: ['stored', 'delivered', 'digested', 'answered', 'finished'],
  away: ['writing', 'pending', 'waiting', 'taken'],
  busy: ['held_back', 'failed'],
};

const toneOf = (state: string): string =>
  Object.entries(TONES).find(([, states]) => states.includes(state))?.[0] ?? 'offline';

const trace = (id: string): Source<Traced> => ({
  key: `trace ${id}`,
  load: (api) => api.get(`messages/${encodeURIComponent(id)}/trace`),
  follow: (known, frame) => (frame.type === 'message' || changesText(frame) ? STALE : known),
  // No frame says that an agent has taken a message.
  rereadMs: 3_000,
});

/** How far a message has come: to Matrix, to other servers, and to each agent that it addresses. */
export const Trace = ({ id }: { id: string }) => (
  <div class="inset" role="group" aria-label="Trace">
    <Loaded from={useResource(trace(id))}>
      {({ lines, channel_id }) => (
        <ol class="trace">
          {lines.map(({ state, text, at, answer_id }, index) => (
            <li key={index}>
              <span class={`dot ${toneOf(state)}`} />
              <p>
                <bdi>{text}</bdi>{' '}
                {at !== null && (
                  <span class="quiet">
                    <When time={at} />
                  </span>
                )}{' '}
                {answer_id !== null && <a href={linkToMessage(answer_id, channel_id)}>Show the answer</a>}
              </p>
            </li>
          ))}
        </ol>
      )}
    </Loaded>
  </div>
);
