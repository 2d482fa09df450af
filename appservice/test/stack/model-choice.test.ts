import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { beforeEach, expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { packageRoot } from '../../../bin/launcher/paths.js';
import { KEY_VARIABLES } from '../../src/config/hosted.ts';
import { loadHosted } from '../../src/config/load.ts';
import { ensureHomeConfig } from '../../src/stack/home-config.ts';
import { type Home, makeHome } from '../../src/stack/home.ts';
import { chooseModel, type ModelOptions } from '../../src/stack/model-choice.ts';
import { Command } from '../support/command.ts';
import { scratchFolder } from '../support/index.ts';

const URL = 'http://127.0.0.1:9/v1';
let home: Home;

beforeEach(() => {
  home = makeHome(scratchFolder());
  for (const name of [...Object.values(KEY_VARIABLES).flat(), 'ANTROPIC_API_KEY']) process.env[name] = '';
  process.env.OPENAI_API_KEY = 'key-from-the-environment';
});

const text = () => readFileSync(home.config, 'utf8');

async function saved(options: ModelOptions): Promise<unknown> {
  await chooseModel(home, options);
  return (parse(text()) as { models?: { default?: unknown } | null }).models?.default;
}

test.each<[ModelOptions, object]>([
  [{ model: 'ollama:hf.co/team/model:Q4_K_M' }, { provider: 'ollama', name: 'hf.co/team/model:Q4_K_M' }],
  [{ model: 'OpenAI: 4.10' }, { provider: 'openai', name: '4.10' }],
  [
    { model: 'openai-compatible:no', modelUrl: `${URL}/chat/completions`, modelKeyEnv: 'OPENAI_API_KEY' },
    { provider: 'openai-compatible', name: 'no', url: URL, api_key_env: 'OPENAI_API_KEY' },
  ],
])('%j is saved without a key', async (options, entry) => {
  expect(await saved(options)).toEqual(entry);
  expect(text()).not.toContain('key-from-the-environment');
});

test.each<[ModelOptions, RegExp]>([
  [{ model: 'antropic:x' }, /no provider "antropic"; did you mean anthropic:NAME\?/],
  [{ model: 'gemini:x' }, /did you mean google:NAME/],
  [{ model: 'openai/x' }, /did you mean openai:NAME/],
  [{ model: 'locl' }, /did you mean local\?/],
  [{ model: 'qwen3:8b' }, /give PROVIDER:NAME, with one of anthropic, /],
  [{ model: '' }, /give PROVIDER:NAME/],
  [{ model: 'openai' }, /needs the model's name too/],
  [{ model: 'anthropic:x' }, /ANTHROPIC_API_KEY is not set; export it, or put .* in .*keys\.env$/],
  [{ model: 'openai:x', modelKeyEnv: 'NO_SUCH_KEY' }, /NO_SUCH_KEY is not set/],
  [{ model: 'openai:x', modelKeyEnv: 'sk-secret' }, /and not the key$/],
  [{ model: 'openai-compatible:x' }, /needs --model-url/],
  [{ model: 'ollama:x', modelUrl: 'localhost:11434' }, /must be an address such as/],
  [{ model: 'ollama:x', modelUrl: `${URL}?key=secret` }, /must hold no key/],
  [{ modelUrl: URL }, /--model-url needs --model/],
  [{ model: 'local:/no/such.gguf' }, /there is no such file/],
  [{ model: 'local:owner/repository' }, /OWNER\/REPOSITORY\/FILE\.gguf/],
  [{ model: 'local', modelUrl: URL }, /use openai-compatible/],
])('%j is refused with the remedy, and nothing is saved', async (options, why) => {
  await expect(chooseModel(home, options)).rejects.toThrow(why);
  expect(existsSync(home.config)).toBe(false);
});

test('a misspelt variable is named, and keys.env is read as people save it', async () => {
  process.env.ANTROPIC_API_KEY = 'secret';
  await expect(saved({ model: 'anthropic:x' })).rejects.toThrow('(though ANTROPIC_API_KEY is)');
  writeFileSync(home.keys, '\ufeffexport ANTHROPIC_API_KEY="secret"\r\n\r\n# A comment\r\n');
  expect(await saved({ model: 'anthropic:x' })).toEqual({ provider: 'anthropic', name: 'x' });
});

test('a local file must be a GGUF, and is saved with its full path', async () => {
  const file = join(home.root, 'my model.gguf');
  const model = `local:${relative('.', file)}`;
  writeFileSync(file, '<html>');
  await expect(saved({ model })).rejects.toThrow('is not a GGUF file');
  writeFileSync(file, 'GGUF');
  expect(await saved({ model })).toEqual({ provider: 'local', name: file });
});

test('choosing and giving up keep every comment and the other models', async () => {
  ensureHomeConfig(home);
  const comments = () => text().match(/#.*/g);
  const before = comments();
  await chooseModel(home, { model: 'ollama:x' });
  expect(text()).toMatch(/^models:\n {2}default:\n {4}provider: ollama\n {4}name: x\n\n#/m);
  expect(await saved({ model: false })).toBeUndefined();
  expect(comments()).toEqual(before);

  writeFileSync(
    home.config,
    text().replace(/^models:.*(\n +\{\})?/m, 'models:\n  small: { provider: ollama, name: y }'),
  );
  await chooseModel(home, { model: 'ollama:x' });
  await chooseModel(home, { model: 'none' });
  expect(parse(text())).toHaveProperty('models', { small: { provider: 'ollama', name: 'y' } });
});

test("a model's settings stay with it, and its key never goes to another address", async () => {
  const access = { provider: 'openai-compatible', url: URL, api_key: 'typed-into-the-file' };
  const first = { ...access, name: 'a', price: { input: 1, output: 2 } };
  writeFileSync(home.config, JSON.stringify({ models: { default: first } }));
  expect(await saved({ model: 'openai-compatible:a' })).toEqual(first);
  expect(await saved({ model: 'openai-compatible:b', modelUrl: URL })).toEqual({ ...access, name: 'b' });
  expect(await saved({ model: 'openai-compatible:b', modelUrl: `${URL}2` })).not.toHaveProperty('api_key');
});

test('a model that a hosted agent depends on is not given up', async () => {
  const config = 'models: { default: { provider: ollama, name: x } }\nhosted_agents: { helper: {} }\n';
  writeFileSync(home.config, config);
  await expect(saved({ model: false })).rejects.toThrow(
    /stays as it was: .*hosted_agents\.helper needs a model/,
  );
  expect(text()).toBe(config);
});

test.each([
  ['judge: { name: evaluation  agent, command: [cat] }', /judge has the name of the agent agent_evaluation;/],
  [
    'a: { name: Tech Writer, command: [cat] }, tech-writer: { command: [cat] }',
    /tech-writer has the name of the agent a;/,
  ],
])('the hosted agents { %s } are refused, since they share a name', (agents, why) => {
  writeFileSync(home.config, `hosted_agents: { ${agents} }`);
  expect(() => loadHosted(home.config)).toThrow(why);
});

test('a flag that npm has taken for itself is not lost in silence', async () => {
  const command = new Command(['npm', 'start', '--model=local', '--', '--home', home.root], {
    cwd: packageRoot,
  });
  expect(await command.ended).toMatchObject({ code: 1, stderr: expect.stringContaining('put -- before it') });
});
