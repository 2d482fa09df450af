// One call of a model, with all that can go wrong: retries, a smaller request, and then the fallback.
import { type LanguageModelUsage, type ModelMessage, streamText, type ToolSet } from 'ai';
import { childOf } from '../../client/timing.ts';
import type { ModelSettings } from '../config/hosted.ts';
import { type Allowance, allowanceOf, hasImages, learn, lessThan, sizeOf, sizeOfTools } from './allowance.ts';
import type { Context } from './context.ts';
import { shorten } from './conversation.ts';
import { languageModel } from './providers.ts';
import { Failures, watchSilence } from './retries.ts';

/** OpenAI would otherwise keep each conversation for a month. */
const PROVIDER_OPTIONS = { openai: { store: false } };

export interface Request {
  instructions: string;
  tools?: ToolSet;
  /** The tools stay listed, since earlier messages may name them, but the model must answer in words. */
  isLast?: boolean;
  /** It is called for each attempt, since what fits depends on the model. */
  messages(allowance: Allowance): ModelMessage[] | Promise<ModelMessage[]>;
}

export interface Outcome {
  finishReason: string;
  /** What the model wrote, and the results of the tools that it called. */
  messages: ModelMessage[];
}

async function* attempt(
  context: Context,
  model: ModelSettings,
  { instructions, tools, isLast }: Request,
  messages: ModelMessage[],
): AsyncGenerator<string | Outcome> {
  const language = await languageModel(model, context.host.env);
  const call = childOf(context.work.signal);
  const silence = watchSilence(context, model, call);
  let written = 0;
  let counting: Promise<void> | undefined;
  // A call that is stopped reports no tokens, and neither do some servers, so those are estimated.
  const count = (usage?: LanguageModelUsage) =>
    (counting ??= context.meter.add(context, {
      model: model.name ?? 'local',
      price: model.price,
      input_tokens:
        usage?.inputTokens ?? Math.ceil((sizeOf([instructions, messages]) + sizeOfTools(tools)) / 4),
      output_tokens: usage?.outputTokens ?? Math.ceil(written / 4),
    }));
  try {
    let usage: LanguageModelUsage | undefined;
    const result = streamText({
      model: language,
      instructions,
      messages,
      tools,
      toolChoice: tools && isLast ? 'none' : undefined,
      maxOutputTokens: model.max_output_tokens ?? undefined,
      providerOptions: PROVIDER_OPTIONS,
      abortSignal: call.signal,
      maxRetries: 0,
      telemetry: { isEnabled: false },
      // By default the SDK prints an error with its whole request.
      onError: () => undefined,
      // The tools run after this, and may wait long for a person.
      onLanguageModelCallEnd(event) {
        silence.end();
        ({ usage } = event);
        if (usage.outputTokens !== undefined) void count(usage);
      },
    });
    for await (const part of result.stream) {
      if (part.type === 'error') throw part.error;
      if (part.type !== 'start' && usage === undefined) silence.heard();
      if (part.type !== 'text-delta') continue;
      written += part.text.length;
      yield part.text;
    }
    call.signal.throwIfAborted();
    void count();
    yield { finishReason: await result.finishReason, messages: await result.responseMessages };
  } catch (error) {
    throw call.signal.aborted ? call.signal.reason : error;
  } finally {
    silence.end();
    call.abort();
    await (written > 0 ? count() : counting);
  }
}

/** Yields the model's text as it comes, runs the tools that it calls, and yields the outcome last. */
export async function* callModel(context: Context, request: Request): AsyncGenerator<string | Outcome> {
  const failures = new Failures(context);
  for (const model of context.plan.models) {
    const lessons: Partial<Allowance> = {};
    for (let allowance = allowanceOf(model, request.instructions, request.tools); ;) {
      const messages = await request.messages(allowance);
      context.meter.assertNotSpent(context.plan);
      const tools =
        allowance.tools && Object.keys(request.tools ?? {}).length > 0 ? request.tools : undefined;
      let hasWritten = false;
      try {
        for await (const part of attempt(context, model, { ...request, tools }, messages)) {
          hasWritten = true;
          yield part;
        }
        learn(model, lessons);
        return;
      } catch (error) {
        const failure = failures.explain(error, model);
        // People have seen these words. The inbox's next attempt replaces them.
        if (hasWritten) throw failure;
        const less = lessThan({ ...allowance, tools: tools !== undefined }, messages, failure);
        if (less) allowance = { ...allowance, ...less };
        else if (!(await failures.retries(failure))) break;
        // An overflow with an image in it, or one that only dropping the tools mends, says little about the next.
        if (less && !hasImages(messages) && (less.room ?? failure.kind === 'tools'))
          Object.assign(lessons, less);
      }
    }
  }
  throw failures.error;
}

/** The model's text, which may be empty. */
export async function textFrom(context: Context, instructions: string, prompt: string): Promise<string> {
  const messages = ({ room }: Allowance): ModelMessage[] => [
    { role: 'user', content: shorten(prompt, room) },
  ];
  const parts = await Array.fromAsync(callModel(context, { instructions, messages }));
  return parts
    .filter((part) => typeof part === 'string')
    .join('')
    .trim();
}

export async function askModel(context: Context, instructions: string, prompt: string): Promise<string> {
  const text = await textFrom(context, instructions, prompt);
  if (text === '') throw new Error('The model gave an empty answer.');
  return text;
}
