// A person on another homeserver, in an encrypted chat with one of our agents.
import { expect, test } from '@jest/globals';
import {
  ENCRYPTED_ROOM,
  heard,
  openChannel,
  placeOfRoom,
  say,
  shownTo,
} from '../../support/channel-steps.ts';
import { dumpOf } from '../../support/alone.ts';
import { inElement, knowsDevice } from '../../matrix/crypto/steps.ts';
import { here, sage, scout, there } from './servers.ts';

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
  for (const { config } of [here, there])
    expect((await dumpOf(String(config.homeserver.database_url))).includes('bilbybarn')).toBe(false);
});
