// Asks each model for a few tokens, in the way that a hosted agent would.
import { agentsToRun, type Hosted, type ModelSettings } from '../../config/hosted.ts';
import { explain, titleOf } from '../../runner/failures.ts';
import { languageModel, transcriptionModel } from '../../runner/providers.ts';
import { keyVariablesOf } from '../../runner/secrets.ts';
import { type Home, inContainers } from '../../stack/home.ts';
import { missingKey } from '../../stack/model-keys.ts';
import type { ModelChecks } from '../../stack/runner-socket.ts';

type Env = NodeJS.ProcessEnv;

const ANSWER_SECONDS = 15;
/** OpenAI refuses a lower limit. */
const OUTPUT_TOKENS = 16;

/** The header of a WAV file (16 kHz, 16 bits, mono), and half a second of silence. */
const SILENCE = Buffer.concat([
  Buffer.from(
    '52494646a43e000057415645666d74201000000001000100803e0000007d00000200100064617461803e0000',
    'hex',
  ),
  Buffer.alloc(16_000),
]);

/** Returns whether the model answered in time, and throws what it refused with. */
async function answers(model: ModelSettings, env: Env, transcribes: boolean): Promise<boolean> {
  const { NoTranscriptGeneratedError, streamText, transcribe } = await import('ai');
  const abortSignal = AbortSignal.timeout(ANSWER_SECONDS * 1000);
  const call = { abortSignal, maxRetries: 0, telemetry: { isEnabled: false } };
  try {
    if (transcribes) {
      await transcribe({ ...call, model: await transcriptionModel(model, env), audio: SILENCE });
    } else {
      const question = { prompt: 'Say OK.', maxOutputTokens: OUTPUT_TOKENS, onError: () => undefined };
      const { stream } = streamText({ ...call, ...question, model: await languageModel(model, env) });
      for await (const part of stream) if (part.type === 'error') throw part.error;
    }
  } catch (error) {
    if (!abortSignal.aborted && !NoTranscriptGeneratedError.isInstance(error)) throw error;
  }
  return !abortSignal.aborted;
}

function whereKeysGo(home: Home | undefined): string {
  if (!home) return 'in the environment of `commons runner`, and of this command';
  return inContainers(home)
    ? 'in keys.env or .env beside docker-compose.yml, and run `docker compose up --detach`'
    : `in the environment of \`commons up\`, or else in ${home.keys}`;
}

function fixFor(name: string, model: ModelSettings, home: Home | undefined): string {
  if (model.provider === 'local')
    return home && !inContainers(home)
      ? `See supervisor.log and model.log in ${home.logs}.`
      : 'Run llama-server yourself, and use the provider openai-compatible.';
  const [variable] = model.api_key === null ? keyVariablesOf(model) : [];
  const key = variable ? `, and ${variable} ${whereKeysGo(home)}` : '';
  const pulled = model.provider === 'ollama' ? 'Start Ollama, and `ollama pull` the model. ' : '';
  return `${pulled}Check models.${name} in the config${key}.`;
}

/** Models that hear voice messages, and their fallbacks, are asked to transcribe instead. */
function transcribersIn(hosted: Hosted): Set<string | null> {
  const names = new Set([
    'transcription',
    ...Object.values(agentsToRun(hosted)).map((one) => one.transcription),
  ]);
  for (const name of names) names.add(hosted.models[name ?? '']?.fallback ?? null);
  return names;
}

export async function checkModels(hosted: Hosted, env: Env, home?: Home): Promise<ModelChecks> {
  const transcribers = transcribersIn(hosted);
  const check = async (name: string, model: ModelSettings): Promise<ModelChecks[string]> => {
    const title = titleOf(model);
    const missing = missingKey(model, env);
    if (missing)
      return {
        status: 'wrong',
        detail: `${title} has no key: ${missing.problem}.`,
        fix: `Set it ${whereKeysGo(home)}.`,
      };
    try {
      if (await answers(model, env, transcribers.has(name)))
        return { status: 'ok', detail: `${title} answers.` };
      const detail = `${title} has not answered within ${ANSWER_SECONDS} s.`;
      return { status: 'warning', detail, fix: 'It may be loading or busy, so check again soon.' };
    } catch (error) {
      const { kind, message } = explain(error, model, env);
      const isBusy = (error as { statusCode?: number }).statusCode === 429 && kind === 'passing';
      return isBusy
        ? { status: 'warning', detail: message, fix: `If that lasts, give models.${name} a fallback.` }
        : { status: 'wrong', detail: message, fix: fixFor(name, model, home) };
    }
  };
  const checked = Object.entries(hosted.models).map(
    async ([name, model]) => [name, await check(name, model)] as const,
  );
  return Object.fromEntries(await Promise.all(checked));
}
