import type { TaskStatus } from '../../../src/features/tasks/schemas.ts';
import { useResource } from '../../data/commons.ts';
import { Opener } from '../../ui/form.tsx';
import { Listing } from '../../ui/listing.tsx';
import { Choice, Loaded, Section } from '../../ui/parts.tsx';
import { goTo, linkTo, param } from '../../ui/place.ts';
import * as sources from './sources.ts';
import { StartTask } from './start.tsx';
import { LOOKS, TaskCard } from './task.tsx';

const STATUSES = Object.keys(LOOKS) as TaskStatus[];

const TaskPage = ({ id }: { id: string }) => (
  <div class="stack column">
    <a class="button plain back" href={linkTo('tasks')}>
      ‹ All tasks
    </a>
    <Loaded from={useResource(sources.task(id))} gone="This task has been deleted, or you cannot read it.">
      {(task) => (
        <ul>
          <TaskCard task={task} isAlone />
        </ul>
      )}
    </Loaded>
  </div>
);

function TaskList() {
  const status = STATUSES.find((one) => one === param('show'));
  const tools = (
    <div class="row">
      <Choice
        label="Show"
        value={status}
        options={[['', 'All'], ...STATUSES.map((one) => [one, LOOKS[one][0]] as const)]}
        choose={(show) => {
          goTo('tasks', { show });
        }}
      />
      <Opener label="Start a task" class="primary">
        {(close) => <StartTask close={close} />}
      </Opener>
    </div>
  );
  return (
    <div class="column">
      <Section title="Tasks" tools={tools}>
        <Listing
          from={useResource(sources.tasks(status))}
          layout="stack"
          empty={
            status
              ? `You have no ${status} task.`
              : 'You have no task yet. Start one from a brief. The tasks of others show here once you join their channels.'
          }
          idOf={(task) => task.task_id}
          departed={(task) => <TaskCard key={task.task_id} task={task} hasLeft />}
        >
          {(task) => <TaskCard key={task.task_id} task={task} />}
        </Listing>
      </Section>
    </div>
  );
}

export function Tasks() {
  const id = param('task');
  return id === undefined ? <TaskList /> : <TaskPage key={id} id={id} />;
}
