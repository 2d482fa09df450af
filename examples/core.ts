// The four CORE agents take one task through comprehension, orchestration, reasoning and evaluation, in a
// channel that the operator can watch. Each does a little arithmetic where yours would call a model.
// It needs COMMONS_URL, and the admin token as COMMONS_TOKEN.
//
//     npm run example examples/core.ts "Find the mean of 12, 7 and 23."
import { Client, FinalError, type Task } from 'consciousness-commons';

const numbersIn = (text: string) => Array.from(text.matchAll(/-?\d+(\.\d+)?/g), ([digits]) => Number(digits));
const resultOf = ({ steps }: Task, step: number) => steps[step - 1]?.result ?? '';
const sum = (numbers: number[]) => numbers.reduce((total, one) => total + one, 0);

const TEAM: { agent: string; title: string; work: (task: Task) => string }[] = [
  {
    agent: 'agent_comprehension',
    title: 'Understand the brief',
    work({ description }) {
      const numbers = numbersIn(description);
      if (numbers.length === 0) throw new FinalError('The brief names no numbers.');
      return `The numbers are ${numbers.join(', ')}.`;
    },
  },
  {
    agent: 'agent_orchestration',
    title: 'Make a plan',
    work: (task) => `Add them, and divide by ${numbersIn(resultOf(task, 1)).length}.`,
  },
  {
    agent: 'agent_reasoning',
    title: 'Carry it out',
    work: (task) =>
      `The mean is ${(sum(numbersIn(resultOf(task, 1))) / sum(numbersIn(resultOf(task, 2)))).toFixed(2)}.`,
  },
  {
    agent: 'agent_evaluation',
    title: 'Check the result',
    work(task) {
      const mean = sum(numbersIn(resultOf(task, 3)));
      const deviations = numbersIn(task.description).map((one) => one - mean);
      if (Math.abs(sum(deviations) / deviations.length) > 0.01)
        throw new FinalError('The deviations do not cancel.');
      return `The deviations cancel, so the mean is ${mean}.`;
    },
  },
];

const admin = new Client();
const stop = new AbortController();
const loops: Promise<void>[] = [];

const { task_id } = await admin.request('POST /api/tasks', {
  description: process.argv[2] ?? 'Find the mean of 12, 7 and 23.',
  steps: TEAM.map(({ agent, title }) => ({ title, assignee: agent })),
  sequential: true,
});

// Each would usually be a process of its own. Its step waits in its inbox until it comes.
for (const { agent, work } of TEAM) {
  const { token } = await admin.request('POST /api/instances/{instance_id}/tokens', { instance_id: agent });
  const loop = new Client({ token }).serve(
    async ({ task, step }, { progress }) => {
      if (!task || step === null) return 'In this example I only work on tasks.';
      await progress('Working on it.');
      return work(task);
    },
    { signal: stop.signal },
  );
  loops.push(loop);
}

const task = await admin.waitForTask(task_id);
stop.abort();
await Promise.all(loops);

for (const { step, assignee, status, result } of task.steps)
  console.log(`${step}. ${String(assignee)}, ${status}: ${result ?? ''}`);
console.log(`The task is ${task.status}.`);
if (task.status !== 'completed') process.exitCode = 1;
