// The expiry of direct messages, on PostgreSQL alone, where nothing empties the outbox.
import { expect, test } from '@jest/globals';
import { configSchema } from '../../../src/config/schema.ts';
import { Names } from '../../../src/domain/names.ts';
import { FEATURES } from '../../../src/features/index.ts';
import { expireDirectMessages } from '../../../src/features/privacy/retention.ts';
import { seed } from '../../../src/ledger/arrival.ts';
import { ensureConversation } from '../../../src/ledger/channels.ts';
import { Ledger } from '../../../src/ledger/ledger.ts';
import { newMessage, postMessage } from '../../../src/ledger/messages.ts';
import { closeDatabase, openDatabase, rows } from '../../../src/store/database.ts';
import { migrate } from '../../../src/store/migrations.ts';
import { emptyDatabase, onTestEnd } from '../../support/index.ts';

test('a long history of direct messages expires 500 to a sweep, so that its redactions do not fill the outbox', async () => {
  const token = 'a'.repeat(16);
  const config = configSchema.parse({
    appservice: { as_token: token, hs_token: token },
    api: { admin_token: token },
    database: { url: await emptyDatabase() },
    retention: { direct_message_hours: 1 },
  });
  const db = openDatabase(config.database.url, config.encryption, () => undefined);
  onTestEnd(() => closeDatabase(db));
  await migrate(db);
  const ledger = new Ledger(db, config, new Names('commons', 'localhost'), FEATURES);
  await ledger.write(seed);
  await ledger.write(async (tx) => {
    const by = 'agent_reasoning';
    const { channel_id: channelId } = await ensureConversation(tx, by, 'agent_evaluation');
    const draft = { channelId, by, content: 'old', messageType: 'text', metadata: {} } as const;
    for (let count = 0; count < 510; count++) await postMessage(tx, newMessage(draft), null);
  });
  await rows(db, "UPDATE channel_messages SET created_at = created_at - interval '2 hours'");
  const left = () => rows(db, "SELECT FROM channel_messages WHERE content = 'old'");

  await expireDirectMessages(ledger);
  expect(await left()).toHaveLength(10);
  await expireDirectMessages(ledger);
  expect(await left()).toHaveLength(0);
});
