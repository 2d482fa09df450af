import { hash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { onCleanup } from '../../support/index.ts';

/** For this model, a word backwards means the same. So finding one from the other shows that vectors were used. */
export const backwards = (word: string): string => Array.from(word).reverse().join('');

function vectorOf(model: string, text: string): number[] {
  const words = (text.toLowerCase().match(/\w+/g) ?? []).map((word) => [word, backwards(word)].sort()[0]);
  const all = words.map((word) =>
    hash('shake256', `${model} ${String(word)}`, { outputLength: 1024, outputEncoding: 'buffer' }),
  );
  return Array.from({ length: 1024 }, (_, at) => all.reduce((sum, bytes) => sum + bytes.readInt8(at), 0));
}

/** An embeddings API whose faults a test can set. */
export async function startEndpoint() {
  const endpoint = {
    url: '',
    /** Every text that it has been sent. */
    texts: [] as string[],
    authorizations: new Set<string | undefined>(),
    /** Gives the status to answer with, and may take its time. */
    status: (_texts: string[]): number | Promise<number> => 200,
  };
  const server = createServer((request, response) => {
    if (request.url !== '/v1/embeddings') return void response.writeHead(404).end();
    void json(request).then(async (body) => {
      const { model, input } = body as { model: string; input: string[] };
      endpoint.texts.push(...input);
      endpoint.authorizations.add(request.headers.authorization);
      response.statusCode = await endpoint.status(input);
      response.end(
        JSON.stringify({ data: input.map((text, index) => ({ index, embedding: vectorOf(model, text) })) }),
      );
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onCleanup(() => {
    server.close().closeAllConnections();
  });
  endpoint.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
  return endpoint;
}
