// An endpoint that answers as a script says, in the wire formats of the four providers' packages.
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text as textOf } from 'node:stream/consumers';
import { onCleanup } from './cleanup.ts';
import { type Asked, type Call, DIALECTS, type Dialect } from './model-dialects.ts';

export interface ModelRequest extends Asked {
  dialect: Dialect | 'transcription';
  /** The model's name. */
  model: string;
  key: string | undefined;
  /** The last message of the user's. */
  prompt: string;
  /** The instructions and every message. */
  text: string;
  /** The results of tools, oldest first. */
  results: string[];
  body: string;
  /** Aborts when the caller has hung up, or the answer has ended. */
  signal: AbortSignal;
}

/** Pieces are sent as they come, and a source that throws cuts the connection. */
export type Scripted =
  | string
  | AsyncIterable<string>
  | Call
  | { status: number; message?: string; headers?: Record<string, string> };

export type Script = (request: ModelRequest) => Scripted | Promise<Scripted>;

/** Every answer reports these. */
export const SCRIPTED_USAGE = { input: 100, output: 20 };

function read(request: IncomingMessage, body: string, signal: AbortSignal): ModelRequest {
  const { url = '', headers } = request;
  const dialect = (Object.keys(DIALECTS) as Dialect[]).find((name) => DIALECTS[name].path.test(url));
  const asked: Asked = dialect
    ? DIALECTS[dialect].read(body)
    : { system: '', messages: [], tools: [], images: 0 };
  const textsOf = (role: string) => asked.messages.filter((one) => one.role === role).map(({ text }) => text);
  const key =
    headers['x-api-key'] ?? headers['x-goog-api-key'] ?? headers.authorization?.replace('Bearer ', '');
  return {
    ...asked,
    dialect: dialect ?? 'transcription',
    model:
      (/models\/(.+):/.exec(url) ?? /"model":\s?"(.*?)"/.exec(body) ?? /"model"\s+(\S+)/.exec(body))?.[1] ??
      '',
    key: key?.toString(),
    prompt: textsOf('user').at(-1) ?? '',
    text: [asked.system, ...asked.messages.map(({ text }) => text)].join('\n'),
    results: textsOf('tool'),
    body,
    signal,
  };
}

async function write(response: ServerResponse, { dialect }: ModelRequest, reply: Scripted): Promise<void> {
  const json = { 'content-type': 'application/json' };
  if (typeof reply === 'object' && 'status' in reply) {
    const error = {
      message: reply.message ?? 'Scripted failure.',
      type: 'error',
      code: reply.status,
      status: 'FAILED',
    };
    response
      .writeHead(reply.status, { ...json, ...reply.headers })
      .end(JSON.stringify({ type: 'error', error }));
    return;
  }
  if (dialect === 'transcription') {
    response.writeHead(200, json).end(JSON.stringify({ text: reply }));
    return;
  }
  const format = DIALECTS[dialect];
  const send = (events: object[]) => {
    for (const event of events)
      response.write(
        `${'type' in event ? `event: ${String(event.type)}\n` : ''}data: ${JSON.stringify(event)}\n\n`,
      );
  };
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  if (typeof reply === 'object' && 'call' in reply) {
    send(format.call(reply, SCRIPTED_USAGE));
  } else {
    send(format.start(SCRIPTED_USAGE));
    for await (const piece of typeof reply === 'string' ? [reply] : reply) send([format.piece(piece)]);
    send(format.end(SCRIPTED_USAGE));
  }
  response.end(dialect === 'chat' ? 'data: [DONE]\n\n' : '');
}

/** It stops after the file's last test. */
export async function startScriptedModel(script: Script) {
  const requests: ModelRequest[] = [];
  const server = createServer((incoming, response) => {
    const closed = new AbortController();
    response.on('close', closed.abort.bind(closed));
    const answer = async () => {
      const request = read(incoming, await textOf(incoming), closed.signal);
      requests.push(request);
      await write(response, request, await script(request));
    };
    answer().catch(() => response.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onCleanup(() => {
    server.close().closeAllConnections();
  });
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
  return {
    /** The base address for any of the providers. */
    url,
    /** All that it has been asked, oldest first. */
    requests,
    /** An entry for the config's `models`. */
    settings: (more: object = {}) => ({ provider: 'openai-compatible', name: 'scripted', url, ...more }),
  };
}

export type ScriptedModel = Awaited<ReturnType<typeof startScriptedModel>>;
