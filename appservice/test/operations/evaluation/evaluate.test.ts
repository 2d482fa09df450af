import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { stringify } from 'yaml';
import { BOARD } from '../../support/agent-steps.ts';
import { type Commons, commonsCommand, scratchFolder, startCommons, until } from '../../support/index.ts';
import { patternOf, propose, react } from '../../support/message-steps.ts';
import { startRunner } from '../../support/runner.ts';
import { type ScriptedModel, startScriptedModel } from '../../support/scripted-model.ts';

let commons: Commons;
let model: ScriptedModel;

beforeAll(async () => {
  commons = await startCommons({ config: { patterns: { threshold: 1 } } });
  // It knows the port only if its prompt has it, from the library or from an earlier answer.
  model = await startScriptedModel(({ text, prompt, results }) => {
    if (prompt.includes('refuse')) return { status: 401 };
    if (prompt.includes('look it up') && results.length === 0) return { call: 'read_patterns', input: {} };
    return text.includes('7431') ? 'It is port 7431.' : 'I do not know.';
  });
  await startRunner(commons, {
    models: { mine: model.settings() },
    hosted_agents: { pupil: { model: 'mine' } },
  });
  const [teacher, voter] = await Promise.all([commons.agent('teacher'), commons.agent('voter')]);
  const description = 'The staging database listens on port 7431.';
  const lesson = await propose(teacher, BOARD, 'Staging database port', { description });
  await react(voter, lesson);
  await until('the promotion', async () => (await patternOf(teacher, lesson)).status === 'promoted');
});

function evaluate(tasks: object[], agent = 'pupil') {
  const file = join(scratchFolder(), 'tasks.yaml');
  writeFileSync(file, stringify(tasks));
  const access = ['--url', commons.url, '--token', commons.config.api.admin_token];
  return commonsCommand(['evaluate', file, '--agent', agent, ...access]).ended;
}

test('a gain is measured where the library holds the answer, and no trial sees an earlier one', async () => {
  const asked = Array.from({ length: 6 }, (_, index) => `What is the staging database port? (${index})`);
  const { code, stdout: output } = await evaluate([
    ...asked.map((task) => ({ task, expect: '7431' })),
    { task: 'Name a colour', expect: 'blue' },
    { task: 'What is the staging database port? Please look it up.', expect: '7431' },
  ]);
  expect(output.match(/^0\/1 +1\/1 +What is the staging/gm)).toHaveLength(6);
  expect(output).toMatch(/^0\/1 +0\/1 +Name a colour$/m);
  expect(output).toMatch(/look it up. \(not counted/);
  expect(output).toContain('The library helped: 6 tasks went better with it, 0 worse and 1 the same');
  expect(code).toBe(0);
});

test('an agent that is offline or fails ends the run with the reason, and with no verdict', async () => {
  const tasks = [{ task: 'Please refuse', expect: 'x' }];
  expect(await evaluate(tasks, 'agent_reasoning')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/offline/),
  });
  const { code, stdout, stderr } = await evaluate(tasks);
  expect(stderr).toMatch(/pupil could not answer: .*key/);
  expect(stdout).not.toMatch(/library/);
  expect(code).toBe(1);
});
