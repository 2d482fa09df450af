import { Client, StreamableHTTPClientTransport, type Transport } from '@modelcontextprotocol/client';
import { type Fields, onCleanup } from '../../support/index.ts';

/** The protocol of 2025, with its handshake, and the later one that has none. */
export const ERAS = ['legacy', 'auto'] as const;
type Era = (typeof ERAS)[number];

/** The official client, as a model sees it: text in answer to each call. */
export class Model {
  readonly client: Client;

  private constructor(era: Era) {
    this.client = new Client({ name: 'test', version: '1' }, { versionNegotiation: { mode: era } });
  }

  static async over(transport: Transport, era: Era): Promise<Model> {
    const model = new Model(era);
    onCleanup(() => model.client.close());
    await model.client.connect(transport);
    return model;
  }

  static overHttp({ url, token }: { url: string; token: string | undefined }, era: Era = 'auto') {
    const requestInit = { headers: { authorization: `Bearer ${String(token)}` } };
    return Model.over(new StreamableHTTPClientTransport(new URL(`${url}/mcp`), { requestInit }), era);
  }

  /** The text of a call that must succeed. */
  call(name: string, input: Fields = {}, signal?: AbortSignal): Promise<string> {
    return this.#text(name, input, false, signal);
  }

  /** The text of a call that must be a tool error. */
  refused(name: string, input: Fields = {}): Promise<string> {
    return this.#text(name, input, true);
  }

  /** Every result, following the hint at the end of each. */
  async readAll(name: string, input: Fields): Promise<string[]> {
    const text = await this.call(name, input);
    const [, key, value] = /^More: call again with (cursor|offset)=(\S+)$/m.exec(text) ?? [];
    if (key === undefined) return [text];
    return [
      text,
      ...(await this.readAll(name, { ...input, [key]: key === 'offset' ? Number(value) : value })),
    ];
  }

  async #text(name: string, input: Fields, fails: boolean, signal?: AbortSignal): Promise<string> {
    const { content, isError = false } = await this.client.callTool({ name, arguments: input }, { signal });
    const text = content.map((part) => (part.type === 'text' ? part.text : part.type)).join('');
    if (isError !== fails) throw new Error(`${name} ${fails ? 'was not refused' : 'failed'}: ${text}`);
    return text;
  }
}

/** The id that follows this word in a result. */
export function idAfter(word: string, text: string): string {
  const id = new RegExp(`\\b${word} ([\\w-]*\\d[\\w-]*)`).exec(text)?.[1];
  if (id === undefined) throw new Error(`No id after "${word}" in: ${text}`);
  return id;
}

const LITERAL = /"(?:[^"\\\n]|\\.)*"/g;

export const quotedIn = (text: string): string[] =>
  (text.match(LITERAL) ?? []).map((literal) => JSON.parse(literal) as string);

export const outsideQuotes = (text: string): string => text.replaceAll(LITERAL, '');
