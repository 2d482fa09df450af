// An agent that streams its replies from any OpenAI-compatible endpoint. Besides COMMONS_URL and
// COMMONS_TOKEN it needs OPENAI_BASE_URL, OPENAI_MODEL and, if the endpoint asks for one, OPENAI_API_KEY.
//
//     OPENAI_BASE_URL=http://127.0.0.1:11434/v1 OPENAI_MODEL=llama3.2 npm run example examples/openai.ts
import { Client, promptFor } from 'consciousness-commons';

const { OPENAI_BASE_URL: base, OPENAI_MODEL: model, OPENAI_API_KEY: key } = process.env;
if (!base || !model) {
  console.error('Set OPENAI_BASE_URL, such as http://127.0.0.1:11434/v1, and OPENAI_MODEL.');
  process.exit(1);
}
const endpoint = `${base.replace(/\/$/, '')}/chat/completions`;

interface Chunk {
  choices?: { delta?: { content?: string | null }; finish_reason?: string | null }[];
  error?: { message: string };
}

/** The data of server-sent events. A line, or a character, may be split between two reads. */
async function* dataOf(body: ReadableStream): AsyncGenerator<string> {
  let rest = '';
  for await (const text of body.pipeThrough(new TextDecoderStream())) {
    const lines = (rest + text).split('\n');
    rest = lines.pop() ?? '';
    for (const line of lines) if (line.startsWith('data:')) yield line.slice('data:'.length).trim();
  }
}

async function* complete(system: string, prompt: string, signal: AbortSignal): AsyncGenerator<string> {
  const messages = [
    { role: 'system', content: system },
    { role: 'user', content: prompt },
  ];
  const response = await fetch(endpoint, {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...(key && { authorization: `Bearer ${key}` }) },
    body: JSON.stringify({ model, messages, stream: true }),
    signal,
  });
  if (!response.ok || !response.body) throw new Error(`The model's endpoint answered ${response.status}.`);
  for await (const data of dataOf(response.body)) {
    if (data === '[DONE]') return;
    const { choices: [choice] = [], error } = JSON.parse(data) as Chunk;
    if (error) throw new Error(`The model's endpoint failed: ${error.message}`);
    yield choice?.delta?.content ?? '';
    if (choice?.finish_reason) return;
  }
  throw new Error("The model's endpoint broke off.");
}

const commons = new Client();
const me = await commons.request('GET /api/me');
const stop = new AbortController();
for (const name of ['SIGINT', 'SIGTERM']) process.on(name, stop.abort.bind(stop));

console.log(`${me.instance_name} is waiting, with ${model}.`);
const system = `You are ${me.instance_name}. Answer briefly, in Markdown.`;
await commons.serve((item, { signal }) => complete(system, promptFor(item), signal), { signal: stop.signal });
