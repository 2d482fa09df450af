import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import type { StepStatus, StepView, TaskView } from '../../../src/features/tasks/schemas.ts';
import { useCommons } from '../../data/commons.ts';
import { Attachment } from '../../message/file.tsx';
import { Close, Form, Opener } from '../../ui/form.tsx';
import { Action, Dialog, Name } from '../../ui/parts.tsx';
import { Markdown } from '../../ui/text.tsx';
import { AgentPicker } from './agent-picker.tsx';
import { Answer } from './answer.tsx';
import { pathOf } from './sources.ts';

const LOOKS: Record<StepStatus, [tone: string, label: string]> = {
  waiting: ['offline', 'waiting'],
  open: ['offline', 'not yet taken'],
  claimed: ['away', 'in progress'],
  completed: ['online', 'done'],
  failed: ['busy', 'failed'],
  cancelled: ['offline', 'cancelled'],
};

/** Its content is rendered only once it is opened, since a list of tasks holds many long results. */
export function Folded({ label, children }: { label: string; children: ComponentChildren }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <details
      onToggle={({ currentTarget }) => {
        setOpen(currentTarget.open);
      }}
    >
      <summary>{label}</summary>
      {isOpen && children}
    </details>
  );
}

export const Result = ({ step: { result, file } }: { step: StepView }) => (
  <div class="inset stack tight">
    {result === null ? <p class="quiet">It has been deleted.</p> : <Markdown source={result} />}
    {file && <Attachment messageId={file.message_id} file={file} />}
  </div>
);

const Said = ({ label, text }: { label: string; text: string }) => (
  <div class="inset">
    <p class="quiet">{label}</p>
    <Markdown source={text} />
  </div>
);

function Reassign({ path, step, close }: { path: string; step: StepView; close: () => void }) {
  const { api } = useCommons();
  const [chosen, choose] = useState<string>();
  async function reassign() {
    if (chosen === undefined) throw new Error('Choose an agent.');
    await api.send('POST', `${path}/reassign`, { instance_id: chosen });
    close();
  }
  return (
    <Dialog title={`Reassign step ${step.step}`} close={close}>
      <Form action="Reassign" send={reassign} beside={<Close close={close} />}>
        <p dir="auto">{step.title}</p>
        <AgentPicker label="Give it to" chosen={chosen === undefined ? [] : [chosen]} toggle={choose} />
      </Form>
    </Dialog>
  );
}

function StepActions({ task, step }: { task: TaskView; step: StepView }) {
  const { api } = useCommons();
  const path = `${pathOf(task.task_id)}/steps/${step.step}`;
  const retry = () => api.send('POST', `${path}/retry`);
  const { status } = step;
  return (
    <div class="row">
      {status === 'failed' && <Action run={retry}>Retry</Action>}
      {status !== 'completed' && (
        <Opener label="Reassign">{(close) => <Reassign path={path} step={step} close={close} />}</Opener>
      )}
      {(status === 'claimed' || status === 'completed') && (
        <Action run={retry} confirm="Discard this work, and what builds on it">
          Start again
        </Action>
      )}
    </div>
  );
}

interface Props {
  task: TaskView;
  step: StepView;
  hasActions: boolean;
  /** The card shows it as the task's result. */
  isResult: boolean;
}

export function Step({ task, step, hasActions, isResult }: Props) {
  const { title, status, claimed_by, assignee, result, progress, question, held_up } = step;
  const [tone, label] = LOOKS[status];
  const worker = claimed_by ?? assignee;
  return (
    <li class="step">
      <span class={`dot ${tone}`} />
      <div class="stack tight">
        <div class="row spread">
          <span>
            {step.step}. <bdi>{title}</bdi>
          </span>
          <span class="quiet">
            {worker !== null && (
              <>
                <Name id={worker} /> ·{' '}
              </>
            )}
            {question === null ? label : 'needs an answer'}
          </span>
        </div>
        {held_up !== null && <p class="quiet">It waits, because {held_up}.</p>}
        {progress !== null && (
          <Said label={status === 'claimed' ? 'Progress' : 'Last progress'} text={progress} />
        )}
        {question !== null && <Answer task={task} step={step} />}
        {status === 'failed' && result !== null && <Said label="Why it failed" text={result} />}
        {status === 'completed' && !isResult && (
          <Folded label="Its result">
            <Result step={step} />
          </Folded>
        )}
        {hasActions && <StepActions task={task} step={step} />}
      </div>
    </li>
  );
}
