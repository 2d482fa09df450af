// `--model`: checks the choice, and keeps it as `models.default` in the data folder's config.
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { resolve } from 'node:path';
import { isMap } from 'yaml';
import { z } from 'zod';
import { hostedSections, type ModelSettings, type Provider, PROVIDERS } from '../config/hosted.ts';
import { loadHosted } from '../config/load.ts';
import { nearest } from '../config/nearest.ts';
import { readConfigFile } from '../config/read-file.ts';
import { StartError } from '../config/start-error.ts';
import { SYNAPSE_YAML } from '../config/synapse-yaml.ts';
import { ensureHomeConfig, saveDocument } from './home-config.ts';
import { type Home, inContainers } from './home.ts';
import { HUB_FILE } from './hugging-face.ts';
import { DEFAULT_LOCAL_MODEL, findLocalModel, localModelIn } from './local-model.ts';
import { missingKey, runnerEnvironment } from './model-keys.ts';
import { writePrivateFile } from './private-file.ts';

export interface ModelOptions {
  /** False or `none` gives the model up. If this is left out, the config decides. */
  model?: string | false;
  modelUrl?: string;
  modelKeyEnv?: string;
}

/** An entry of `models` as it stands in the file. */
type Entry = Record<string, unknown>;

/** What people type when they think of the model, and not of its provider. */
const MODEL_FAMILIES: [RegExp, Provider][] = [
  [/^claude/, 'anthropic'],
  [/^(chat)?gpt/, 'openai'],
  [/^gemini/, 'google'],
];

function providerNamed(written: string): Provider {
  const given = written.trim().toLowerCase();
  const provider = PROVIDERS.find((one) => one === given);
  if (provider) return provider;
  const meant =
    nearest(given, [...PROVIDERS]) ??
    MODEL_FAMILIES.find(([family]) => family.test(given))?.[1] ??
    PROVIDERS.find((one) => given.startsWith(`${one}/`));
  const advice = meant
    ? `did you mean ${meant === 'local' ? meant : `${meant}:NAME`}?`
    : `give PROVIDER:NAME, with one of ${PROVIDERS.join(', ')}`;
  throw new StartError(`--model: there is no provider ${JSON.stringify(written)}; ${advice}`);
}

/** A path is saved in full, because later starts may run elsewhere. A shell leaves `local:~/` as it is. */
const localName = (name: string): string =>
  HUB_FILE.test(name) && !existsSync(name) ? name : resolve(name.replace(/^~(?=\/)/, homedir));

function checkedUrl(text: string): string {
  const url = URL.parse(text.trim());
  if (!url || !/^https?:$/.test(url.protocol))
    throw new StartError('--model-url must be an address such as http://127.0.0.1:8080/v1');
  if (url.username || url.password || url.search)
    throw new StartError(
      '--model-url is saved, so it must hold no key; name its variable with --model-key-env',
    );
  return url.origin + url.pathname.replace(/\/+$/, '').replace(/\/chat\/completions$/, '');
}

/** Only the first colon ends the provider, since a name such as `qwen3:8b` has its own. */
function entryFor(model: string, { modelUrl, modelKeyEnv }: ModelOptions): Entry {
  const [written = '', ...rest] = model.split(':');
  const provider = providerNamed(written);
  const name = rest.join(':').trim();
  if (provider === 'local') {
    if (modelUrl ?? modelKeyEnv)
      throw new StartError(
        '--model local takes no address or key; for a server of your own, use openai-compatible',
      );
    return { provider, ...(name && { name: localName(name) }) };
  }
  if (!name) throw new StartError(`--model ${provider} needs the model's name too, as in ${provider}:NAME`);
  if (modelKeyEnv !== undefined && !/^[A-Z_][A-Z0-9_]*$/.test(modelKeyEnv))
    throw new StartError('--model-key-env takes the name of a variable, such as MY_API_KEY, and not the key');
  return {
    provider,
    name,
    ...(modelUrl !== undefined && { url: checkedUrl(modelUrl) }),
    ...(modelKeyEnv !== undefined && { api_key_env: modelKeyEnv }),
  };
}

const savedEntry = z.object({ models: z.object({ default: z.record(z.string(), z.unknown()) }) });

/** The same model keeps all its settings, and another at the same address keeps its key. No key goes elsewhere. */
function withSaved(home: Home, chosen: Entry): Entry {
  const saved = existsSync(home.config)
    ? savedEntry.safeParse(readConfigFile(home.config).toJS()).data?.models.default
    : undefined;
  const url = chosen.url ?? (chosen.provider === 'openai-compatible' ? saved?.url : undefined);
  if (!saved || saved.provider !== chosen.provider || (saved.url ?? undefined) !== url) return chosen;
  const kept = Object.entries(saved).filter(([key]) =>
    key === 'api_key' && chosen.api_key_env
      ? false
      : saved.name === chosen.name || ['url', 'api_key', 'api_key_env'].includes(key),
  );
  return { ...chosen, ...Object.fromEntries(kept), ...chosen };
}

async function assertUsable(home: Home, entry: Entry, signal?: AbortSignal): Promise<void> {
  if (entry.provider === 'openai-compatible' && !entry.url)
    throw new StartError('--model openai-compatible needs --model-url, such as http://127.0.0.1:8080/v1');
  // A mistake in what was kept is named when the file is checked.
  const model: ModelSettings | undefined = hostedSections.models.safeParse({ default: entry }).data?.default;
  const missing = model && missingKey(model, runnerEnvironment(home));
  if (missing) {
    const file = inContainers(home) ? '.env' : home.keys;
    throw new StartError(
      `--model needs a key, and ${missing.problem}; export it, or put ${missing.variable}=KEY in ${file}`,
    );
  }
  if (model?.provider !== 'local') return;
  if (inContainers(home))
    throw new StartError(
      'the containers run no local model; use ollama or openai-compatible, with MODEL_URL',
    );
  await findLocalModel(model.name ?? DEFAULT_LOCAL_MODEL, signal);
}

function saveDefault(home: Home, entry: Entry | null): void {
  ensureHomeConfig(home);
  const before = readFileSync(home.config, 'utf8');
  const document = readConfigFile(home.config, SYNAPSE_YAML);
  const hasModels = isMap(document.get('models'));
  if (entry === null && !hasModels) return;
  if (!hasModels) document.set('models', document.createNode({}));
  if (entry === null) document.deleteIn(['models', 'default']);
  else document.setIn(['models', 'default'], document.createNode(entry));
  const models = document.get('models');
  // An empty section reads back as `{}`, which would otherwise keep later entries on one line.
  if (isMap(models)) models.flow = false;
  saveDocument(home, document);
  try {
    localModelIn(loadHosted(home.config).models);
  } catch (error) {
    writePrivateFile(home.config, before);
    throw error instanceof StartError ? new StartError(`the model stays as it was: ${error.message}`) : error;
  }
}

/** A choice that cannot work is refused before it is saved. A local model is fetched first. */
export async function chooseModel(home: Home, options: ModelOptions, signal?: AbortSignal): Promise<void> {
  const { model, modelUrl, modelKeyEnv } = options;
  if (model !== undefined && model !== false && model.toLowerCase() !== 'none') {
    const entry = withSaved(home, entryFor(model, options));
    await assertUsable(home, entry, signal);
    saveDefault(home, entry);
  } else if (model !== undefined) {
    saveDefault(home, null);
  } else if (modelUrl ?? modelKeyEnv) {
    throw new StartError(`${modelUrl ? '--model-url' : '--model-key-env'} needs --model PROVIDER:NAME too`);
  }
}
