// The program that runs the local embedding model, on one thread and at a low priority.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { constants, getPriority, setPriority } from 'node:os';
import { join } from 'node:path';
import { findLocalModel } from './local-model.ts';
import { answerCalls } from './subprocess.ts';

/** What we use of the two libraries. They are in the tool cache, so their own types are not at hand. */
interface Runtime {
  Tensor: new (type: 'int64', data: BigInt64Array, shape: number[]) => object;
  InferenceSession: {
    create(
      file: string,
      options: object,
    ): Promise<{ run(inputs: object): Promise<{ last_hidden_state: { data: Float32Array } }> }>;
  };
}
interface Tokenizers {
  Tokenizer: new (tokenizer: unknown, config: unknown) => { encode(text: string): { ids: number[] } };
}

/** The model was trained on no longer texts. */
const MAX_TOKENS = 256;

// Not the lowest, at which a busy machine would embed no query at all.
setPriority(Math.max(getPriority(), constants.priority.PRIORITY_BELOW_NORMAL));

const stopping = new AbortController();
// An installer that is still running must not outlive us.
process.on('exit', () => {
  stopping.abort();
});
process.on('SIGTERM', () => process.exit());

async function load(): Promise<(text: string) => Promise<Float32Array>> {
  const { model, runtime } = await findLocalModel(stopping.signal);
  // Otherwise the runtime reports its use to Microsoft.
  process.env.ORT_DISABLE_TELEMETRY = '1';
  const fromRuntime = createRequire(join(runtime, 'package.json'));
  const { InferenceSession, Tensor } = fromRuntime('onnxruntime-node') as Runtime;
  const { Tokenizer } = fromRuntime('@huggingface/tokenizers') as Tokenizers;
  const json = (name: string): unknown => JSON.parse(readFileSync(join(model, name), 'utf8'));
  const tokenizer = new Tokenizer(json('tokenizer.json'), json('tokenizer_config.json'));
  const session = await InferenceSession.create(join(model, 'model_quantized.onnx'), {
    intraOpNumThreads: 1,
    interOpNumThreads: 1,
  });
  const tensor = (values: number[]) =>
    new Tensor('int64', BigInt64Array.from(values, BigInt), [1, values.length]);

  return async (text) => {
    const { ids } = tokenizer.encode(text);
    // The last token marks the end, so it stays.
    if (ids.length > MAX_TOKENS) ids.splice(MAX_TOKENS - 1, ids.length - MAX_TOKENS);
    const { last_hidden_state: tokens } = await session.run({
      input_ids: tensor(ids),
      attention_mask: tensor(ids.map(() => 1)),
      token_type_ids: tensor(ids.map(() => 0)),
    });
    const sum = new Float32Array(tokens.data.length / ids.length);
    tokens.data.forEach((value, at) => (sum[at % sum.length] = (sum[at % sum.length] ?? 0) + value));
    return sum;
  };
}

let loading: ReturnType<typeof load> | undefined;

/** The vector is the sum of those of the text's tokens. The first call fetches and loads the model. */
const program = { embed: async (text: string) => (await (loading ??= load()))(text) };
export type ModelProgram = typeof program;

answerCalls(program);
