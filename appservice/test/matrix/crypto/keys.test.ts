import { beforeAll, expect, test } from '@jest/globals';
import { accept, eventOf, heard, messageOf, reaches, say } from '../../support/channel-steps.ts';
import {
  Api,
  type Commons,
  eventually,
  ok,
  onTestEnd,
  type Person,
  startCommons,
  until,
} from '../../support/index.ts';
import { handMade } from '../../support/message-steps.ts';
import { leads, startReplica, through } from '../../support/replica.ts';
import {
  converse,
  encryptedPlace,
  encryptedRoom,
  inElement,
  knowsDevice,
  publishedKeys,
  QUIET,
  reads,
  sessionOf,
  textsIn,
} from './steps.ts';

const DEVICE_SYNC = /^GET .*\/sync\?.*device_id/;

let commons: Commons;
let ada: Person;

beforeAll(async () => {
  commons = await startCommons({
    faults: true,
    config: { ...QUIET, encryption: { devices_in_advance: true } },
  });
  ada = await inElement(commons, 'ada');
});

/** Keeps a person's room keys from leaving their client, until they are let go. */
function withholdKeys(person: Person): () => Promise<void> {
  const { http } = person.client;
  const request = http.authedRequest.bind(http);
  const held: (() => Promise<unknown>)[] = [];
  http.authedRequest = ((...args: Parameters<typeof request>) => {
    if (!args[1].includes('/sendToDevice/')) return request(...args);
    held.push(() => request(...args));
    return Promise.resolve('{}');
  }) as typeof request;
  const letGo = async () => {
    http.authedRequest = request;
    for (const send of held.splice(0)) await send();
  };
  onTestEnd(letGo);
  return letGo;
}

const parkedIn = (room: string) =>
  commons.sql<{ attempts: number }>('SELECT attempts FROM parked_events WHERE room_id = $1', [room]);

test('an agent whose devices are deleted, as a password reset does, gets new ones under the same identity', async () => {
  const agent = await commons.agent('reset');
  const place = await encryptedPlace(ada, agent);
  await converse(ada, agent, place, 'Before the reset');
  const before = await publishedKeys(ada, agent.matrixId);
  const devices = ['COMMONS', ...before.devices];
  await ok(
    commons.synapseAdmin.post(`/_synapse/admin/v2/users/${agent.matrixId}/delete_devices`, { devices }),
  );

  await eventOf(agent, await say(agent, place, 'After the reset'));
  await knowsDevice(ada, agent.matrixId);
  // The new device is signed a moment after it appears, and the agent's next message waits for that.
  await eventOf(agent, await say(agent, place, 'With a new device'));
  const after = await publishedKeys(ada, agent.matrixId);
  expect(after.devices).not.toEqual(before.devices);
  expect(after.identity).toEqual(before.identity);
  await ada.crypto.forceDiscardSession(place.room);
  expect(await heard(agent, ada, place, 'Still there?')).toMatchObject({ content: 'Still there?' });
  await ada.waitFor({ room_id: place.room, content: { body: 'With a new device' } });
  expect((await ok(commons.as().get('/readyz'))).problems).toContain('device_deleted');
});

test('a person and two agents talk, and the homeserver sees only how their events relate', async () => {
  const [scout, sage] = await Promise.all([commons.agent('scout'), commons.agent('sage')]);
  const place = await encryptedPlace(ada, scout, sage);
  const question = await heard(scout, ada, place, 'Where is the ford?');
  const answer = await say(sage, place, 'By the mill.', { parent_message_id: question.message_id });
  const answerEvent = await eventOf(sage, answer);
  await ok(sage.patch(`/api/messages/${answer}`, { content: 'Below the mill.' }));
  await ada.waitFor({ encrypted: true, content: { 'm.new_content': { body: 'Below the mill.' } } });
  await reads(ada, scout, place, 'I agree.');

  expect(await textsIn(scout, place)).toEqual(['Where is the ford?', 'Below the mill.', 'I agree.']);
  const sent = await ada.rawHistory(
    place.room,
    (event) => event.sender === sage.matrixId && !('state_key' in event),
  );
  expect(sent).toMatchObject([
    {
      type: 'm.room.encrypted',
      content: { 'm.relates_to': { 'm.in_reply_to': { event_id: question.event_id } } },
    },
    {
      type: 'm.room.encrypted',
      content: { 'm.relates_to': { rel_type: 'm.replace', event_id: answerEvent } },
    },
  ]);
  expect(JSON.stringify(await ada.rawHistory(place.room))).not.toMatch(/the ford|the mill|I agree/);
  expect(commons.service.log()).not.toMatch(/the ford|the mill|I agree/);
});

test('the bot answers a command in an encrypted room that has no agent', async () => {
  const room = await encryptedRoom(ada, [commons.botId]);
  await ada.say(room, '!commons help');
  const answer = await ada.waitFor({ room_id: room, sender: commons.botId, content: { body: /!commons/ } });
  expect(await ada.shieldOf(room, answer.event_id)).toBeNull();
  expect(ada.client.getRoom(room)?.getMembers()).toHaveLength(2);
});

