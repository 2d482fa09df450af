import { NoTranscriptGeneratedError, transcribe } from 'ai';
import { childOf } from '../../client/timing.ts';
import type { Context } from './context.ts';
import { transcriptionModel } from './providers.ts';
import { Failures, watchSilence } from './retries.ts';

export async function transcribeSpeech(context: Context, audio: Buffer): Promise<string> {
  const failures = new Failures(context);
  for (const model of context.plan.transcribers) {
    for (let isWorthTrying = true; isWorthTrying;) {
      const call = childOf(context.work.signal);
      const silence = watchSilence(context, model, call);
      try {
        const { text } = await transcribe({
          model: await transcriptionModel(model, context.host.env),
          audio,
          abortSignal: call.signal,
          maxRetries: 0,
          telemetry: { isEnabled: false },
        });
        return text;
      } catch (error) {
        if (NoTranscriptGeneratedError.isInstance(error))
          throw new Error('I heard no words in it.', { cause: error });
        silence.end();
        isWorthTrying = await failures.retries(failures.explain(call.signal.reason ?? error, model));
      } finally {
        silence.end();
        call.abort();
      }
    }
  }
  throw failures.error;
}
