// Why an agent is in the state that it is in.
import { reasonShown } from '../../../src/domain/answers.ts';
import { SYSTEM } from '../../../src/domain/ids.ts';
import type { PauseView } from '../../../src/domain/schemas/work.ts';
import type { Work } from '../../../src/features/agents/schemas.ts';
import { useCommons } from '../../data/commons.ts';
import { clock, counted } from '../../ui/format.ts';
import { Name, When } from '../../ui/parts.tsx';
import type { Condition, State } from './team.ts';

export const LOOKS: Record<State, [label: string, tone: string]> = {
  failing: ['Failing', 'bad'],
  paused: ['Paused', 'warm'],
  waiting: ['Waiting', 'warm'],
  working: ['Working', 'accent'],
  online: ['Online', 'good'],
  offline: ['Offline', ''],
};

export const StateChip = ({ state }: { state: State }) => (
  <span class={`chip ${LOOKS[state][1]}`}>{LOOKS[state][0]}</span>
);

/** " in Blackboard", or nothing for a channel that the person has not entered. */
export function InChannel({ id }: { id: string | null }) {
  const name = useCommons().channels.data.value?.get(id ?? '')?.name;
  return name === undefined ? null : (
    <>
      {' '}
      in <bdi>{name}</bdi>
    </>
  );
}

export function PauseText({
  pause: { channel_id, paused_by, reason, created_at, ends_at },
}: {
  pause: PauseView;
}) {
  if (ends_at !== null)
    return (
      <>
        held
        <InChannel id={channel_id} /> until {clock(ends_at)}, to end a loop
      </>
    );
  return (
    <>
      paused
      <InChannel id={channel_id} /> by {paused_by === SYSTEM ? 'the admin' : <Name id={paused_by} />}{' '}
      <When time={created_at} />
      {reason !== null && (
        <>
          : <bdi>{reason}</bdi>
        </>
      )}
    </>
  );
}

function WorkText({ work: { kind, channel_id, asked_by, step } }: { work: Work }) {
  const asker = asked_by !== null && <Name id={asked_by} />;
  const what = {
    answer: asker ? <>Answering {asker}</> : 'Writing',
    step: (
      <>
        On step {step} of a task for {asker}
      </>
    ),
    approval: 'Needs an approval',
    question: (
      <>
        Needs an answer from {asker} for step {step} of a task
      </>
    ),
  }[kind];
  return (
    <>
      {what}
      {step === null && <InChannel id={channel_id} />}
    </>
  );
}

export function Why({ condition }: { condition: Condition }) {
  switch (condition.kind) {
    case 'failure':
      return (
        <>
          Failed <When time={condition.failure.failed_at} />. <bdi>{reasonShown(condition.failure)}</bdi>
        </>
      );
    case 'pause':
      return (
        <>
          {condition.pause.instance_id === null
            ? 'All agents were '
            : condition.pause.ends_at
              ? 'It is '
              : 'It was '}
          <PauseText pause={condition.pause} />
        </>
      );
    case 'limit':
      return <>It has used today's tokens, and answers again after midnight UTC</>;
    case 'work':
      return <WorkText work={condition.work} />;
    case 'queue':
      return <>{counted(condition.count, 'message')} in its inbox</>;
  }
}
