import { expect, test } from '@jest/globals';
import { bestFit, choiceIn, lessonIn, planIn, questionIn, verdictIn } from '../../src/runner/core/reading.ts';

const agents = [
  { instance_id: 'agent_reasoning', instance_name: 'Reasoning Agent', capabilities: ['logical_reasoning'] },
  { instance_id: 'linguist', instance_name: 'The Linguist', capabilities: ['translation', 'code review'] },
];

test.each([
  ['ACCEPT', { accepts: true, reasons: '' }],
  ['<think>Revise?</think>\r\n**Verdict: Accepted.** Good.', { accepts: true, reasons: 'Good.' }],
  ['[THINK]Revise?[/THINK]Accept. Good.', { accepts: true, reasons: 'Good.' }],
  ['Revise: no, wait.\n</think>\nAccept. Good.', { accepts: true, reasons: 'Good.' }],
  ['Revise step 3: Too long.', { accepts: false, step: 3, reasons: 'Too long.' }],
  ['```\nREVISE\nAdd sources.\n```', { accepts: false, step: null, reasons: 'Add sources.' }],
  ['REVISE', null],
  ['Acceptance would be wrong here.', null],
  ['I cannot accept: it is wrong.', null],
])('the verdict in %j', (text, verdict) => {
  expect(verdictIn(text)).toEqual(verdict);
});

test.each([
  [
    '1. linguist: Translate it\r\n2) **Reasoning Agent:** Check: all of it',
    ['linguist Translate it', 'agent_reasoning Check: all of it'],
  ],
  [
    'Plan:\n- `The Linguist`: Translate\n2. ghost: Haunt\n3. Sum up',
    ['linguist Translate', 'agent_reasoning Haunt', 'agent_reasoning Sum up'],
  ],
  ['1. Think\n2. Do', undefined],
  ['{"steps": [', undefined],
])('the plan in %j', (text, steps) => {
  expect(planIn(text, agents)?.map(({ assignee, work }) => `${assignee} ${work}`)).toEqual(steps);
});

test('a plan that is too long loses none of its work', () => {
  const plan = planIn(
    Array.from({ length: 10 }, (_, at) => `${at + 1}. linguist: Page ${at + 1}`).join('\n'),
    agents,
  );
  expect(plan).toHaveLength(8);
  expect(plan?.at(-1)?.work).toBe('Page 8 Then: Page 9 Then: Page 10');
});

test('chatter is no question, choice or lesson', () => {
  expect(questionIn('Question: which year?')).toBe('which year?');
  expect(questionIn('The question is which year?')).toBeNull();
  expect(choiceIn(' **Task.**', ['TASK'])).toBe('TASK');
  expect(choiceIn('Task: write a poem', ['TASK'])).toBeNull();
  expect(lessonIn('Lesson: only a name')).toBeNull();
});

test.each([
  'LESSON: Quote paths\nUse quotes: always.',
  'Lesson: Quote paths - Use quotes: always.',
  '**LESSON: Quote paths.** Use quotes: always.',
])('the lesson in %j is read', (text) => {
  expect(lessonIn(text)).toEqual({ name: 'Quote paths', description: 'Use quotes: always.' });
});

test('without a plan, a brief goes to the agent whose capability it names', () => {
  expect(bestFit('Translate this letter', agents)?.instance_id).toBe('linguist');
  expect(bestFit('Review this letter', agents)).toBeUndefined();
});
