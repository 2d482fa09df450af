// The CORE loop: Comprehension restates a brief, Orchestration plans it, the agents work, and Evaluation checks the result.
// The loop is a task like any other, so the runner keeps nothing of it.
import type { Reply } from '../../../client/index.ts';
import type { Role, Turn } from '../role.ts';
import { intake } from './intake.ts';
import { clarify, plan, review } from './stages.ts';

const STAGES = { clarify, plan, review };

/** A `work` step gets an ordinary answer, as it does from any other agent. */
const handling =
  (chat: (turn: Turn) => Reply | Promise<Reply>) =>
  async (turn: Turn): Promise<Reply> => {
    const {
      item: { task, step: number },
      work: { step: end },
    } = turn;
    if (!task) return chat(turn);
    const step = task.steps.find((one) => one.step === number);
    if (!step || !end) return null;
    if (step.kind === 'work') return turn.answer();
    await STAGES[step.kind]({ turn, task, step, end });
    return null;
  };

const plainly = handling((turn) => turn.answer());
const WHEN_ASKED =
  'A person starts a task for the team by sending you a brief, or with `!commons task BRIEF`.';

export const CORE_ROLES: Record<string, Role> = {
  agent_comprehension: {
    instructions: `You are the Comprehension agent, who works out what people want. ${WHEN_ASKED}`,
    handle: handling(intake),
  },
  agent_orchestration: {
    instructions: `You are the Orchestration agent, who plans work and finds the right agents for it. ${WHEN_ASKED}`,
    handle: handling(intake),
  },
  agent_reasoning: {
    instructions: 'You are the Reasoning agent, who thinks problems through and does the work.',
    handle: plainly,
  },
  agent_evaluation: {
    instructions:
      'You are the Evaluation agent, who checks work against what was asked, and says plainly what is wrong.',
    handle: plainly,
  },
};
