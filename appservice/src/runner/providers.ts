// From a model's settings to the AI SDK's object for it. A provider's package is loaded when it is first used.
import type { LanguageModel, TranscriptionModel } from 'ai';
import type { ModelSettings } from '../config/hosted.ts';
import { ModelFailure, titleOf } from './failures.ts';
import { keyOf, keyVariablesOf } from './secrets.ts';

type Env = NodeJS.ProcessEnv;

// The SDK would print its warnings among the lines of the log.
globalThis.AI_SDK_LOG_WARNINGS = false;

function keyFor(model: ModelSettings, env: Env): string | undefined {
  const key = keyOf(model, env);
  const [variable] = keyVariablesOf(model);
  if (key === undefined && variable !== undefined && model.provider !== 'local')
    throw new ModelFailure(
      'setup',
      `${titleOf(model)} has no key. Set ${variable}, and start the Commons again.`,
    );
  if (key !== undefined && !/^[ -~]+$/.test(key))
    throw new ModelFailure(
      'setup',
      `${titleOf(model)} has a key with a character that no key has. Copy it again.`,
    );
  return key;
}

/** The address of a server that speaks OpenAI's chat completions. */
function compatibleUrl({ provider, url }: ModelSettings, env: Env): string {
  if (provider === 'ollama') {
    const given = url ?? (env.OLLAMA_HOST || '127.0.0.1');
    const base = given.includes('://') ? given : `http://${given.replace(/^(?!.*:\d+$).*/, '$&:11434')}`;
    return base.replace(/(\/v1|\/api)?\/*$/, '/v1');
  }
  const base = provider === 'local' ? env.COMMONS_LOCAL_MODEL_URL : url;
  if (base) return base.replace(/\/chat\/completions\/?$/, '');
  throw new ModelFailure('setup', 'The local model is not running. Only `commons up` starts one.');
}

/** It is never a string, which the SDK would send to its maker's gateway. */
export async function languageModel(model: ModelSettings, env: Env): Promise<Exclude<LanguageModel, string>> {
  const options = { apiKey: keyFor(model, env), baseURL: model.url ?? undefined };
  const name = model.name ?? 'local';
  switch (model.provider) {
    case 'anthropic':
      return (await import('@ai-sdk/anthropic')).createAnthropic(options)(name);
    case 'openai':
      return (await import('@ai-sdk/openai')).createOpenAI(options)(name);
    case 'google':
      return (await import('@ai-sdk/google')).createGoogle(options)(name);
    default: {
      const { createOpenAICompatible } = await import('@ai-sdk/openai-compatible');
      const baseURL = compatibleUrl(model, env);
      return createOpenAICompatible({ ...options, baseURL, name: 'compatible', includeUsage: true })(name);
    }
  }
}

export async function transcriptionModel(
  model: ModelSettings,
  env: Env,
): Promise<Exclude<TranscriptionModel, string>> {
  // With no key at all, OpenAI's package would take its usual one and send that to another server.
  const options = { apiKey: keyFor(model, env) ?? 'none', baseURL: model.url ?? undefined };
  const name = model.name ?? 'local';
  if (model.provider === 'anthropic')
    throw new ModelFailure('setup', 'Anthropic has no model that transcribes.');
  if (model.provider === 'google')
    return (await import('@ai-sdk/google')).createGoogle(options).transcription(name);
  if (model.provider !== 'openai') options.baseURL = compatibleUrl(model, env);
  return (await import('@ai-sdk/openai')).createOpenAI(options).transcription(name);
}

/** A model on the user's own machine has a small context, and may be slow to load and to read. */
export function limitsOf({ provider, context_tokens, timeout_seconds }: ModelSettings) {
  const context = { local: 16_384, ollama: 8_192, 'openai-compatible': 32_768 }[provider as string] ?? 64_000;
  const silence = provider === 'local' || provider === 'ollama' ? 300 : 60;
  return { contextTokens: context_tokens ?? context, silenceSeconds: timeout_seconds ?? silence };
}
