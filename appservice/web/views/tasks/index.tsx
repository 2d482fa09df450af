import type { StepStatus, TaskStatus, TaskView } from '../../../src/features/tasks/schemas.ts';
import { useCommons, useResource } from '../../data/commons.ts';
import { counted } from '../../ui/format.ts';
import { Listing } from '../../ui/listing.tsx';
import { Choice, Name, Section, When } from '../../ui/parts.tsx';
import { goTo, linkTo, param } from '../../ui/place.ts';
import { Markdown } from '../../ui/text.tsx';
import * as sources from './sources.ts';

const STEPS: Record<StepStatus, [tone: string, label: string]> = {
  waiting: ['offline', 'waiting'],
  open: ['offline', 'open'],
  claimed: ['away', 'in progress'],
  completed: ['online', 'done'],
  failed: ['busy', 'failed'],
  cancelled: ['offline', 'cancelled'],
};

function Step({ of }: { of: TaskView['steps'][number] }) {
  const { title, status, claimed_by, assignee, result, question, held_up } = of;
  const [tone, label] = STEPS[status];
  const worker = claimed_by ?? assignee;
  return (
    <li>
      <div class="row spread">
        <span>
          <span class={`dot ${tone}`} /> <bdi>{title}</bdi>
        </span>
        <span class="quiet">
          {worker !== null && (
            <>
              <Name id={worker} /> ·{' '}
            </>
          )}
          {label}
        </span>
      </div>
      {held_up !== null && <p class="quiet">It waits, because {held_up}.</p>}
      {question !== null && (
        <details open>
          <summary>It waits for an answer in the task's room</summary>
          <Markdown source={question} />
        </details>
      )}
      {result !== null && (
        <details open={status === 'failed'}>
          <summary>{status === 'failed' ? 'Reason' : 'Result'}</summary>
          <Markdown source={result} />
        </details>
      )}
    </li>
  );
}

function Task({ task }: { task: TaskView }) {
  const { channels } = useCommons();
  const done = task.steps.filter(({ status }) => status === 'completed').length;
  return (
    <li class="card stack tight">
      <div>
        <h3 dir="auto">{task.title}</h3>
        <p class="quiet">
          Started by <Name id={task.created_by} /> <When time={task.created_at} />
          {channels.data.value?.has(task.channel_id) && (
            <>
              {' · '}
              <a href={linkTo('replay', { channel: task.channel_id })}>Replay its channel</a>
            </>
          )}
        </p>
      </div>
      {task.description !== task.title && <Markdown source={task.description} />}
      <div class="tally">
        <progress value={done} max={task.steps.length} aria-label="Steps done" />
        <span class="quiet">
          {done} of {counted(task.steps.length, 'step')}
        </span>
      </div>
      <ol class="divided steps">
        {task.steps.map((step) => (
          <Step key={step.step} of={step} />
        ))}
      </ol>
    </li>
  );
}

const LABELS: Record<TaskStatus, string> = {
  running: 'Running',
  completed: 'Completed',
  failed: 'Failed',
  cancelled: 'Cancelled',
};

export function Tasks() {
  const options = Object.entries(LABELS) as [TaskStatus, string][];
  const status = options.find(([one]) => one === param('show'))?.[0] ?? 'running';
  const tasks = useResource(sources.tasks(status));

  return (
    <Section
      title="Tasks"
      tools={
        <Choice
          label="Show"
          value={status}
          options={options}
          choose={(show) => {
            goTo('tasks', { show });
          }}
        />
      }
    >
      <Listing
        from={tasks}
        idOf={({ task_id }) => task_id}
        layout="grid wide"
        empty={`You have no ${status} task. A task shows here if you started it, or once you accept the invitation to its room.`}
      >
        {(task) => <Task key={task.task_id} task={task} />}
      </Listing>
    </Section>
  );
}
