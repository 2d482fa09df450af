// A person on another homeserver, in an encrypted chat with one of our agents.
import { expect, test } from '@jest/globals';
import type { Sent } from '../../../src/domain/schemas/views.ts';
import {
  accept,
  ENCRYPTED_ROOM,
  eventOf,
  heard,
  messageOf,
  openChannel,
  placeOf,
  placeOfRoom,
  say,
  shownTo,
} from '../../support/channel-steps.ts';
import { link, openChannel as openShared } from '../../support/pair.ts';
import { eventually, ok } from '../../support/index.ts';
import { dumpOf } from '../../support/alone.ts';
import { inElement, knowsDevice } from '../../matrix/crypto/steps.ts';
import { here, pair, rover, sage, scout, there } from './servers.ts';

test('a person on another homeserver talks with agents in encrypted rooms that neither homeserver can read', async () => {
  const dora = await inElement(there, 'dora');
  const { room_id } = await dora.client.createRoom({
    ...ENCRYPTED_ROOM,
    is_direct: true,
    invite: [scout.matrixId],
  });
  await dora.waitFor({ room_id, state_key: scout.matrixId, content: { membership: 'join' } });
  const theirs = await placeOfRoom(scout, room_id);
  const ours = await openChannel(sage, [dora], { encrypted: true });

  for (const [agent, place] of [
    [scout, theirs],
    [sage, ours],
  ] as const) {
    await knowsDevice(dora, agent.matrixId);
    expect(await heard(agent, dora, place, 'Is the bilbybarn locked?')).toMatchObject({
      content: 'Is the bilbybarn locked?',
    });
    const answer = await shownTo(dora, agent, await say(agent, place, 'The bilbybarn is locked.'));
    expect(answer).toMatchObject({ encrypted: true, content: { body: 'The bilbybarn is locked.' } });
    expect(await dora.shieldOf(place.room, answer.event_id)).toBeNull();
  }

  const request = { content: 'May I open the bilbybarn?', approvers: [dora.id] };
  const { approval_id } = await ok(scout.post<{ approval_id: string }>('/api/approvals', request));
  const question = await shownTo(dora, scout, approval_id);
  expect(question.content.body).toContain('Reply with “approve” or “refuse”');
  // Her homeserver could have sent this.
  await dora.react(room_id, question.event_id, '❌');
  await dora.waitFor({ room_id, content: { body: /a reaction from another homeserver cannot decide/ } });
  await dora.say(room_id, 'approve');
  await eventually(async () => {
    expect(await ok(scout.get(`/api/approvals/${approval_id}`))).toMatchObject({ status: 'approved' });
  });

  for (const { config } of [here, there])
    expect((await dumpOf(String(config.homeserver.database_url))).includes('bilbybarn')).toBe(false);
});

test('what an agent says right after inviting them is readable for a person and an agent of another server', async () => {
  const erin = await inElement(here, 'erin');
  const invitation = there.toSynapse.hold(/^PUT .*\/m\.room\.member\/@erin/);
  const request = { channel_type: 'team', name: 'Early', encrypted: true, initial_members: [erin.id] };
  const place = await placeOf(rover, (await ok(rover.post<Sent>('/api/channels', request))).channel_id);
  await invitation.struck();
  const early = await eventOf(rover, await say(rover, place, 'Ahead of the invitation.'));
  invitation.lift();
  await accept(erin, place.room);
  await eventually(async () => {
    expect(await erin.history(place.room, { event_id: early })).toMatchObject([
      { content: { body: 'Ahead of the invitation.' } },
    ]);
  });

  // This agent has no device until its Commons hears of the invitation.
  const upload = there.toSynapse.hold(/^POST .*\/keys\/upload.*latecomer/);
  const latecomer = await there.agent('latecomer');
  const ours = await placeOf(
    sage,
    (await ok(sage.post<Sent>('/api/channels', { ...request, initial_members: [latecomer.matrixId] })))
      .channel_id,
  );
  const first = await say(sage, ours, 'Ahead of the device.');
  const theirs = await placeOfRoom(latecomer, ours.room);
  upload.lift();
  expect(await messageOf(latecomer, theirs, await eventOf(sage, first))).toMatchObject({
    content: 'Ahead of the device.',
  });
});

test("a task from an encrypted channel does not go to another server's agent", async () => {
  await link(pair, (await openShared(pair, scout, [])).room_alias, [rover]);
  const origin_message_id = await say(
    scout,
    await openChannel(scout, [], { encrypted: true }),
    'Count the stock',
  );
  const task = { description: 'Count the stock', agents: [rover.matrixId], origin_message_id };
  // Until its Commons has described it here, the agent is refused as unknown.
  await eventually(async () => {
    expect(await scout.post('/api/tasks', task)).toMatchObject({
      status: 403,
      body: { error: { message: expect.stringContaining('An encrypted task stays on this server') } },
    });
  });
});
