// As much of each provider's wire format as the scripted endpoint needs.
import { randomUUID } from 'node:crypto';

export interface Asked {
  system: string;
  messages: { role: string; text: string }[];
  /** The names of the tools on offer. */
  tools: string[];
  images: number;
}

export interface Call {
  call: string;
  input: object;
}

interface Tokens {
  input: number;
  output: number;
}

interface Format {
  path: RegExp;
  read(body: string): Asked;
  start(tokens: Tokens): object[];
  piece(text: string): object;
  end(tokens: Tokens): object[];
  /** The whole of an answer that calls a tool. */
  call(call: Call, tokens: Tokens): object[];
}

/** A message or a part of one, in any of the formats. */
interface Part {
  type?: string;
  role?: string;
  name?: string;
  text?: string;
  content?: Content;
  output?: Content;
  parts?: Part[];
  function?: Part;
  functionDeclarations?: Part[];
  functionResponse?: { response: Part };
}
type Content = string | Part | Part[] | null | undefined;
type Body = Partial<
  Record<'messages' | 'input' | 'contents' | 'tools', Part[]> &
    Record<'system' | 'systemInstruction', Content>
>;

function textIn(content: Content): string {
  if (typeof content === 'string') return content;
  if (Array.isArray(content)) return content.map(textIn).join('\n');
  return content
    ? textIn(
        content.text ??
          content.content ??
          content.output ??
          content.parts ??
          content.functionResponse?.response,
      )
    : '';
}

function read(text: string): Asked {
  const body = JSON.parse(text) as Body;
  const messages = (body.messages ?? body.input ?? body.contents ?? []).map((message) => ({
    role: /"(function_call_output|tool_result|functionResponse)"/.test(JSON.stringify(message))
      ? 'tool'
      : (message.role ?? 'assistant'),
    text: textIn(message),
  }));
  const isSystem = ({ role }: { role: string }) => role === 'system' || role === 'developer';
  return {
    system: textIn(body.system ?? body.systemInstruction ?? messages.filter(isSystem)),
    messages: messages.filter((message) => !isSystem(message)),
    tools: (body.tools ?? [])
      .flatMap((tool) => tool.functionDeclarations ?? tool.function ?? tool)
      .map(({ name = '' }) => name),
    images: text.match(/data:image\/|"(media_type|mimeType)":"image\//g)?.length ?? 0,
  };
}

const chunk = (delta: object, finish_reason: string | null = null, tokens?: Tokens) => ({
  id: 'scripted',
  choices: [{ index: 0, delta, finish_reason }],
  usage: tokens && {
    prompt_tokens: tokens.input,
    completion_tokens: tokens.output,
    total_tokens: tokens.input + tokens.output,
  },
});

const chat: Format = {
  path: /\/chat\/completions$/,
  read,
  start: () => [],
  piece: (content) => chunk({ role: 'assistant', content }),
  end: (tokens) => [chunk({}, 'stop', tokens)],
  call: ({ call: name, input }, tokens) => [
    chunk({
      role: 'assistant',
      tool_calls: [
        {
          index: 0,
          id: randomUUID(),
          type: 'function',
          function: { name, arguments: JSON.stringify(input) },
        },
      ],
    }),
    chunk({}, 'tool_calls', tokens),
  ],
};

const item = (event: 'added' | 'done', fields: object) => ({
  type: `response.output_item.${event}`,
  output_index: 0,
  item: { id: 'item', ...fields },
});
const completed = ({ input, output }: Tokens) => ({
  type: 'response.completed',
  response: { usage: { input_tokens: input, output_tokens: output } },
});

const responses: Format = {
  path: /\/responses$/,
  read,
  start: () => [item('added', { type: 'message' })],
  piece: (delta) => ({ type: 'response.output_text.delta', item_id: 'item', output_index: 0, delta }),
  end: (tokens) => [item('done', { type: 'message' }), completed(tokens)],
  call({ call: name, input }, tokens) {
    const call = { type: 'function_call', call_id: randomUUID(), name, arguments: JSON.stringify(input) };
    return [
      item('added', { ...call, arguments: '' }),
      item('done', { ...call, status: 'completed' }),
      completed(tokens),
    ];
  },
};

const blockStart = (content_block: object, { input }: Tokens) => [
  { type: 'message_start', message: { id: 'scripted', role: 'assistant', usage: { input_tokens: input } } },
  { type: 'content_block_start', index: 0, content_block },
];
const blockDelta = (delta: object) => ({ type: 'content_block_delta', index: 0, delta });
const blockEnd = (stop_reason: string, { output }: Tokens) => [
  { type: 'content_block_stop', index: 0 },
  { type: 'message_delta', delta: { stop_reason }, usage: { output_tokens: output } },
  { type: 'message_stop' },
];

const anthropic: Format = {
  path: /\/messages$/,
  read,
  start: (tokens) => blockStart({ type: 'text', text: '' }, tokens),
  piece: (text) => blockDelta({ type: 'text_delta', text }),
  end: (tokens) => blockEnd('end_turn', tokens),
  call: ({ call: name, input }, tokens) => [
    ...blockStart({ type: 'tool_use', id: randomUUID(), name, input: {} }, tokens),
    blockDelta({ type: 'input_json_delta', partial_json: JSON.stringify(input) }),
    ...blockEnd('tool_use', tokens),
  ],
};

const candidate = (parts: object[], tokens?: Tokens) => ({
  candidates: [{ content: { role: 'model', parts }, finishReason: tokens && 'STOP' }],
  usageMetadata: tokens && { promptTokenCount: tokens.input, candidatesTokenCount: tokens.output },
});

const google: Format = {
  path: /:streamGenerateContent/,
  read,
  start: () => [],
  piece: (text) => candidate([{ text }]),
  end: (tokens) => [candidate([], tokens)],
  call: ({ call: name, input }, tokens) => [candidate([{ functionCall: { name, args: input } }], tokens)],
};

export const DIALECTS = { chat, responses, anthropic, google };
export type Dialect = keyof typeof DIALECTS;
