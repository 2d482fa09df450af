import { expect, test } from '@jest/globals';
import { z } from 'zod';
import { readArguments } from '../../../src/api/mcp/arguments.ts';
import { toolsOf } from '../../../src/api/mcp/server.ts';
import { LIMITS } from '../../../src/domain/limits.ts';
import { FEATURES } from '../../../src/features/index.ts';
import { MCP_CLIENTS } from '../../../src/operations/mcp-clients.ts';

const tools = toolsOf(FEATURES).map(({ listed }) => listed);
const read = (name: string, given: Record<string, unknown>) =>
  readArguments(given, tools.find((tool) => tool.name === name)?.inputSchema as z.core.JSONSchema.JSONSchema);

const POST = { channel_id: 'lab', content: ' None ' };

test.each([
  ['send_message', { ...POST, to: '', reply_to: ' ', metadata: '', idempotency_key: null }, POST],
  ['send_message', { ...POST, to: 'null', reply_to: 'None', recipient: '', private: false }, POST],
  ['send_message', { ...POST, toolCallId: 'call_1', wait_for_previous: true, _meta: {} }, POST],
  ['send_message', { channelId: '#lab', Content: 4 }, { channel_id: 'lab', content: '4' }],
  ['send_message', { to: '@scout' }, { to: 'scout' }],
  ['send_message', { to: '@ada:example.org' }, { to: '@ada:example.org' }],
  ['send_message', { metadata: '{"tags": "a", "own": ""}' }, { metadata: { tags: ['a'], own: '' } }],
  ['wait_for_inbox', { wait: '120', limit: 0, lease: '60' }, { wait: 55, lease: 60 }],
  ['wait_for_inbox', { wait: 0 }, { wait: 0 }],
  ['settle_items', { item_ids: 7, action: 'Done' }, { item_ids: ['7'], action: 'done' }],
  ['settle_items', { item_ids: '[7, "8"]' }, { item_ids: ['7', '8'] }],
  ['join_channel', { leave: 'False' }, { leave: false }],
  [
    'update_task',
    { action: 'send back', step: '2', content: 'None' },
    { action: 'send_back', step: 2, content: 'None' },
  ],
])('%s understands %j', (name, given, input) => {
  expect(read(name, given)).toEqual({ input, ignored: [] });
});

test.each([
  ['send_message', 'recipient', 'to'],
  ['send_message', 'to_instance_id', 'to'],
  ['send_message', 'too', 'to'],
  ['send_message', 'parent_message_id', 'reply_to'],
  ['read_messages', 'channel', 'channel_id'],
  ['read_messages', 'chanel_id', 'channel_id'],
  ['search_messages', 'query', 'q'],
])('%s names %s as a mistake for %s', (name, key, meant) => {
  expect(() => read(name, { [key]: 'x' })).toThrow(`There is no argument "${key}". Did you mean ${meant}?`);
});

/**
 * What Anthropic, OpenAI and Gemini all take. Gemini is the narrowest: one type for each field, only text in an enum, no
 * object without properties, and no keyword outside its subset of OpenAPI.
 */
const name = z.string().regex(/^[a-zA-Z_]\w{0,63}$/);
const field = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.strictObject({ description: z.string().optional(), default: z.unknown().optional(), ...shape });
const object = field({
  type: z.literal('object'),
  properties: z
    .record(
      name,
      z.lazy(() => portable),
    )
    .refine((all) => Object.keys(all).length > 0),
  required: z.array(name).optional(),
});
const portable: z.ZodType = z.discriminatedUnion('type', [
  object,
  field({ type: z.literal('array'), items: z.lazy(() => portable), minItems: z.int().optional() }),
  field({ type: z.literal('string'), enum: z.array(z.string().min(1)).optional() }),
  field({
    type: z.enum(['integer', 'number']),
    minimum: z.number().optional(),
    maximum: z.number().optional(),
  }),
  field({ type: z.literal('boolean') }),
]);

test("the tools' schemas keep to what the large providers accept", () => {
  const tool = z.object({
    // Clients put a prefix such as mcp__commons__ before the name, and the whole may have 64 characters.
    name: name.max(40),
    description: z.string().max(1024),
    inputSchema: object,
  });
  expect(z.array(tool).safeParse(tools).error?.issues).toBeUndefined();
  expect(JSON.stringify(tools).length).toBeLessThan(16_000);
});

test('the printed set-ups have what real clients turned out to need', () => {
  const connection = { url: 'http://127.0.0.1:8000/mcp', headers: { Authorization: 'Bearer cc_x' } };
  for (const { write } of Object.values(MCP_CLIENTS))
    expect(write(connection)).toMatch(/"http:\/\/127\.0\.0\.1:8000\/mcp"[^]*"Bearer cc_x"/);
  // Qwen Code takes `url` for the older transport, whatever the `type`.
  expect(JSON.parse(MCP_CLIENTS.qwen.write(connection))).toEqual({
    mcpServers: { commons: { httpUrl: connection.url, headers: connection.headers } },
  });
  const timeout = /client_session_timeout_seconds=(\d+)/.exec(MCP_CLIENTS['openai-agents'].write(connection));
  expect(Number(timeout?.[1])).toBeGreaterThan(LIMITS.toolWaitSeconds);
});
