// The two kinds of embedding model: the local one, and an endpoint with OpenAI's embeddings API.
import PQueue from 'p-queue';
import { z } from 'zod';
import type { Config } from '../../config/schema.ts';
import { LOCAL_MODEL } from './local-model.ts';
import type { ModelProgram } from './model-process.ts';
import { Subprocess } from './subprocess.ts';

export interface Model {
  name: string;
  /** One vector for each text, of any length. Somebody waits for those that are not `background`. */
  embed(texts: readonly string[], background: boolean): Promise<Float32Array[]>;
  /** Settles if it ends by itself. */
  ended: Promise<Error>;
  stop(): Promise<void>;
}

/** The endpoint works, and will not take these texts. */
export class Refusal extends Error {}

/** A model that is silent for so long counts as dead. */
const REQUEST_SECONDS = 120;

function localModel(): Model {
  const child = new Subprocess<ModelProgram>('model-process');
  // Texts go one at a time, so a query waits for one passage of the backlog at most.
  const queue = new PQueue({ concurrency: 1 });
  async function embedOne(text: string): Promise<Float32Array> {
    const vector = await child.call('embed', text);
    // The first text has no time limit, since it waits for the model to be fetched.
    queue.timeout = REQUEST_SECONDS * 1000;
    return vector;
  }
  return {
    name: LOCAL_MODEL,
    embed: (texts, background) =>
      Promise.all(texts.map((text) => queue.add(() => embedOne(text), { priority: background ? 0 : 1 }))),
    ended: child.ended,
    stop: () => child.stop(),
  };
}

const TEXTS_PER_REQUEST = 32;
const REFUSALS = [400, 413, 422];

const embeddings = z.object({
  data: z.array(z.object({ index: z.int().default(0), embedding: z.array(z.number()).min(1) })),
});

function endpoint({ model, api_key_env }: Config['search'], base: string): Model {
  const url = new URL(`${base.replace(/\/embeddings$/, '')}/embeddings`);
  const stopping = new AbortController();

  // An error never quotes the answer, which may quote the texts.
  async function request(input: string[]): Promise<Float32Array[]> {
    const key = api_key_env === null ? null : process.env[api_key_env]?.trim();
    if (key === undefined) throw new Error(`the variable ${String(api_key_env)} is not set`);
    const response = await fetch(url, {
      method: 'POST',
      headers: { 'content-type': 'application/json', ...(key && { authorization: `Bearer ${key}` }) },
      body: JSON.stringify({ model, input }),
      signal: AbortSignal.any([stopping.signal, AbortSignal.timeout(REQUEST_SECONDS * 1000)]),
    }).catch(() => {
      throw new Error(`${url.host} does not answer`);
    });
    const answer = embeddings.safeParse(await response.json().catch(() => null)).data;
    if (!response.ok)
      throw new (REFUSALS.includes(response.status) ? Refusal : Error)(
        `${url.host} answered ${response.status}`,
      );
    if (answer?.data.length !== input.length) throw new Error(`${url.host} did not answer with embeddings`);
    return answer.data.sort((a, b) => a.index - b.index).map(({ embedding }) => Float32Array.from(embedding));
  }

  return {
    name: model,
    async embed(texts) {
      const vectors: Float32Array[] = [];
      for (let at = 0; at < texts.length; at += TEXTS_PER_REQUEST)
        vectors.push(...(await request(texts.slice(at, at + TEXTS_PER_REQUEST))));
      return vectors;
    },
    ended: new Promise(() => undefined),
    stop() {
      stopping.abort();
      return Promise.resolve();
    },
  };
}

export const openModel = (settings: Config['search']): Model =>
  settings.url === null ? localModel() : endpoint(settings, settings.url);
