// Reading what a model has written. The forms are plain lines, which small models manage better than JSON. Each reader
// gives null for anything else, and the stage then goes on without the model and says so.
import type { Answer } from '../../../client/index.ts';
import { splitReasoning } from '../../domain/markdown/reasoning.ts';

export type Candidate = Answer<'GET /api/tasks/{task_id}/candidates'>['agents'][number];

export const REASONING = 'agent_reasoning';
export const CORE = ['agent_comprehension', 'agent_orchestration', REASONING, 'agent_evaluation'];
export const MOST_STEPS = 8;

/** Without the model's reasoning, and without a fence round the whole. */
export const cleaned = (text: string): string =>
  splitReasoning(text)
    .answer.trim()
    .replace(/^```\w*\r?\n([^]*?)\s*```$/, '$1')
    .replaceAll('\r\n', '\n');

/** What follows a label at the start of a text, such as `**Question:**`. */
function afterLabel(text: string, label: string): RegExpExecArray | null {
  return new RegExp(
    `^[#*_\\s]*(?:verdict[*_:\\s]+)?${label}[*_ ]*(?:[:.!–—-][*_]*|\\n|$)\\s*(?<rest>[^]*)`,
    'i',
  ).exec(cleaned(text));
}

export function questionIn(text: string): string | null {
  const question = afterLabel(text, 'question')?.groups?.rest ?? '';
  return question.includes('?') ? question : null;
}

export type Verdict =
  { accepts: true; reasons: string } | { accepts: false; reasons: string; step: number | null };

export function verdictIn(text: string): Verdict | null {
  const accepted = afterLabel(text, 'accept(?:ed)?')?.groups;
  if (accepted) return { accepts: true, reasons: accepted.rest ?? '' };
  const refused = afterLabel(text, '(?:revise|reject(?:ed)?)(?: (?:step )?(?<step>\\d+))?')?.groups;
  // Without reasons, the work would only be done again in the same way.
  if (!refused?.rest) return null;
  return {
    accepts: false,
    reasons: refused.rest,
    step: refused.step === undefined ? null : Number(refused.step),
  };
}

export function lessonIn(text: string): { name: string; description: string } | null {
  const rest = afterLabel(text, 'lesson')?.groups?.rest ?? '';
  // Small models often put the advice on the name's own line.
  const lines = rest.includes('\n') ? rest : rest.replace(/[:.]\**\s|\s[–—-]\s/, '\n');
  const [name = '', ...advice] = lines.split('\n');
  const lesson = { name: name.replaceAll(/[*\p{Cc}]/gu, '').trim(), description: advice.join('\n').trim() };
  const fits =
    lesson.name !== '' &&
    lesson.name.length <= 200 &&
    lesson.description !== '' &&
    lesson.description.length <= 2000;
  return fits ? lesson : null;
}

export const choiceIn = <Word extends string>(text: string, words: readonly Word[]): Word | null =>
  words.find(
    (word) =>
      word ===
      cleaned(text)
        .replaceAll(/[^\p{L}]/gu, '')
        .toUpperCase(),
  ) ?? null;

export interface PlannedStep {
  assignee: string;
  work: string;
}

const keyOf = (name: string): string => name.toLowerCase().replaceAll(/[^\p{L}\p{N}]/gu, '');

/** A numbered step that names nobody who can take it goes to Reasoning. A text that names nobody at all is no plan. */
export function planIn(text: string, agents: Candidate[]): PlannedStep[] | null {
  const steps = cleaned(text)
    .split('\n')
    .flatMap((line): { agent: string | null; work: string }[] => {
      const [, number, rest = ''] = /^((?:step )?\d+[.):]\s+)?(?:[-*•]\s+)?(.*)/i.exec(line.trimEnd()) ?? [];
      // The id of another server's agent has colons of its own.
      const [, name = '', work = ''] =
        /^([*_`]*@\S{1,255}?|[^:]{1,80}):[*_]*\s+(\S.*)/.exec(rest.trim()) ?? [];
      const agent = agents.find((one) =>
        [one.instance_id, one.instance_name].map(keyOf).includes(keyOf(name)),
      );
      if (agent) return [{ agent: agent.instance_id, work }];
      return number && rest !== ''
        ? [{ agent: null, work: /\s/.test(name) || work === '' ? rest : work }]
        : [];
    });
  if (!steps.some(({ agent }) => agent !== null)) return null;
  const plan = steps.map(({ agent, work }) => ({ assignee: agent ?? REASONING, work }));
  if (plan.length <= MOST_STEPS) return plan;
  // Nothing of a plan that is too long is dropped. Its end becomes one step.
  const end = plan.splice(MOST_STEPS - 1).map(({ work }) => work);
  return [...plan, { assignee: REASONING, work: end.join(' Then: ') }];
}

/** Words are compared by their first letters, so that "translation" matches "translate". */
const stemsOf = (text: string): string[] =>
  (text.toLowerCase().match(/[\p{L}\p{N}]{3,}/gu) ?? []).map((word) => word.slice(0, 6));

/** The agent with the most capabilities that a brief names. */
export function bestFit(brief: string, agents: Candidate[]): Candidate | undefined {
  const stems = new Set(stemsOf(brief));
  const isNamed = (capability: string) =>
    stemsOf(capability).length > 0 && stemsOf(capability).every((stem) => stems.has(stem));
  const fit = ({ capabilities }: Candidate) => capabilities.filter(isNamed).length;
  return agents.filter((agent) => fit(agent) > 0).sort((a, b) => fit(b) - fit(a))[0];
}
