import type { ComponentChildren } from 'preact';
import { useCommons, useResource } from '../../data/commons.ts';
import { MessageById } from '../../message/message.tsx';
import { Approval, approval as approvalSource } from '../../message/outcome.tsx';
import { Card } from '../../ui/card.tsx';
import { clock } from '../../ui/format.ts';
import { Names } from '../../ui/names.tsx';
import { Action, Loaded, Name, Problem, Section } from '../../ui/parts.tsx';
import { linkTo } from '../../ui/place.ts';
import { Rows } from '../../ui/rows.tsx';
import { Markdown } from '../../ui/text.tsx';
import { InChannel } from '../agents/conditions.tsx';
import { useControls } from '../agents/controls.tsx';
import { pauses } from '../agents/sources.ts';
import { moderates } from '../agents/team.ts';
import { PatternCard } from '../library/pattern-card.tsx';
import { task as taskSource } from '../tasks/sources.ts';
import { Answer } from '../tasks/answer.tsx';
import { type Item, useWaiting } from './items.ts';

type Of<Kind> = Extract<Item, { kind: Kind }>;

const Heading = ({ chip, children }: { chip: string; children: ComponentChildren }) => (
  <div class="row spread nowrap">
    <h3>{children}</h3>
    <span class="chip warm">{chip}</span>
  </div>
);

/** The person cannot read the message in a room that they are only invited to, but they can read the request. */
const Request = ({ id }: { id: string }) => (
  <Loaded from={useResource(approvalSource(id))}>
    {({ content }) => (
      <>
        <Markdown source={content} />
        <Approval id={id} />
      </>
    )}
  </Loaded>
);

function ApprovalCard({ approval: { approval_id, requested_by, channel_id } }: Of<'approval'>) {
  const isReadable = useCommons().channels.data.value?.has(channel_id);
  return (
    <Card>
      <Heading chip="Approval">
        <Name id={requested_by} /> asks for approval
      </Heading>
      {isReadable ? <MessageById id={approval_id} inChannel /> : <Request id={approval_id} />}
    </Card>
  );
}

function HoldCard({ channelId, holds, hasEnded }: Of<'hold'> & { hasEnded: boolean }) {
  const { pause, resume } = useControls();
  const decides = moderates(useCommons().channels.data.value?.get(channelId));
  const agents = holds.flatMap(({ instance_id }) => instance_id ?? []);
  const now = useResource(pauses).data.value ?? [];
  const arePaused = agents.every((id) =>
    now.some((one) => one.instance_id === id && one.channel_id === channelId && one.ends_at === null),
  );
  const [{ ends_at } = { ends_at: null }] = holds;
  return (
    <Card>
      <Heading chip="Loop">
        <Names ids={agents} /> kept answering
        <InChannel id={channelId} />
      </Heading>
      <p role="status">
        {arePaused
          ? 'They stay paused there until someone resumes them under Agents.'
          : hasEnded || ends_at === null
            ? 'The hold has ended.'
            : `No person spoke, so they are held until ${clock(ends_at)}. Writing there also ends the hold.`}
      </p>
      <div class="row">
        {decides && !hasEnded && !arePaused && (
          <>
            <Action class="primary" run={() => resume(holds)}>
              Let them go on
            </Action>
            <Action run={() => pause(holds, 'They were in a loop.')}>Keep them paused</Action>
          </>
        )}
        <a class="button plain" href={linkTo('talk', { channel: channelId })}>
          Read it in Talk
        </a>
      </div>
    </Card>
  );
}

const QuestionCard = ({ agent, taskId, step }: Of<'question'>) => (
  <Card>
    <Heading chip="Question">
      <Name id={agent} /> has a question about your task
    </Heading>
    <Loaded from={useResource(taskSource(taskId))}>
      {(task) => {
        const asking = task.steps.find((one) => one.step === step);
        return (
          <>
            <div class="row links">
              <a class="button plain" href={linkTo('tasks', { task: taskId })}>
                <bdi>{task.title}</bdi>
              </a>
            </div>
            {asking?.question ? (
              <Answer task={task} step={asking} />
            ) : (
              <p role="status">It needs no answer any more.</p>
            )}
          </>
        );
      }}
    </Loaded>
  </Card>
);

function cardOf({ id, item, hasLeft }: { id: string; item: Item; hasLeft: boolean }) {
  switch (item.kind) {
    case 'approval':
      return <ApprovalCard key={id} {...item} />;
    case 'hold':
      return <HoldCard key={id} {...item} hasEnded={hasLeft} />;
    case 'question':
      return <QuestionCard key={id} {...item} />;
    case 'pattern':
      return <PatternCard key={id} pattern={item.pattern} hasLeft={hasLeft} />;
  }
}

export const useWaitingCount = (): number => useWaiting().items.length;

export function Waiting() {
  const { items, isLoading, error, reload } = useWaiting();
  return (
    <div class="column">
      <Section title="Waiting for you" note="What you answer stays here until you leave this view.">
        <Problem message={error} retry={reload} />
        {isLoading ? (
          <p class="loading quiet">Loading…</p>
        ) : (
          <Rows
            items={items}
            idOf={(item) => item.id}
            layout="stack"
            empty={
              error === null
                ? 'Nothing is waiting for you. Approvals, votes, questions and held loops will show here.'
                : 'What is waiting could not be read.'
            }
            step={20}
            keepsDeparted
          >
            {cardOf}
          </Rows>
        )}
      </Section>
    </div>
  );
}
