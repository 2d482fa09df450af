// The stages of the loop. Each reads all that it needs from the task, and ends with one write, so it can be cut off anywhere.
import { accountOf, adviceFor, type StepWork, takePatternsUsed, type Task } from '../../../client/index.ts';
import type { Turn } from '../role.ts';
import { draftLesson, proposeLesson } from './lesson.ts';
import {
  bestFit,
  type Candidate,
  cleaned,
  CORE,
  MOST_STEPS,
  planIn,
  type PlannedStep,
  questionIn,
  REASONING,
  type Verdict,
  verdictIn,
} from './reading.ts';

type Step = Task['steps'][number];

export interface Stage {
  turn: Turn;
  task: Task;
  step: Step;
  end: StepWork;
}

const MOST_QUESTIONS = 2;
const TITLE_LENGTH = 200;
const WHOLE_BRIEF = 'Do the work';
/** These have stages of their own, and Evaluation must not judge its own work. */
const NO_WORKERS = CORE.filter((id) => id !== REASONING);

/** Another server has CORE agents too, under Matrix ids. */
const isWorker = ({ instance_id, capabilities }: Candidate): boolean =>
  capabilities.length > 0 && !NO_WORKERS.some((id) => instance_id === id || instance_id.includes(`_${id}:`));

/** Asks the model about the task. If a person speaks meanwhile, it is asked again, a few times at most. */
async function heeding<Outcome>(
  { turn, task: first }: Stage,
  think: (task: Task) => Promise<Outcome>,
): Promise<[Outcome, Task]> {
  const { task_id } = first;
  for (let [task, round] = [first, 1]; ; round++) {
    const outcome = await think(task);
    const { notes } = await turn.client.request(
      'GET /api/tasks/{task_id}',
      { task_id },
      { signal: turn.work.signal },
    );
    const later = notes.filter(
      (note) => note.kind === 'remark' && !task.notes.some((known) => known.message_id === note.message_id),
    );
    task = { ...task, notes: [...task.notes, ...later] };
    if (later.length === 0 || round === 3) return [outcome, task];
  }
}

/** Gives the model the task, and the team's advice for this step. The step's result names what the model says it used. */
async function askAbout({ turn }: Stage, task: Task, instructions: string): Promise<string> {
  const prompt = [adviceFor(turn.item), accountOf(task)].filter(Boolean).join('\n\n');
  return takePatternsUsed(turn.item, turn.work, await turn.ask({ instructions, prompt }));
}

const RESTATE =
  'Restate the brief in a few sentences for those who will do the work: what is wanted, in what form, and within what limits. ' +
  'Take in what the asker has said since. Do not do the work yourself.';
const OR_ASK =
  'Assume what is reasonable. Only if the work cannot begin without some fact, ask for it instead: ' +
  'begin your reply with the word QUESTION and a colon.';

export async function clarify(stage: Stage): Promise<void> {
  const { task, end } = stage;
  const questions = task.notes.filter(({ kind }) => kind === 'question');
  const wasSkipped =
    task.notes.findLast(({ kind }) => kind === 'question' || kind === 'remark')?.kind === 'question';
  const mayAsk = questions.length < MOST_QUESTIONS && !wasSkipped;
  const instructions = mayAsk ? `${RESTATE} ${OR_ASK}` : RESTATE;
  const [text] = await heeding(stage, (now) => askAbout(stage, now, instructions));
  const question = questionIn(text);
  if (question === null)
    return end.complete(cleaned(text) || 'The model gave no restatement, so the brief stands as it is.');
  if (mayAsk) return end.ask(question);
  return end.complete(`The work goes on from the brief as it stands. This is still unclear: ${question}`);
}

const planning = (agents: Candidate[]): string =>
  [
    `Plan the work in as few steps as will do, ${MOST_STEPS} at most. Often one is enough. The steps run in order, and each sees the results before it.`,
    'The last step must produce the whole result, since that is all the asker gets. Add no step to check it.',
    `Give each step to the agent whose capabilities fit it best, or to ${REASONING} if none fits better. These can take work now:`,
    ...agents.map(
      (one) => `- ${one.instance_id} can do ${JSON.stringify(one.capabilities.join(', ').slice(0, 300))}`,
    ),
    "Reply with one numbered line for each step, and nothing else. A line has the agent's id, a colon, and what the agent is to do.",
  ].join('\n');

function planWithoutModel(task: Task, agents: Candidate[]): [PlannedStep[], string] {
  const fit = bestFit(task.description, agents);
  const who = fit ? `${fit.instance_name}, whose capabilities the brief names` : 'the Reasoning agent';
  const account = `The model gave no plan that I could read, so the whole brief goes to ${who}.`;
  return [[{ assignee: fit?.instance_id ?? REASONING, work: WHOLE_BRIEF }], account];
}

