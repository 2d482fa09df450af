// docs/reference/matrix-events.md and schema/events.json, held against what happens in a real room.
import { beforeAll, expect, test } from '@jest/globals';
import { v5 as uuidV5 } from 'uuid';
import { EVENT } from '../../src/features/patterns/events.ts';
import { EVENT as TASK_EVENT } from '../../src/features/tasks/remote/events.ts';
import { NS, TYPE } from '../../src/matrix/codec/wire.ts';
import { committed } from '../support/committed.ts';
import { validatorOf } from '../support/contract.ts';
import {
  type Agent,
  type Commons,
  eventually,
  type Fields,
  ok,
  type Person,
  type RoomEvent,
  startCommons,
} from '../support/index.ts';

type Example = Pick<RoomEvent, 'type' | 'state_key' | 'content'>;

const page = committed('docs/reference/matrix-events.md');
const examples = [...page.matchAll(/```json\n(.*?)```/gs)].map(
  ([, text = '']) => JSON.parse(text) as Example,
);
const workedIds = [...page.matchAll(/^\| `(\w+)(\\n.+?)` +\| `([\w-]{36})`/gm)].map(
  ([, kind = '', rest = '', id = '']) => ({
    kind,
    name: kind + rest.replaceAll('\\n', '\n'),
    id,
  }),
);
const workedId = (kind: string) => workedIds.find((one) => one.kind === kind)?.id ?? '';

const schemas = JSON.parse(committed('schema/events.json')) as { $defs: Fields };
const TYPES = new Set(Object.keys(schemas.$defs));
const faultAt = validatorOf(schemas);

const faultsIn = (events: Example[]) =>
  events.flatMap(({ type, content }) => {
    const fault = faultAt(['$defs', type], content);
    return fault === null ? [] : [{ type, content, fault }];
  });

const BLACKBOARD = '/api/channels/blackboard_global';

let commons: Commons;
let ada: Person;
let reasoning: Agent;
let blackboard: string;
let broadcast: string;

beforeAll(async () => {
  commons = await startCommons({
    config: { patterns: { threshold: 1 }, federation: { allowed_servers: ['peer.invalid'] } },
  });
  [ada, reasoning] = await Promise.all([commons.person('ada'), commons.agent('agent_reasoning')]);
  blackboard = await ada.join(commons.alias('blackboard_global'));
  broadcast = await ada.join(commons.alias('broadcast_system'));
});

test('each of our types has a schema and an example, and the examples satisfy the schemas', () => {
  expect([...TYPES].filter((type) => type.startsWith(NS)).sort()).toEqual(
    [...Object.values(TYPE), ...Object.values(EVENT), ...Object.values(TASK_EVENT)].sort(),
  );
  expect(new Set(examples.map(({ type }) => type))).toEqual(TYPES);
  expect(faultsIn(examples)).toEqual([]);
  expect(faultsIn([{ type: EVENT.proposal, content: { name: 'No description' } }])).toHaveLength(1);
});

test('the worked ids follow from the recipe', () => {
  const namespace = uuidV5('consciousness_commons.org', uuidV5.DNS);
  expect(page).toContain(namespace);
  expect(workedIds.map(({ kind }) => kind)).toEqual(['message', 'pattern']);
  for (const { name, id } of workedIds) expect(uuidV5(name, namespace)).toBe(id);
});

