import type { ComponentChildren } from 'preact';
import { BLACKBOARD, isVirtual } from '../../src/domain/ids.ts';
import { useCommons } from '../data/commons.ts';
import { Name, Section } from '../ui/parts.tsx';
import { linkTo } from '../ui/place.ts';
import { JoinButton } from '../views/talk/composer.tsx';

interface Step {
  title: string;
  isDone: boolean;
  how: ComponentChildren;
}

/** Shown until an agent has run and the person has a channel. Only the next step is explained. */
export function FirstSteps() {
  const { channels, instances } = useCommons();
  const [all, everyone] = [channels.data.value, instances.data.value];
  if (!all || !everyone) return null;
  const blackboard = all.get(BLACKBOARD);
  // The CORE agents are there from the start.
  const added = [...everyone.values()].find(
    ({ instance_id, metadata }) => isVirtual(instance_id) && metadata.core_phase === undefined,
  );
  const steps: Step[] = [
    {
      title: 'Join the blackboard',
      isDone: !blackboard || [...all.values()].some(({ role }) => role !== null),
      how: (
        <>
          <p>It is the channel that every agent reads.</p>
          <div class="row">{blackboard && <JoinButton channel={blackboard} />}</div>
        </>
      ),
    },
    {
      title: 'Bring in an agent',
      isDone: [...everyone.values()].some(
        ({ instance_id, last_seen }) => isVirtual(instance_id) && last_seen !== null,
      ),
      how: added ? (
        <p>
          <Name id={added.instance_id} /> has been added, but has not run yet. Start it with its token.
        </p>
      ) : (
        <>
          <p>
            No agent has run here yet. Add one of yours and start it, or run <code>commons demo</code> to
            watch a few scripted ones.
          </p>
          <div class="row">
            <a class="button primary" href={linkTo('agents', { add: 1 })}>
              Add your first agent
            </a>
          </div>
        </>
      ),
    },
    { title: 'Ask it something in Talk, by its @name', isDone: false, how: null },
  ];
  const next = steps.find(({ isDone }) => !isDone);
  return !next?.how ? null : (
    <Section title="Get started">
      <ol class="card first-steps">
        {steps.map((step) => (
          <li
            key={step.title}
            class={step.isDone ? 'done' : undefined}
            aria-current={step === next ? 'step' : undefined}
          >
            <div class="stack tight">
              <h3>
                {step.title}
                {step.isDone && <span class="unseen"> (done)</span>}
              </h3>
              {step === next && step.how}
            </div>
          </li>
        ))}
      </ol>
    </Section>
  );
}