/** A title is short and is stored unencrypted, so it cannot hold every instruction. */
function titleOf({ from_direct_chat }: Task, work: string, index: number): string {
  if (from_direct_chat) return work === WHOLE_BRIEF ? work : `Do part ${index + 1} of the plan`;
  const line = work.replaceAll(/[\s\p{Cc}]+/gu, ' ');
  return line.length > TITLE_LENGTH ? `${line.slice(0, TITLE_LENGTH).toWellFormed()}…` : line;
}

/** It gives in full what the titles leave out. The steps read it, since they wait for this one. */
function accountOfPlan(task: Task, steps: PlannedStep[]): string {
  const parts = steps.flatMap(({ work }, index) =>
    titleOf(task, work, index) === work ? [] : [`Part ${index + 1}: ${work}`],
  );
  return [
    `I have planned the work in ${steps.length === 1 ? 'one part' : `${steps.length} parts`}, and then a check.`,
    ...parts,
  ].join('\n\n');
}

/** It gets no tools, since the agents that it brings in will read its plan, and may not read those sources. */
export async function plan(stage: Stage): Promise<void> {
  const {
    turn,
    task: { task_id, steps: before },
    step,
    end,
  } = stage;
  const found = await turn.client.request(
    'GET /api/tasks/{task_id}/candidates',
    { task_id },
    { signal: turn.work.signal },
  );
  const agents = found.agents.filter(isWorker);
  const [text, task] = await heeding(stage, (now) => askAbout(stage, now, planning(agents)));
  const first = step.step + 1;
  const read = planIn(text, agents);
  const [steps, account] = read ? [read, accountOfPlan(task, read)] : planWithoutModel(task, agents);
  const reviewer = before.findLast(({ kind }) => kind === 'review')?.assignee ?? 'agent_evaluation';
  await end.complete(account, [
    ...steps.map(({ assignee, work }, index) => ({
      title: titleOf(task, work, index),
      assignee,
      after: [first + index - 1],
    })),
    { title: 'Check the result', kind: 'review', assignee: reviewer, after: [first + steps.length - 1] },
  ]);
}

const judging = ({ step }: Step): string =>
  `Judge whether the result of step ${step} gives the asker what the brief and their later remarks ask for. ` +
  'If it does, begin your reply with the word ACCEPT and a colon, and say why in a sentence. ' +
  'If it does not, begin with the word REVISE and a colon, and say exactly what must change. ' +
  'If the fault lies in an earlier step, put the number of that step before the colon.';

/** With no verdict from the model, a remark that came too late for the work is reason enough to do it again. */
function verdictFromRemarks({ notes }: Task, work: Step): Verdict | null {
  const isLate = ({ kind, created_at, content }: Task['notes'][number]) =>
    kind === 'remark' && created_at > (work.started_at ?? created_at) && !content.trimEnd().endsWith('?');
  if (!notes.some(isLate)) return null;
  return {
    accepts: false,
    step: null,
    reasons: 'A remark came after this work had begun. Do it again, and heed that remark.',
  };
}

function accountOfVerdict(verdict: Verdict | null): string {
  if (verdict === null)
    return 'The result is unchecked, because the model gave no verdict that I could read.';
  if (verdict.accepts) return `Accepted. ${verdict.reasons}`.trim();
  return `Not accepted. I have sent the work back twice, so here it is as it stands. What is still wrong: ${verdict.reasons}`;
}

export async function review(stage: Stage): Promise<void> {
  const { turn, step, end } = stage;
  const done = stage.task.steps.filter(
    ({ kind, status, result }) => kind === 'work' && status === 'completed' && result !== null,
  );
  const last = done.at(-1);
  if (!last) return end.complete('There is no result to check.');

  const [{ verdict, lesson }, task] = await heeding(stage, async (now) => {
    const text = await askAbout(stage, now, judging(last));
    const verdict = verdictIn(text) ?? verdictFromRemarks(now, last);
    const isFinal = verdict !== null && (verdict.accepts || step.returns_left === 0);
    return { verdict, lesson: isFinal ? await draftLesson(turn, now) : null };
  });
  if (verdict?.accepts === false && step.returns_left > 0)
    return end.sendBack((done.find((one) => one.step === verdict.step) ?? last).step, verdict.reasons);
  if (lesson) await proposeLesson(turn, task, lesson);
  await end.complete(accountOfVerdict(verdict));
}
