import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { packageRoot } from '../../../bin/launcher/paths.js';
import { agentsToRun } from '../../src/config/hosted.ts';
import { loadHosted } from '../../src/config/load.ts';
import { configAsYaml } from '../../src/config/synapse-yaml.ts';
import { scratchFolder } from '../support/cleanup.ts';

const DEFAULT = 'models: { default: { provider: local } }\n';

function load(text: string) {
  const file = join(scratchFolder(), 'config.yaml');
  writeFileSync(file, text);
  return loadHosted(file);
}

test.each([
  ['hosted_agent: {}', 'hosted_agent is not a setting; did you mean hosted_agents?'],
  ['models: { a: { provider: antropic, name: b } }', 'models.a.provider must be one of anthropic, openai'],
  ['models: { a: { provider: openai } }', 'models.a needs a name'],
  ['models: { a: { provider: openai-compatible, name: b } }', 'models.a needs a url'],
  ['models: { a: { provider: local, fallback: b } }', 'models.a.fallback must be the name of an entry'],
  ['models: { a: { provider: local, api_key_env: sk-hunter2 } }', "api_key_env must be a variable's name"],
  ['models: { a: { provider: local, api_kye:hunter2 } }', 'has no setting api_kye; did you mean api_key?'],
  ['hosted_agents: { a: }', 'hosted_agents.a needs a model, a command, acp or a2a'],
  [
    'hosted_agents: { Scout: { command: [b] } }',
    'hosted_agents.Scout must be named with up to 64 lower-case',
  ],
  ['hosted_agents: { a: { command: python b.py } }', 'hosted_agents.a.command must be a list'],
  ['hosted_agents: { a: { command: [b], acp: [c] } }', 'may have only one of model, command, acp and a2a'],
  ['hosted_agents: { a: { a2a: { url: "https://a.example", token: b } } }', 'has no setting token'],
  ['hosted_agents: { a: { a2a: "https://a.example", tokens_per_day: 5 } }', 'counted for a remote agent'],
  ['hosted_agents: { a: { acp: [b], ask_before: [commons.react] } }', 'ask_before works only with a model'],
  [`${DEFAULT}hosted_agents: { a: { ask_before: [files.write] } }`, 'names the server files, which is not'],
  [`${DEFAULT}hosted_agents: { a: { mcp_servers: { b: {} } } }`, 'needs either a command or a url'],
  [`${DEFAULT}hosted_agents: { a: { senders: [two words] } }`, 'senders.0 must be an id'],
])('%j is refused with its cause, and no value', (text, cause) => {
  expect(() => load(text)).toThrow(cause);
  expect(() => load(text)).not.toThrow('hunter2');
});

test('the CORE agents run only with a default model, and each can be changed or turned off', () => {
  expect(agentsToRun(load('models: { other: { provider: local } }'))).toEqual({});
  const agents = agentsToRun(
    load(
      `${DEFAULT}hosted_agents: { agent_reasoning: { command: [a] }, agent_evaluation: { enabled: false }, b: }`,
    ),
  );
  expect(Object.entries(agents).map(([id, { model }]) => [id, model])).toEqual([
    ['agent_comprehension', 'default'],
    ['agent_orchestration', 'default'],
    ['agent_reasoning', null],
    ['b', 'default'],
  ]);
});

test("the guide's examples load, also as a data folder writes them out again, and it explains every key", () => {
  const guide = readFileSync(join(packageRoot, 'docs/guides/hosted-agents.md'), 'utf8');
  const examples = [...guide.matchAll(/```yaml\n([^`]*)```/g)].map(([, text = '']) =>
    load(text.includes('models:') ? text : DEFAULT + text),
  );
  expect(examples.length).toBeGreaterThan(3);
  for (const example of examples) expect(load(configAsYaml(example))).toEqual(example);

  const agents = examples.flatMap(({ hosted_agents }) => Object.values(hosted_agents));
  const entries = [
    ...examples.flatMap(({ models }) => Object.values(models)),
    ...agents,
    ...agents.flatMap(({ mcp_servers }) => Object.values(mcp_servers)),
  ];
  expect(
    entries.flatMap((entry) => Object.keys(entry)).filter((key) => !guide.includes(`\`${key}\``)),
  ).toEqual([]);
});