test('a bot that sends the examples is understood as the page says', async () => {
  const onlyOurs: string[] = [
    EVENT.pattern,
    EVENT.tally,
    TYPE.transition,
    TYPE.channel,
    TYPE.nudge,
    TASK_EVENT.task,
  ];
  const sent: string[] = [];
  let card = '';
  for (const { type, state_key, content } of examples.filter((one) => !onlyOurs.includes(one.type))) {
    // The message is the first example, and a card comes just before its record.
    const text = JSON.stringify(content)
      .replaceAll('$message', () => sent[0] ?? '')
      .replaceAll('$card', () => (card = sent.at(-1) ?? ''));
    if (state_key === undefined) sent.push(await ada.send(blackboard, type, JSON.parse(text) as Fields));
    else await ok(ada.http.put(`/_matrix/client/v3/rooms/${blackboard}/state/${type}/${state_key}`, text));
  }
  await eventually(async () => {
    expect(await ok(reasoning.get(`/api/instances/${ada.id}`))).toMatchObject({
      instance_name: 'Ada',
      instance_type: 'agent',
      metadata: { focus: ['maps'] },
      current_phase: 2,
    });
  });

  const { messages } = await ok(
    reasoning.get<{ messages: Fields[] }>(`${BLACKBOARD}/messages?from=${ada.id}`),
  );
  expect(messages.toReversed()).toMatchObject([
    {
      message_id: workedId('message'),
      content: 'The south path is clear.',
      metadata: { tags: ['survey'], consciousness_state: { uncertainty_level: 0.4 } },
      reactions: [{ reaction_type: 'insight', reacted_by: [ada.id] }],
    },
    { content: 'As far as the river.', parent_message_id: workedId('message') },
    { content: 'The map', attachment: { name: 'map.csv', mime_type: 'text/csv', size: 8 } },
    { message_type: 'pattern', pattern_id: workedId('pattern'), reactions: [] },
  ]);

  await ok(
    reasoning.post(`/api/messages/${String(messages[0]?.message_id)}/reactions`, {
      reaction_type: 'resonance',
    }),
  );
  const promised = examples.find(({ type }) => type === EVENT.pattern);
  const { state_key, content } = await ada.waitFor({ type: EVENT.pattern, content: { card } });
  expect(state_key).toBe(promised?.state_key);
  const time = expect.any(Number);
  expect(content).toEqual({ ...promised?.content, card, proposed_at: time, promoted_at: time });
});

test('all that the Commons writes satisfies the schemas', async () => {
  const scout = await commons.agent('scout', { metadata: { reach: 0.5 } });
  const say = async (message: Fields) =>
    (await ok(scout.post<{ message_id: string }>(`${BLACKBOARD}/messages`, message))).message_id;

  const root = await say({
    content: 'Look, @ada.',
    metadata: { addressed_to: [ada.id], consciousness_state: { phase: 1 } },
  });
  const reply = await say({ content: '{"x": 1.5}', message_type: 'structured', parent_message_id: root });
  await say({ content: 'Deeper.', parent_message_id: reply });
  await ok(scout.patch(`/api/messages/${root}`, { content: 'Look, @agent_reasoning.' }));
  await ok(
    scout.post(`${BLACKBOARD}/files?name=dot.png`, Buffer.from('dot'), { 'content-type': 'image/png' }),
  );
  await ok(scout.post('/api/instances/scout/heartbeat', { current_phase: 2 }));
  await ok(commons.admin.patch(BLACKBOARD, { pattern_threshold: 1, metadata: { weight: 0.5 } }));

  const proposal = { name: 'Slow start', description: 'Begin small.', examples: ['TCP'] };
  const { pattern_id, message_id } = await ok(
    scout.post<{ pattern_id: string; message_id: string }>('/api/patterns', proposal),
  );
  await ada.waitFor({ type: EVENT.tally, state_key: pattern_id });
  await ok(reasoning.post(`/api/messages/${message_id}/reactions`, { reaction_type: 'resonance' }));
  await ada.waitFor({ type: EVENT.pattern, state_key: pattern_id });
  await ok(commons.admin.post(`/api/patterns/${pattern_id}/retire`, { reason: 'Outgrown.' }));
  await commons.relayed();

  const isOurs = ({ sender, type }: RoomEvent) =>
    sender !== ada.id && (TYPES.has(type) || type.startsWith(NS));
  const written = [...(await ada.history(blackboard, isOurs)), ...(await ada.history(broadcast, isOurs))];
  // A nudge and a task's events take a second server, so the tests of links show them.
  expect(new Set([...written.map(({ type }) => type), TYPE.nudge, ...Object.values(TASK_EVENT)])).toEqual(
    TYPES,
  );
  expect(faultsIn(written)).toEqual([]);
});
