import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import type { MessageView } from '../../../src/domain/schemas/views.ts';
import { homeAt } from '../../../src/stack/home.ts';
import { commonsCommand, emptyDatabase, ok, scratchFolder, startCommons } from '../../support/index.ts';

const MESSAGES = '/api/channels/blackboard_global/messages';

test('what was pending in a backup is not sent twice to a homeserver that has long since taken it', async () => {
  const commons = await startCommons({
    faults: true,
    config: { announcements: { emergence: false, welcome: false } },
  });
  const [scout, ada] = await Promise.all([commons.agent('scout'), commons.person('ada')]);
  const room = await ada.join(commons.alias('blackboard_global'));
  await commons.relayed();
  const config = ['--config', homeAt(commons.folder).serviceConfig];
  const backup = join(scratchFolder(), 'backup');

  const held = commons.toSynapse.hold(/PUT .*\/send\//);
  const said = ['one', 'two', 'three'];
  for (const content of said) await ok(scout.post(MESSAGES, { content }));
  expect(await commonsCommand(['backup', backup, ...config]).ended).toMatchObject({ code: 0 });
  held.lift();
  await commons.relayed();
  await ada.say(room, 'after the backup');

  // Synapse forgets a transaction id after a day.
  await Promise.all([commons.service.stop(), commons.synapse.stop()]);
  await commons.synapseSql('DELETE FROM event_txn_id_device_id');
  await commons.synapse.start();

  const url = await emptyDatabase();
  const restored = await commonsCommand(['restore', backup, ...config], {
    env: { COMMONS_DATABASE_URL: url },
  }).ended;
  expect(restored).toMatchObject({ code: 0, stderr: '' });
  commons.configure({ database: { url } });
  await commons.service.start();
  await commons.relayed();

  const { messages } = await ok(scout.get<{ messages: MessageView[] }>(MESSAGES));
  expect(messages.map((one) => one.content).reverse()).toEqual([...said, 'after the backup']);
  expect((await ada.history(room, { type: 'm.room.message' })).map((event) => event.content.body)).toEqual([
    ...said,
    'after the backup',
  ]);
});
