import { beforeAll, expect, test } from '@jest/globals';
import { type Agent, type Commons, ok, type Person, startCommons } from '../support/index.ts';

let commons: Commons;
let scout: Agent;
let ada: Person;
let room: string;

beforeAll(async () => {
  commons = await startCommons({ faults: true });
  [scout, ada] = await Promise.all([commons.agent('scout'), commons.person('ada')]);
  room = await ada.join(commons.alias('blackboard_global'));
});

const post = (content: string) => ok(scout.post('/api/channels/blackboard_global/messages', { content }));
const frameWith = (text: string) => (frame: unknown) => JSON.stringify(frame).includes(text);

test('both directions pass through their proxies', async () => {
  const socket = await scout.connect();
  await socket.subscribe('blackboard_global');
  const sending = commons.toSynapse.hold(({ body }) => body.includes('from the agent'));
  const pushing = commons.toService.hold(({ body }) => body.includes('from the person'));
  await post('from the agent');
  await ada.say(room, 'from the person');
  await Promise.all([sending.struck(), pushing.struck()]);
  expect(await ada.history(room, { content: { body: 'from the agent' } })).toEqual([]);

  sending.lift();
  pushing.lift();
  await commons.relayed();
  const event = await ada.waitFor({ sender: scout.matrixId, content: { body: 'from the agent' } });
  await socket.waitFor(frameWith('from the person'));
  await ada.react(room, event.event_id, '💡');
  await socket.waitFor({ type: 'reaction' });
});

test('both servers come back from a kill with their data, and the person syncs on', async () => {
  const socket = await scout.connect();
  await Promise.all([commons.service.kill(), commons.synapse.kill()]);
  await socket.closed();
  await commons.service.start();
  await post('while Synapse is down');
  await commons.synapse.start();
  await ada.waitFor({ content: { body: 'while Synapse is down' } });
  expect(await ada.history(room, { content: { body: 'while Synapse is down' } })).toHaveLength(1);
});

test('a hand-made transaction reaches the database', async () => {
  const content = { msgtype: 'm.text', body: 'made by hand' };
  const event = { type: 'm.room.message', event_id: '$by-hand', room_id: room, sender: ada.id, content };
  expect(await commons.push('t1', [{ ...event, origin_server_ts: Date.now() }])).toMatchObject({
    status: 200,
  });
  expect(await commons.sql('SELECT FROM channel_messages WHERE content = $1', [content.body])).toHaveLength(
    1,
  );
});
