// Hostile events, frames, tool calls and bot commands, against a running Commons.
import { beforeAll, expect, jest, test } from '@jest/globals';
import * as fc from 'fast-check';
import { z } from 'zod';
import { clientFrame } from '../../src/domain/schemas/frames.ts';
import { FEATURES } from '../../src/features/index.ts';
import { eventSchemas } from '../../src/matrix/codec/schemas.ts';
import { say, team } from '../support/agent-steps.ts';
import { type Commons, type Fields, ok, type Person, until } from '../support/index.ts';
import { expectUnharmed, startFuzzed } from './fuzz.ts';
import { nearMisses, text } from './near-misses.ts';
import { MCP_ACCEPT, overMcp } from './surfaces.ts';

/** The content of Matrix's own events, in the parts that the Commons reads. */
const MATRIX_SCHEMAS = {
  'm.room.redaction': z.object({ redacts: z.string() }),
  'm.room.member': z.object({
    membership: z.enum(['join', 'invite', 'leave', 'ban', 'knock']),
    displayname: z.string().optional(),
    is_direct: z.boolean().optional(),
    reason: z.string().optional(),
  }),
  'm.room.power_levels': z.object({ users: z.record(z.string(), z.int()), users_default: z.int() }),
  'm.room.name': z.object({ name: z.string() }),
  'm.room.topic': z.object({ topic: z.string() }),
  'm.room.join_rules': z.object({ join_rule: z.enum(['public', 'invite']) }),
  'm.room.retention': z.object({ max_lifetime: z.int() }),
};

const EPHEMERAL = z.union([
  z.object({ type: z.literal('m.typing'), content: z.object({ user_ids: z.array(z.string()) }) }),
  z.object({
    type: z.literal('m.receipt'),
    content: z.record(z.string(), z.object({ 'm.read': z.record(z.string(), z.object({ ts: z.int() })) })),
  }),
  z.object({
    type: z.literal('m.presence'),
    sender: z.string(),
    content: z.object({ presence: z.enum(['online', 'offline', 'unavailable']), status_msg: z.string() }),
  }),
]);

const RPC = z.object({
  jsonrpc: z.literal('2.0'),
  id: z.int().optional(),
  method: z.enum(['initialize', 'ping', 'tools/list', 'tools/call', 'notifications/cancelled']),
  params: z
    .object({ name: z.string(), arguments: z.object({}), _meta: z.object({}), requestId: z.int() })
    .partial(),
});

const asJson = (schema: z.ZodType) => z.toJSONSchema(schema, { io: 'input' });

jest.setTimeout(900_000);

/** The same seed gives the same cases. */
const seed = Number(process.env.FUZZ_SEED ?? 2);
/** Multiplies the number of cases. */
const scale = 11;

let commons: Commons;
let person: Person;

beforeAll(async () => {
  ({ commons, person } = await startFuzzed());
});

const sample = <Value>(arbitrary: fc.Arbitrary<Value>, count: number) =>
  fc.sample(arbitrary, { seed, numRuns: count * scale });

/** A team of the fuzzer's own, and the ids that get a request past "not found". */
async function ownTeam(name: string) {
  const agent = await commons.agent(name);
  const task = await ok(
    agent.post<{ task_id: string; channel_id: string }>('/api/tasks', {
      description: 'Fuzz',
      agents: [name],
    }),
  );
  const channel = await team(agent, [], { loop_limit: 0, pattern_threshold: 1 });
  const { message_id } = await say(agent, channel, 'A target', { stream: true });
  await commons.relayed();
  const { room_id } = await ok(agent.get<{ room_id: string }>(`/api/channels/${channel}`));
  const { event_id } = await ok(agent.get<{ event_id: string }>(`/api/messages/${message_id}`));
  const known = {
    channel_id: [channel],
    channel_ids: [channel],
    message_id: [message_id],
    task_id: [task.task_id],
  };
  return { agent, channel, room_id, event_id, known };
}

