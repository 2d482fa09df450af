import type { NoteView, TaskStatus, TaskView } from '../../../src/features/tasks/schemas.ts';
import { useCommons, useResource } from '../../data/commons.ts';
import { Card } from '../../ui/card.tsx';
import { Opener, ReasonDialog } from '../../ui/form.tsx';
import { counted } from '../../ui/format.ts';
import { Action, Name, When } from '../../ui/parts.tsx';
import { linkTo } from '../../ui/place.ts';
import { Markdown } from '../../ui/text.tsx';
import { moderates } from '../agents/team.ts';
import * as sources from './sources.ts';
import { Folded, Result, Step } from './step.tsx';

export const LOOKS: Record<TaskStatus, [label: string, tone: string]> = {
  running: ['Running', 'accent'],
  completed: ['Completed', 'good'],
  failed: ['Failed', 'bad'],
  cancelled: ['Cancelled', ''],
};

const NOTES: Record<NoteView['kind'], string> = {
  remark: 'said',
  question: 'asked',
  draft: 'gave an earlier result',
  feedback: 'sent work back',
  failure: 'reported a failure',
};

const isUnfinished = ({ status }: TaskView): boolean => status === 'running' || status === 'failed';

/** A person is invited to their task's channel, and must join it to read it or to answer a question. */
export function ChannelLink({ task }: { task: TaskView }) {
  const { channels, session } = useCommons();
  const { channel_id: channel, room_id } = task;
  const { join } = session.matrix;
  if (channels.data.value?.has(channel))
    return (
      <a class="button plain" href={linkTo(isUnfinished(task) ? 'talk' : 'replay', { channel })}>
        {isUnfinished(task) ? 'Open its channel' : 'Replay its channel'}
      </a>
    );
  if (!isUnfinished(task) || room_id === null) return null;
  return join ? (
    <Action class="plain" run={() => join(room_id)}>
      Join its channel
    </Action>
  ) : (
    <p class="quiet">Your Matrix client has an invitation to its channel.</p>
  );
}

function Cancel({ task }: { task: TaskView }) {
  const { api } = useCommons();
  return (
    <Opener label="Cancel the task" class="plain">
      {(close) => (
        <ReasonDialog
          title="Cancel the task"
          action="Cancel the task"
          about={task.task_id}
          send={(reason) => api.send('POST', `${sources.pathOf(task.task_id)}/cancel`, { reason })}
          close={close}
        >
          <p>
            Work on <bdi>“{task.title}”</bdi> stops for good. The results so far are kept.
          </p>
        </ReasonDialog>
      )}
    </Opener>
  );
}

const Notes = ({ notes }: { notes: NoteView[] }) => (
  <ul class="stack tight">
    {notes.map(({ message_id, kind, step, sender_id, content, created_at }) => (
      <li key={message_id} class="inset">
        <p class="quiet">
          <Name id={sender_id} /> {NOTES[kind]}
          {step !== null && ` on step ${step}`}, <When time={created_at} />
        </p>
        <Markdown source={content} />
      </li>
    ))}
  </ul>
);

interface Props {
  task: TaskView;
  /** It has left its list, so it reads itself. */
  hasLeft?: boolean;
  /** It has the view to itself, and shows all of its brief and its buttons. */
  isAlone?: boolean;
}

export function TaskCard({ task: listed, hasLeft = false, isAlone = false }: Props) {
  const { channels, me } = useCommons();
  const own = useResource(hasLeft ? sources.task(listed.task_id) : null);
  const task = own?.data.value ?? listed;
  const { task_id, title, description, status, steps, cancellation, ended_at } = task;
  // An open question is shown at its step.
  const notes = task.notes.filter(({ content }) => !steps.some(({ question }) => question === content));
  if (own?.gone.value)
    return (
      <Card>
        <p class="quiet">This task has been deleted, or you can no longer read it.</p>
      </Card>
    );

  const done = steps.filter((step) => step.status === 'completed').length;
  const final = status === 'completed' && (steps.findLast(({ kind }) => kind !== 'review') ?? steps.at(-1));
  const isInCharge =
    isUnfinished(task) &&
    ([task.created_by, task.requested_by].includes(me) ||
      moderates(channels.data.value?.get(task.channel_id)));
  const brief = description !== '' && description !== title && <Markdown source={description} />;
  return (
    <Card class="card stack tight task">
      <div>
        <div class="row spread nowrap">
          {isAlone ? (
            <h2 dir="auto">{title}</h2>
          ) : (
            <h3>
              <a class="title" href={linkTo('tasks', { task: task_id })}>
                <bdi>{title}</bdi>
              </a>
            </h3>
          )}
          <span class={`chip ${LOOKS[status][1]}`} role="status">
            {LOOKS[status][0]}
          </span>
        </div>
        <p class="quiet">
          Started by <Name id={task.created_by} /> <When time={task.created_at} />
          {ended_at !== null && (
            <>
              {' · '}
              {status} <When time={ended_at} />
            </>
          )}
        </p>
      </div>
      {brief && (isAlone ? brief : <Folded label="Brief">{brief}</Folded>)}
      <div class="tally">
        <progress value={done} max={steps.length} aria-label="Steps done" />
        <span class="quiet">
          {done} of {counted(steps.length, 'step')}
        </span>
      </div>
      <ol class="divided">
        {steps.map((step) => (
          <Step
            key={step.step}
            task={task}
            step={step}
            hasActions={isInCharge && (isAlone || step.status === 'failed' || step.held_up !== null)}
            isResult={step === final}
          />
        ))}
      </ol>
      {final && (
        <>
          <p class="label">Result</p>
          <Result step={final} />
        </>
      )}
      {cancellation !== null && <Markdown source={cancellation} />}
      {notes.length > 0 && (
        <Folded label={`Remarks and earlier tries (${notes.length})`}>
          <Notes notes={notes} />
        </Folded>
      )}
      <div class="row links">
        <ChannelLink task={task} />
        {isInCharge && <Cancel task={task} />}
      </div>
    </Card>
  );
}