test('a second device reads at once, and someone who is removed cannot read what follows', async () => {
  const [guide, bea] = await Promise.all([commons.agent('guide'), inElement(commons, 'bea')]);
  const place = await encryptedPlace(ada, guide);
  await ada.client.invite(place.room, bea.id);
  await accept(bea, place.room);
  await reads(bea, guide, place, 'Welcome.');

  const phone = await commons.secondDevice(bea);
  const before = await reads(phone, guide, place, 'Now on two devices.');
  await until('the room on the phone', () => phone.client.getRoom(place.room));
  await heard(guide, phone, place, 'From my phone.');

  // The Commons has not been told of the removal when the agent speaks.
  const pushes = commons.toService.hold(/^PUT .*\/transactions\//);
  onTestEnd(() => {
    pushes.lift();
  });
  await ada.client.kick(place.room, bea.id);
  const after = await reads(ada, guide, place, 'Between us.');
  pushes.lift();

  // Even with the ciphertext, which a homeserver of her own could keep giving her.
  const sessions = (await bea.crypto.exportRoomKeys()).map((key) => key.session_id);
  const sessionIn = async (id: string): Promise<unknown> =>
    (await ada.client.fetchRoomEvent(place.room, id)).content?.session_id;
  await eventually(async () => {
    expect((await bea.crypto.exportRoomKeys()).map((key) => key.session_id)).toContain(
      await sessionIn(before),
    );
  });
  expect(await sessionIn(after)).not.toBe(await sessionIn(before));
  expect(sessions).not.toContain(await sessionIn(after));
  const sharing = commons.toSynapse.requests.findLast(({ path }) =>
    path.includes('/sendToDevice/m.room.encrypted'),
  );
  expect(Object.keys((JSON.parse(sharing?.body ?? '') as { messages: object }).messages)).toEqual([ada.id]);
});

test('a message without its key waits, its sender is told, and it arrives once when the key does', async () => {
  const patient = await commons.agent('patient');
  const place = await encryptedPlace(ada, patient);
  const socket = await patient.connect();
  const letGo = withholdKeys(ada);
  const eventId = await ada.say(place.room, 'Are you there?');
  const regretted = await ada.say(place.room, 'Never mind.');
  await until('both to be parked', async () => (await parkedIn(place.room)).length === 2);
  await ada.client.redactEvent(place.room, regretted);
  await until('one to be dropped', async () => (await parkedIn(place.room)).length === 1);
  expect(await textsIn(patient, place)).toEqual([]);

  await commons.sql('UPDATE parked_events SET attempts = 6, due_at = now() WHERE room_id = $1', [place.room]);
  const notice = { room_id: place.room, content: { body: /^ada, no agent could read a message of yours/ } };
  await ada.waitFor(notice);

  await letGo();
  await commons.sql('UPDATE parked_events SET due_at = now() WHERE room_id = $1', [place.room]);
  expect(await messageOf(patient, place, eventId)).toMatchObject({ content: 'Are you there?' });
  await commons.push('again', [await ada.client.fetchRoomEvent(place.room, eventId)]);
  await heard(patient, ada, place, 'Good.');
  await socket.waitFor({ type: 'message', message: { content: 'Good.' } });
  expect(socket.all({ type: 'message', message: { content: 'Are you there?' } })).toHaveLength(1);
  expect(await textsIn(patient, place)).toEqual(['Are you there?', 'Good.']);
  expect(await parkedIn(place.room)).toEqual([]);
  expect(await ada.history(place.room, notice)).toHaveLength(1);
});

test('what was said before an agent came is not waited for', async () => {
  const newcomer = await commons.agent('newcomer');
  const room = await encryptedRoom(ada, []);
  await ada.say(room, 'Before anyone came.');
  await ada.client.invite(room, newcomer.matrixId);
  await reaches(ada, { room }, newcomer.matrixId, 'join');
  await eventually(async () => {
    expect(
      await commons.sql('SELECT due_at, owes_notice FROM parked_events WHERE room_id = $1', [room]),
    ).toEqual([{ due_at: null, owes_notice: false }]);
  });
});

test('ciphertext cannot redact a message, or pass for that of another sender', async () => {
  const careful = await commons.agent('careful');
  const place = await encryptedPlace(ada, careful);
  const kept = await heard(careful, ada, place, 'This stays.');
  const original = await ada.client.fetchRoomEvent(place.room, kept.event_id ?? '');

  // The SDK would send a redaction plain, so its crypto is asked directly.
  const { MatrixEvent } = await import('matrix-js-sdk');
  const redaction = new MatrixEvent(
    handMade(place.room, ada.id, 'm.room.redaction', { redacts: kept.event_id }),
  );
  const backend = ada.crypto as unknown as { encryptEvent(event: unknown, room: unknown): Promise<void> };
  await backend.encryptEvent(redaction, ada.client.getRoom(place.room));
  await commons.push('forged', [
    handMade(place.room, ada.id, 'm.room.encrypted', redaction.getWireContent()),
    handMade(place.room, '@mallory:localhost', 'm.room.encrypted', { ...original.content }),
    handMade(place.room, ada.id, 'm.room.encrypted', { session_id: 7, ciphertext: [] }),
  ]);
  expect(await parkedIn(place.room)).toHaveLength(2);
  await commons.sql('DELETE FROM parked_events WHERE room_id = $1', [place.room]);
  await heard(careful, ada, place, 'Still here.');
  expect(await textsIn(careful, place)).toEqual(['This stays.', 'Still here.']);
});

test('a kill at each step of making, receiving and sending loses no key and doubles no message', async () => {
  commons.restoreAfterTest();
  /** The homeserver has acted on the request, and the Commons dies without the answer. */
  async function killedAt<Result>(request: RegExp, cause: () => Promise<Result>): Promise<Result> {
    const fault = commons.toSynapse.holdAnswer(request, { times: 1 });
    const result = await cause();
    await fault.struck();
    await commons.service.kill();
    fault.lift();
    await commons.service.start();
    return result;
  }
  const hardy = await killedAt(/^POST .*\/keys\/upload\?.*hardy/, () => commons.agent('hardy'));
  await until('a device that is whole', async () => {
    return (await commons.sql("SELECT FROM devices WHERE instance_id = 'hardy' AND usable")).length > 0;
  });
  const place = await encryptedPlace(ada, hardy);
  const published = await publishedKeys(ada, hardy.matrixId);

  await messageOf(hardy, place, await killedAt(DEVICE_SYNC, () => ada.say(place.room, 'one')));
  const two = await killedAt(/^PUT .*\/sendToDevice\//, () => say(hardy, place, 'two'));
  await eventOf(hardy, two);
  const three = await killedAt(/^PUT .*\/send\/m.room.encrypted/, () => say(hardy, place, 'three'));
  await converse(ada, hardy, place, 'four');

  const said = ['one', 'two', 'three', 'four?', 'four!'];
  expect(await textsIn(hardy, place)).toEqual(said);
  expect((await ada.history(place.room, { encrypted: true })).map(({ content }) => content.body)).toEqual(
    said,
  );
  expect(await ada.rawHistory(place.room, { type: 'm.room.encrypted' })).toHaveLength(said.length);
  expect(await publishedKeys(ada, hardy.matrixId)).toEqual(published);
  // No session for sending outlives its process.
  const later = await say(hardy, place, 'five');
  expect(await sessionOf(ada, hardy, place, later)).not.toBe(await sessionOf(ada, hardy, place, three));
});

test('a replica that follows decrypts a push, and goes on with the same device when it leads', async () => {
  commons.restoreAfterTest();
  const steady = await commons.agent('steady');
  const place = await encryptedPlace(ada, steady);
  await converse(ada, steady, place, 'Before');
  const published = await publishedKeys(ada, steady.matrixId);
  const replica = await startReplica(commons);
  onTestEnd(() => replica.service.kill());
  const there = through(replica, steady);

  commons.toService.hold(/^PUT .*\/transactions\//);
  const pushToReplica = async (text: string) => {
    await ada.crypto.forceDiscardSession(place.room);
    const event = await ada.client.fetchRoomEvent(place.room, await ada.say(place.room, text));
    const synapse = new Api(replica.url, commons.config.appservice.hs_token);
    await ok(synapse.put(`/_matrix/app/v1/transactions/${encodeURIComponent(text)}`, { events: [event] }));
    await messageOf(there, place, event.event_id ?? '');
  };
  await pushToReplica('To the follower');
  expect(leads(replica)).toBe(false);

  await commons.service.kill();
  await until('a new leader', () => leads(replica));
  await reads(ada, there, place, 'From the new leader');
  await pushToReplica('To the new leader');
  expect(await publishedKeys(ada, steady.matrixId)).toEqual(published);
  await replica.service.kill();
});

test('a notice that goes ahead of an approval is encrypted too, and takes the answer', async () => {
  await commons.reconfigure({ relay: { notice_after_entries: 1 } });
  const asker = await commons.agent('impatient');
  const place = await encryptedPlace(ada, asker);
  await commons.relayed();
  const held = commons.toSynapse.hold(/^PUT .*\/send\/m\.room\.encrypted/, { times: 1 });
  await say(asker, place, 'In the way.');
  await held.struck();
  const request = { content: 'May I open the quokka vault?', approvers: [ada.id], channel_id: place.id };
  const { approval_id } = await ok(asker.post<{ approval_id: string }>('/api/approvals', request));
  const { event_id } = await ada.waitFor({
    encrypted: true,
    content: { msgtype: 'm.text', body: /asks:[^]*quokka/ },
  });
  await ada.say(place.room, 'yes', { 'm.relates_to': { 'm.in_reply_to': { event_id } } });
  expect(await ok(asker.get(`/api/approvals/${approval_id}?wait=40`))).toMatchObject({ status: 'approved' });
  held.lift();
  await commons.relayed();
  expect(commons.toSynapse.requests.filter(({ body }) => body.includes('quokka'))).toEqual([]);
});
