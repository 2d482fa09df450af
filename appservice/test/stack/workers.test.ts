// What only Synapse on workers can show. With SYNAPSE_WORKERS=1 the other stories run on the same set-up.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { BLACKBOARD, eventOf, heard, read, roomOf, say } from '../support/message-steps.ts';
import {
  type Agent,
  type Commons,
  commonsCommand,
  type Person,
  startCommons,
  until,
} from '../support/index.ts';

process.env.SYNAPSE_WORKERS = '1';

/** The relay gives an entry up after five 5xx from a homeserver that is otherwise well. */
const FATAL_ATTEMPTS = 5;

let commons: Commons;
let scout: Agent;
let ada: Person;
let room: string;

function worker(name: Parameters<NonNullable<Commons['workers']>['process']>[0]) {
  if (!commons.workers) throw new Error('Synapse is not on workers.');
  return commons.workers.process(name);
}

/** The addresses that the router has sent such requests to. */
const routed = (request: string) =>
  readFileSync(join(commons.folder, 'logs/router.log'), 'utf8')
    .split('\n')
    .filter((line) => line.includes(request))
    .map((line) => line.split(' ')[0]);

beforeAll(async () => {
  commons = await startCommons({ faults: true });
  [scout, ada] = await Promise.all([commons.agent('scout'), commons.person('ada')]);
  room = await ada.join(await roomOf(scout, BLACKBOARD));
  await commons.relayed();
});

test('the doctor finds nothing wrong', async () => {
  const config = join(commons.folder, 'run/service.yaml');
  const { stdout } = await commonsCommand(['doctor', '--config', config]).ended;
  expect(stdout).toMatch(/^ok +presence[^]*Nothing is wrong/m);
});

test('a retried transaction id meets the same worker, and rooms are shared out', async () => {
  const fault = commons.toSynapse.dropAnswer(({ body }) => body.includes('only once'), { times: 1 });
  // Or the echo would confirm it, and there would be no retry.
  const echo = commons.toService.hold(/transactions/);
  const before = routed('/send/m.room.message/').length;
  await eventOf(scout, await say(scout, BLACKBOARD, 'only once'));
  echo.lift();
  expect(fault.hits).toHaveLength(1);
  const [first, ...retries] = routed('/send/m.room.message/').slice(before);
  expect(retries).toEqual([first]);
  expect(await ada.history(room, { content: { body: 'only once' } })).toHaveLength(1);

  for (let n = 0; n < 40; n++) await commons.bot.get(`/_matrix/client/v3/rooms/!spread${n}:localhost/state`);
  expect(new Set(routed('!spread')).size).toBe(2);
});

test("a room's messages wait for its client worker, however well the main process is", async () => {
  const clients = [worker('client1'), worker('client2')];
  await Promise.all(clients.map((one) => one.kill()));
  const sent = await say(scout, BLACKBOARD, 'worth the wait');
  const attempts = async () =>
    (await commons.sql('SELECT FROM outbox WHERE attempts >= $1', [FATAL_ATTEMPTS])).length;
  await until('more tries than a refusal gets', attempts);
  await Promise.all(clients.map((one) => one.start()));
  await until('the delivery', async () => (await read(scout, sent)).delivery === 'delivered', {
    timeoutMs: 90_000,
  });
  expect(await ada.history(room, { content: { body: 'worth the wait' } })).toHaveLength(1);
});

test("a room's messages wait for its event persister", async () => {
  const persisters = [worker('persister1'), worker('persister2')];
  await Promise.all(persisters.map((one) => one.kill()));
  // Synapse tries for about a minute itself before it answers 502, so the earlier tries are given.
  // A 429 costs no attempt, and the relay reads the entry again before its next try.
  const fault = commons.toSynapse.refuse(({ body }) => body.includes('still here'), { status: 429 });
  const sent = await say(scout, BLACKBOARD, 'still here');
  await commons.sql('UPDATE outbox SET attempts = $1', [FATAL_ATTEMPTS]);
  const refused = fault.hits.length;
  await until('a try that has read the attempts', () => fault.hits.length > refused + 1);
  fault.lift();
  await until(
    'a try that a refusal would not get',
    async () => (await commons.sql('SELECT FROM outbox WHERE attempts > $1', [FATAL_ATTEMPTS])).length,
    { timeoutMs: 300_000 },
  );
  await Promise.all(persisters.map((one) => one.start()));
  await until('the delivery', async () => (await read(scout, sent)).delivery === 'delivered', {
    timeoutMs: 120_000,
  });
  expect(await ada.history(room, { content: { body: 'still here' } })).toHaveLength(1);
}, 480_000);

test('what is said while the pushing worker is away reaches agents after its return', async () => {
  const socket = await scout.connect();
  await socket.subscribe(BLACKBOARD);
  await worker('appservices').kill();
  await ada.say(room, 'into the void');
  await worker('appservices').start();
  await ada.say(room, 'and after');
  await heard(socket, 'into the void');
});
