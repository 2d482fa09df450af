// The ledger on PostgreSQL alone: what jobs that share a commit may and may not do to each other.
import { beforeEach, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { configSchema } from '../../src/config/schema.ts';
import { BLACKBOARD } from '../../src/domain/ids.ts';
import { Names } from '../../src/domain/names.ts';
import { FEATURES } from '../../src/features/index.ts';
import { seed } from '../../src/ledger/arrival.ts';
import { purgeArchived } from '../../src/ledger/deadlines.ts';
import { Ledger } from '../../src/ledger/ledger.ts';
import { newMessage, postMessage } from '../../src/ledger/messages.ts';
import type { Tx } from '../../src/ledger/tx.ts';
import { getChannel, unreadCounts, updateChannel } from '../../src/store/channels.ts';
import { closeDatabase, type Db, openDatabase, rows } from '../../src/store/database.ts';
import { migrate } from '../../src/store/migrations.ts';
import { isOutage } from '../../src/store/pool.ts';
import { emptyDatabase, onTestEnd } from '../support/index.ts';

const [READER, WRITER] = ['agent_reasoning', 'agent_evaluation'];

let db: Db, ledger: Ledger;

// A database for each test, since most of them change its schema.
beforeEach(async () => {
  const token = 'a'.repeat(16);
  const config = configSchema.parse({
    appservice: { as_token: token, hs_token: token },
    api: { admin_token: token },
    database: { url: await emptyDatabase() },
  });
  db = openDatabase(config.database.url, config.encryption, () => undefined);
  onTestEnd(() => closeDatabase(db));
  await migrate(db);
  ledger = new Ledger(db, config, new Names('commons', 'localhost'), FEATURES);
  await ledger.write(seed);
});

const post = (tx: Tx, content: string, by = WRITER) =>
  postMessage(
    tx,
    newMessage({ channelId: BLACKBOARD, by, content, messageType: 'text', metadata: {} }),
    null,
  );

/** The first job of a quiet ledger runs alone, and the rest then share a batch. */
async function together(...jobs: ((tx: Tx) => Promise<unknown>)[]) {
  const [, ...outcomes] = await Promise.allSettled(
    [() => Promise.resolve(), ...jobs].map((job) => ledger.write<unknown>(job)),
  );
  return outcomes;
}

async function stored(prefix: string): Promise<string[]> {
  const sql = 'SELECT content FROM channel_messages WHERE starts_with(content, ?) ORDER BY created_at';
  return (await rows<{ content: string }>(db, sql, [prefix])).map(({ content }) => content);
}

test.each([
  ['alone', ['alone 0']],
  ['shared', ['shared 1', 'shared 0', 'shared 2']],
])('a write that fails with nobody waiting costs only its own job: %s', async (name, texts) => {
  await rows(db, `ALTER TABLE channel_messages ADD CHECK (content <> '${name} 0')`);
  const outcomes = await together(...texts.map((text) => (tx: Tx) => post(tx, text)));
  expect(outcomes).toMatchObject(
    texts.map((text) => (text.endsWith('0') ? { reason: { code: '23514' } } : { status: 'fulfilled' })),
  );
  expect(await stored(name)).toEqual(texts.filter((text) => !text.endsWith('0')));
});

test('a job that hides a failed statement is refused, and the others are committed', async () => {
  const rename = (tx: Tx) => updateChannel(tx.db, BLACKBOARD, { name: 'beside' });
  const outcomes = await together(rename, (tx) => rows(tx.db, 'SELECT 1 / 0').catch(() => null));
  expect(await getChannel(db, BLACKBOARD)).toMatchObject({ name: 'beside' });
  expect(outcomes).toMatchObject([{ status: 'fulfilled' }, { status: 'rejected' }]);
});

test('a job reads what the one before it wrote, and nothing of one that was refused', async () => {
  const name = async (tx: Tx) => (await getChannel(tx.db, BLACKBOARD))?.name;
  const rename = (to: string) => async (tx: Tx) => {
    await name(tx);
    await updateChannel(tx.db, BLACKBOARD, { name: to });
    await post(tx, `seen ${String(await name(tx))}`);
    if (to === 'refused') throw new Error('No.');
  };
  const outcomes = await together(rename('kept'), rename('refused'), name);
  expect(outcomes).toMatchObject([{ status: 'fulfilled' }, { status: 'rejected' }, { value: 'kept' }]);
  expect(await stored('seen')).toEqual(['seen kept']);
});

test('a connection whose statements a newer schema has outdated is replaced', async () => {
  await getChannel(db, BLACKBOARD);
  await rows(db, 'ALTER TABLE channels ADD later int');
  const read = (): Promise<unknown> =>
    getChannel(db, BLACKBOARD).catch((error: unknown) => isOutage(error) && read());
  expect(await read()).toHaveProperty('later');
});

test('unread counts kept in blocks equal a plain count, whatever happens to the messages', async () => {
  const seq = fc
    .integer({ min: 0, max: 6 })
    .chain((block) => fc.integer({ min: -1, max: 1 }).map((off) => Math.max(1, block * 32_768 + off)));
  const changes = [
    'deleted_at = now()',
    "delivery = 'failed'",
    "delivery = 'delivered', seq = seq + 40000",
    `hidden_for = hidden_for || '${READER}'::text`,
    `hidden_for = hidden_for || '${WRITER}'::text`,
  ].map((change) => `UPDATE channel_messages SET ${change}`);
  const story = fc.record({
    posts: fc.array(fc.tuple(fc.constantFrom(READER, WRITER), seq), { minLength: 3 }),
    steps: fc.array(fc.tuple(fc.constantFrom(...changes, 'DELETE FROM channel_messages'), fc.nat(6)), {
      maxLength: 3,
    }),
    marker: seq,
  });
  await fc.assert(
    fc.property(story, async ({ posts, steps, marker }) => {
      for (const [by, place] of posts) {
        const { message_id } = await ledger.write((tx) => post(tx, 'counted', by));
        await rows(db, 'UPDATE channel_messages SET seq = ? WHERE message_id = ?', [place, message_id]);
      }
      for (const [statement, some] of steps) await rows(db, `${statement} WHERE id % 7 = ?`, [some]);
      await rows(db, 'UPDATE channel_members SET last_read_seq = ?', [marker]);
      const [plain] = await rows<{ count: number }>(
        db,
        `SELECT count(*) FROM channel_messages WHERE channel_id = ? AND seq > ? AND deleted_at IS NULL
           AND delivery <> 'failed' AND sender_id <> ? AND NOT ? = ANY (hidden_for)`,
        [BLACKBOARD, marker, READER, READER],
      );
      const counted = (await unreadCounts(db, READER)).find(({ channel_id }) => channel_id === BLACKBOARD);
      expect(counted?.unread_count).toBe(plain?.count);
    }),
    { seed: 9, numRuns: 25 },
  );
});

test('other writes are committed while a long history is purged', async () => {
  await ledger.write(async (tx) => {
    for (let count = 0; count < 350; count++) await post(tx, 'old');
    const archived = { archived_at: new Date(0), archive_confirmed_at: new Date(0) };
    await updateChannel(tx.db, BLACKBOARD, { ...archived, is_persistent: false, room_id: '!old:localhost' });
  });
  await rows(
    db,
    "INSERT INTO matrix_events (room_id, event_id, kind) SELECT '!old:localhost', n, 'message' FROM generate_series(1, 2500) n",
  );
  const purged = purgeArchived(ledger);

  const seen: number[] = [];
  const countOld = (tx: Tx) => rows(tx.db, "SELECT FROM channel_messages WHERE content = 'old'");
  while (seen.at(-1) !== 0 && seen.length < 10_000) seen.push((await ledger.write(countOld)).length);
  await purged;
  expect(seen.filter((count) => count > 0 && count < 350)).not.toEqual([]);
  expect(await getChannel(db, BLACKBOARD)).toBeNull();
  expect(await rows(db, 'SELECT FROM matrix_events')).toEqual([]);
});
