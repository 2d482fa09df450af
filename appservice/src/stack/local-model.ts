// `--model local`: a GGUF file, served by llama.cpp on loopback.
import { open } from 'node:fs/promises';
import { isAbsolute, join } from 'node:path';
import { installFromCondaForge } from '../../../bin/launcher/install.js';
import { onPath, toolCache } from '../../../bin/launcher/paths.js';
import type { Hosted } from '../config/hosted.ts';
import { StartError } from '../config/start-error.ts';
import { type Address, httpUrl, isFree, portInUse } from './addresses.ts';
import { answersOk, Child } from './child.ts';
import type { Home } from './home.ts';
import { fetchFromHub, HUB_FILE } from './hugging-face.ts';
import { plainEnvironment } from './service.ts';

/**
 * It is trained to call tools, has an Apache licence, and comes as a GGUF from its publisher. It does not think
 * aloud before it answers, which would take minutes on a CPU.
 */
export const DEFAULT_LOCAL_MODEL = 'ibm-granite/granite-4.0-micro-GGUF/granite-4.0-micro-Q4_K_M.gguf';

const LLAMA_VERSION = '9222';
const CONTEXT_TOKENS = 16_384;
const FORMS = "give a GGUF file's full path, or OWNER/REPOSITORY/FILE.gguf on Hugging Face";

/** These are variables, not flags, so that the user's own override them and another version ignores any it lacks. */
const LLAMA_SETTINGS = {
  // Requests take turns, so that each has the whole context.
  LLAMA_ARG_N_PARALLEL: '1',
  LLAMA_ARG_CACHE_RAM: '1024',
  LLAMA_ARG_JINJA: '1',
  LLAMA_ARG_UI: '0',
  LLAMA_ARG_ENDPOINT_SLOTS: '0',
  // Only errors are logged, because a warning can quote a conversation.
  LLAMA_LOG_VERBOSITY: '1',
};

/** The llama-server on the PATH, which may be built for a GPU, or else conda-forge's build for CPUs. */
export async function findLlamaServer(signal?: AbortSignal): Promise<string> {
  const [found] = onPath('llama-server');
  if (found) return found;
  const folder = join(toolCache(), `llama.cpp-${LLAMA_VERSION}`);
  await installFromCondaForge(folder, {
    title: 'llama.cpp',
    spec: `llama.cpp=${LLAMA_VERSION}=cpu*`,
    byHand: 'brew install llama.cpp',
    signal,
  });
  return join(folder, 'bin/llama-server');
}

async function assertGguf(file: string): Promise<void> {
  const magic = Buffer.alloc(4);
  try {
    const handle = await open(file);
    await handle.read(magic).finally(() => handle.close());
  } catch (error) {
    const { code = 'unknown error' } = error as NodeJS.ErrnoException;
    throw new StartError(
      `cannot read the model ${file} (${code === 'ENOENT' ? 'there is no such file' : code}); ${FORMS}`,
    );
  }
  if (magic.toString() !== 'GGUF') throw new StartError(`${file} is not a GGUF file, which llama.cpp needs`);
}

/** Fetches whatever is missing. The model comes first, because its name is the likelier mistake. */
export async function findLocalModel(name: string, signal?: AbortSignal) {
  if (!isAbsolute(name) && !(HUB_FILE.test(name) && /\.gguf$/i.test(name))) {
    throw new StartError(`${name} is not a local model; ${FORMS}`);
  }
  const file = isAbsolute(name) ? name : await fetchFromHub(name, signal);
  await assertGguf(file);
  return { file, server: await findLlamaServer(signal) };
}

export interface LocalEndpoint extends Address {
  key: string;
}

export interface LocalModel {
  name: string;
  contextTokens: number;
}

/** The one local model that the config names, if it names any. */
export function localModelIn(models: Hosted['models']): LocalModel | undefined {
  const entries = Object.values(models).filter(({ provider }) => provider === 'local');
  const [name, other] = new Set(entries.map((one) => one.name ?? DEFAULT_LOCAL_MODEL));
  if (name === undefined) return undefined;
  if (other !== undefined)
    throw new StartError(
      `only one local model can run, and the config names ${name} and ${other}; remove one`,
    );
  return { name, contextTokens: Math.max(...entries.map((one) => one.context_tokens ?? CONTEXT_TOKENS)) };
}

export async function startLocalModel(
  home: Home,
  { name, contextTokens }: LocalModel,
  at: LocalEndpoint,
  signal: AbortSignal,
): Promise<Child> {
  const { file, server } = await findLocalModel(name, signal);
  // Otherwise another program's answer could pass for the model's.
  if (!(await isFree(at.port))) throw portInUse(at.port, 'the local model');
  return new Child(home, {
    part: 'model',
    title: 'the local model',
    command: server,
    args: ['--model', file, '--host', at.host, '--port', String(at.port), '-c', String(contextTokens)],
    // The key is not a flag, because other users can read those.
    env: { ...LLAMA_SETTINGS, ...plainEnvironment(), LLAMA_API_KEY: at.key },
    stopSignal: 'SIGTERM',
  }).ready(answersOk(`${httpUrl(at)}/health`), signal);
}