test('no event is set aside, whatever it holds', async () => {
  const { agent, channel, room_id, event_id } = await ownTeam('watcher');
  const people = [person.id, '@ada:localhost', '@bo:localhost'];
  const users = [...people, agent.matrixId, commons.botId];
  const count = 300;
  // Later events name earlier ones, and earlier ones later: replies, edits, votes and redactions, in any order.
  const events = [event_id, ...Array.from({ length: 40 }, (_, index) => `$fuzz${index * 7}`)];
  const known = {
    event_id: events,
    card: events,
    redacts: events,
    user_ids: users,
    user_id: users,
    proposed_by: users,
    created_by: users,
    voters: users,
    key: ['🌀 resonance', '✅'],
    msgtype: ['m.text', 'm.notice', 'm.file', 'm.emote'],
    url: ['mxc://localhost/none'],
    '*': [...users, ...events.slice(0, 3)],
  };
  const kinds = Object.entries({ ...eventSchemas(FEATURES), ...MATRIX_SCHEMAS }).map(([type, schema]) => {
    const isTimeline = /message|reaction|proposal|redaction|transition/.test(type);
    const sender = fc.constantFrom(...people);
    const stateKey = (own: string) =>
      isTimeline ? fc.constant(undefined) : fc.oneof(fc.constantFrom('', '', own, own), text);
    const arbitrary = sender.chain((from) =>
      fc.record({
        type: fc.constant(type),
        sender: fc.constant(from),
        state_key: stateKey(from),
        origin_server_ts: fc.oneof(fc.constant(Date.now()), fc.maxSafeInteger()),
        content: nearMisses(asJson(schema), known),
      }),
    );
    return { arbitrary, weight: type === 'm.room.message' ? 12 : isTimeline ? 3 : 1 };
  });
  const pushed = (await sample(fc.oneof(...kinds), count)).map((event, index) => ({
    ...event,
    room_id,
    event_id: `$fuzz${index}`,
  }));
  const ephemeral = (await sample(nearMisses(asJson(EPHEMERAL), { ...known, sender: people }), 60)).map(
    (event) => ({
      ...(event as Fields),
      room_id,
    }),
  );
  for (let start = 0; start < pushed.length; start += 100)
    await ok(commons.push(start, pushed.slice(start, start + 100)));
  await ok(commons.push('rest', await sample(fc.jsonValue(), 30), { ephemeral }));

  const taken = await commons.sql('SELECT FROM channel_messages WHERE channel_id = $1', [channel]);
  expect(taken.length).toBeGreaterThan((count * scale) / 10);
  // What was stored must also be readable, in the form that the API promises.
  for (const path of [
    `channels/${channel}/messages?page_size=200`,
    `channels/${channel}`,
    'patterns',
    'instances',
  ])
    await ok(agent.get(`/api/${path}`));
  await expectUnharmed(commons);
});

test('every frame is answered, and none with an internal error', async () => {
  const { agent, known } = await ownTeam('framer');
  const socket = await agent.connect();
  const frames = await sample(
    fc.oneof(
      {
        arbitrary: nearMisses(asJson(clientFrame), known).map((frame) => JSON.stringify(frame)),
        weight: 9,
      },
      text,
    ),
    120,
  );
  for (const frame of frames) socket.send(frame);
  const answers = () => socket.all({ type: /^(ack|error)$/ });
  await until('an answer to each frame', () => answers().length === frames.length);
  expect(socket.all({ error: { code: 'internal' } })).toEqual([]);
  expect(socket.all({ type: 'ack' }).length).toBeGreaterThan(frames.length / 10);
  await socket.close();
  await expectUnharmed(commons);
});

test('no tool call ends in an internal error', async () => {
  const { agent, known } = await ownTeam('modeller');
  const { tools = [] } = (await overMcp(agent, 'tools/list', {})).result ?? {};
  const ids = { ...known, thread_of: known.message_id, reply_to: known.message_id, agents: [agent.id] };
  const calls = tools.map(({ name, inputSchema }) =>
    nearMisses(inputSchema, ids).map((input) => ({
      name,
      arguments: { ...(input as Fields), ...('wait' in inputSchema.properties && { wait: 0 }) },
    })),
  );
  let served = 0;
  for (const call of await sample(fc.oneof(...calls), 60)) {
    const { status, result } = await overMcp(agent, 'tools/call', call);
    expect(status).toBeLessThan(500);
    if (result && !result.isError) served++;
  }
  const envelopes = nearMisses(asJson(RPC), {
    name: tools.map(({ name }) => name).filter((name) => !name.includes('wait')),
  });
  for (const envelope of await sample(envelopes, 30)) {
    const { status, body } = await agent.post('/mcp', JSON.stringify(envelope), { accept: MCP_ACCEPT });
    expect(status >= 500 ? { envelope, body } : null).toBeNull();
  }
  expect(served).toBeGreaterThan(5 * scale);
  await expectUnharmed(commons);
});

test('every command to the bot is dealt with, and none fails', async () => {
  const { agent, channel, room_id } = await ownTeam('servant');
  await person.join(room_id);
  await person.say(room_id, '!commons help');
  const help = await person.waitFor({ room_id, content: { body: /!commons who/ } });
  const names = [...String(help.content.body).matchAll(/!commons (\w+)/g)].map(([, name]) => name ?? '');
  expect(names.length).toBeGreaterThan(10);
  const word = fc.oneof(
    text,
    fc.constantFrom(agent.id, agent.matrixId, 'all', ':', ': ', '"', '|', '\n', '-', '2', 'or'),
  );
  const commands = await sample(
    fc.tuple(fc.constantFrom(...names, 'nonsense'), fc.array(word, { maxLength: 4 })),
    30,
  );
  const events = commands.map(([name, words], index) => ({
    type: 'm.room.message',
    room_id,
    sender: person.id,
    event_id: `$command${index}`,
    origin_server_ts: Date.now(),
    content: { msgtype: 'm.text', body: `!commons ${name} ${words.join(' ')}` },
  }));
  await ok(commons.push('commands', events));
  const stored = await commons.sql(
    "SELECT FROM channel_messages WHERE channel_id = $1 AND event_id LIKE '$command%'",
    [channel],
  );
  expect(stored).toHaveLength(events.length);
  await until(
    'the commands to be answered',
    async () => (await commons.sql('SELECT FROM pending_commands')).length === 0,
  );
  await ok(commons.admin.post('/api/resume'));
  await expectUnharmed(commons);
});
