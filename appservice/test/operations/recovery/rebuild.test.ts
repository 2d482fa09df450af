import { beforeAll, describe, expect, test } from '@jest/globals';
import pg from 'pg';
import { lifetimeOf } from '../../../src/domain/retention.ts';
import { type Commons, emptyDatabase, ok, onCleanup, startCommons, until } from '../../support/index.ts';
import { type Export, exportOf, moveTests } from './moving.ts';
import { blurred, list, omitting, pictureOf, run } from './picture.ts';
import { AWKWARD, react, say, type Story, tellStory } from './story.ts';

let commons: Commons;
let story: Story;
let exported: Export;

beforeAll(async () => {
  commons = await startCommons({ faults: true });
  story = await tellStory(commons);
  exported = await exportOf(commons, story);
});

/** Without presence and read marks, and with the times that Matrix has by its own clock only as present or not. */
async function pictures(commons: Commons, story: Story) {
  const all = [];
  for (const { token } of [story.scout, story.weaver]) {
    const picture = omitting(await pictureOf(commons.as(token)), [
      'unread_count',
      'online',
      'last_seen',
      'last_read_at',
      'read_at',
    ]);
    picture.instances = blurred(omitting(picture.instances, ['status']), ['created_at']);
    picture.removed = blurred(picture.removed, ['created_at', 'removed_at']);
    all.push(blurred(picture, ['joined_at', 'edited_at', 'written_at', 'recorded_at']));
  }
  return all;
}

describe('moving to another server name', () => {
  moveTests(() => exported);
});

describe('verify', () => {
  test('finds nothing while writes only wait in the outbox', async () => {
    const { scout, weaver, team, edited, root } = story;
    const doomed = await say(scout, team, 'Soon deleted');
    await commons.relayed();
    const fault = commons.toSynapse.refuse(/^(PUT|POST) .*\/rooms\//, { status: 429 });
    await say(scout, team, 'Still waiting');
    await ok(scout.delete(`/api/messages/${doomed.message_id}`));
    await ok(weaver.patch(`/api/messages/${edited.message_id}`, { content: 'Fourth wording' }));
    await react(scout, root, 'acknowledge');
    await ok(scout.patch(`/api/channels/${team}`, { description: 'More maps' }));
    await ok(
      scout.post(`/api/channels/${team}/members`, { instance_id: 'agent_reasoning', role: 'observer' }),
    );

    const { code, stdout } = await run(commons, 'verify').ended;
    fault.lift();
    expect(stdout).toMatch(/^Compared \d+ channels and \d+ events\. Differences: none\.\n7 writes wait/);
    expect(code).toBe(0);
    await commons.relayed();
  });
});

describe('rebuild', () => {
  test('is refused while the Commons runs, and for a database that is not empty', async () => {
    commons.restoreAfterTest();
    expect(await run(commons, 'rebuild', '--replace').ended).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('in use'),
    });
    await commons.service.stop();
    expect(await run(commons, 'rebuild').ended).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('--replace'),
    });
  });

  test('mends with --replace what verify finds, and keeps the tokens', async () => {
    const { team, root, edited, file, promoted, open, ada } = story;
    const before = await pictures(commons, story);
    await commons.service.stop();
    const plant = (text: string, ...values: string[]) => commons.sql(text, values);
    await plant("UPDATE channel_messages SET content = 'Forged' WHERE message_id = $1", edited.message_id);
    await plant('DELETE FROM channel_messages WHERE message_id = $1', file.message_id);
    await plant(
      "DELETE FROM message_reactions WHERE message_id = $1 AND instance_id = 'weaver'",
      root.message_id,
    );
    await plant(
      "INSERT INTO message_reactions VALUES (DEFAULT, $1, 'rogue', 'question', true)",
      root.message_id,
    );
    await plant(
      `INSERT INTO channel_messages (message_id, channel_id, sender_id, sender_type, content, nonce, seq, delivery)
       VALUES ('invented', $1, 'rogue', 'agent', 'Never said', 'n', 1, 'delivered')`,
      team,
    );
    await plant(
      "UPDATE channel_members SET membership = 'join', role = 'owner' WHERE channel_id = $1 AND instance_id = 'rogue'",
      team,
    );
    await plant("UPDATE channels SET name = 'Wrong', pattern_threshold = 9 WHERE channel_id = $1", team);
    await plant("UPDATE patterns SET description = 'Wrong' WHERE pattern_id = $1", promoted.pattern_id);
    await plant('DELETE FROM patterns WHERE pattern_id = $1', open.pattern_id);
    await plant("UPDATE instance_presence SET instance_name = 'Wrong' WHERE instance_id = 'rogue'");
    const [lost] = await plant(
      'DELETE FROM channels WHERE $1 = ANY (dm_pair) RETURNING channel_id, room_id',
      ada.id,
    );
    const head = await commons.sql('SELECT * FROM feed_head');

    const { code, stdout } = await run(commons, 'verify').ended;
    expect(stdout.split('\n').slice(0, -2).sort()).toEqual(
      [
        'blackboard_global: the profile of rogue differs in instance_name',
        `${String(lost?.channel_id)}: its room ${String(lost?.room_id)} is not in the mirror`,
        ...[
          `message ${edited.message_id} differs in its text`,
          `message ${file.message_id} of scout (EVENT) is not in the mirror`,
          `weaver's "insight" on message ${root.message_id} is not in the mirror`,
          `rogue's "question" on message ${root.message_id} is not in Matrix`,
          'message invented of rogue is not in Matrix',
          'the membership of rogue is ban in Matrix and join in the mirror',
          'the role of rogue is member in Matrix and owner in the mirror',
          'its name differs',
          'its settings differ in pattern_threshold',
          `pattern ${promoted.pattern_id} differs in description`,
          `the proposal on message ${open.message_id} is not in the mirror`,
        ].map((line) => `${team}: ${line}`),
      ]
        .sort()
        .map((line) =>
          line.includes('EVENT') ? expect.stringContaining(line.split('EVENT')[0] ?? '') : line,
        ),
    );
    expect(code).toBe(2);
    expect(await commons.sql('SELECT * FROM feed_head')).toEqual(head);

    expect(await run(commons, 'rebuild', '--replace').ended).toMatchObject({ code: 0 });
    await commons.service.start();
    expect(await commons.sql("SELECT FROM schedules WHERE status = 'active'")).toHaveLength(2);
    expect(await pictures(commons, story)).toEqual(before);
  });
});

/** Also after it was killed halfway, and with no write to Matrix. */
async function expectEmptyDatabaseFilled(commons: Commons, story: Story): Promise<void> {
  await commons.relayed();
  const before = await pictures(commons, story);
  const eventsInMatrix = () => commons.synapseSql('SELECT count(*) FROM events');
  await commons.service.stop();
  const url = await emptyDatabase();
  commons.configure({ database: { url } });
  const pool = new pg.Pool({ connectionString: url }).on('error', () => undefined);
  onCleanup(() => pool.end());
  const [events, requests] = [await eventsInMatrix(), commons.toSynapse.requests.length];

  const fault = commons.toSynapse.hold(new RegExp(`${story.room}/event/`));
  const first = run(commons, 'rebuild');
  await fault.struck();
  await first.ctrlC();
  const second = run(commons, 'rebuild');
  await fault.struck(fault.hits.length + 1);
  await pool.query(
    `SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_database d ON d.oid = database
     WHERE locktype = 'advisory' AND objid = 1 AND datname = current_database()`,
  );
  expect(await second.ended).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/kept others off the database was lost; run `commons rebuild` again/),
  });
  fault.lift();
  expect(await run(commons, 'serve').ended).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('commons rebuild'),
  });

  const { code, stdout, stderr } = await run(commons, 'rebuild').ended;
  expect(stderr).toMatch(/Replaying events: (\d+) of \1\n/);
  expect(stdout).toMatch(
    /^Rebuilt 9 instances, 10 channels and 7 patterns from \d+ events\.\nMatrix holds no/,
  );
  expect(code).toBe(0);
  expect(commons.toSynapse.requests.slice(requests).filter(({ method }) => method !== 'GET')).toEqual([]);
  for (const table of ['outbox', 'inbox_items', 'pending_commands', 'feed', 'audit_log'])
    expect((await pool.query(`SELECT * FROM ${table}`)).rows).toEqual([]);

  await commons.service.start();
  expect((await story.scout.get('/api/me')).status).toBe(401);
  [story.scout, story.weaver] = [await tokenFor('scout'), await tokenFor('weaver')];
  await commons.relayed();
  expect(await pictures(commons, story)).toEqual(before);
  expect((await ok(story.scout.get(`/api/messages/${story.root.message_id}`))).metadata).toEqual(AWKWARD);
  expect(await eventsInMatrix()).toEqual(events);
  expect(await run(commons, 'verify').ended).toMatchObject({ code: 0 });

  async function tokenFor(id: string) {
    const { instance_type } = await ok(commons.admin.get(`/api/instances/${id}`));
    return commons.agent(id, { instance_type });
  }
}

/** Cursors from before a rebuild expire, and the Commons goes on from where it was. */
async function expectToGoOn(commons: Commons, story: Story, cursor: string): Promise<void> {
  const { scout, ada, room, open } = story;
  for (const since of [cursor, cursor.split('-')[1]])
    expect((await scout.get(`/api/events?wait=0&since=${String(since)}`)).body).toMatchObject({
      error: { code: 'cursor_expired' },
    });
  expect(await list(scout, 'inbox?peek=true')).toEqual([]);

  const { event_id } = await ok(scout.get<{ event_id: string }>(`/api/messages/${open.message_id}`));
  await ada.react(room, event_id, '🌀');
  await until(
    'the promotion',
    async () => (await ok(scout.get(`/api/patterns/${open.pattern_id}`))).status === 'promoted',
  );
  // The mirror knows the events behind a message, so a deletion reaches its edits.
  await ok(story.weaver.delete(`/api/messages/${story.edited.message_id}`));
  await commons.relayed();
  expect(JSON.stringify(await ada.history(room))).not.toContain('wording');
}

async function expectErasedAndExpiredToStayGone(commons: Commons, story: Story): Promise<void> {
  const { scout, ada, promoted, team } = story;
  const brief = { channel_type: 'team', name: 'Brief', is_public: true };
  const { channel_id } = await ok(scout.post<{ channel_id: string }>('/api/channels', brief));
  await say(scout, channel_id, 'Short-lived');
  const expiry = Date.now() + lifetimeOf(0.001);
  await commons.relayed();
  await ok(scout.patch(`/api/channels/${channel_id}`, { retention_hours: 0.001 }));
  const erasure = `/api/instances/${encodeURIComponent(ada.id)}/erasure`;
  await ok(commons.admin.post(erasure, {}));
  await until('the erasure', async () => (await ok(commons.admin.get(erasure))).finished_at);
  await commons.relayed();
  const { voters } = await ok(scout.get(`/api/patterns/${promoted.pattern_id}`));
  expect(voters).not.toContain(ada.id);
  await until('its expiry', () => Date.now() > expiry);
  await commons.service.stop();
  commons.configure({ database: { url: await emptyDatabase() } });
  expect(await run(commons, 'rebuild').ended).toMatchObject({ code: 0 });
  // With no sweep to hide what the rebuild has done.
  commons.configure({ retention: { sweep_seconds: 100_000 } });
  await commons.service.start();

  const { channels, patterns } = await pictureOf(await commons.agent('scout'));
  const messages = channels.flatMap((channel) => channel.messages);
  expect(messages.filter((one) => one.sender_id === ada.id || one.channel_id === channel_id)).toEqual([]);
  expect(messages.filter((one) => one.channel_id === team)).not.toEqual([]);
  expect(JSON.stringify([patterns, messages.map((one) => one.reactions)])).not.toContain(ada.id);
  expect(patterns.find((one) => one.pattern_id === promoted.pattern_id)).toMatchObject({ voters });
}

// It replaces the database and erases a person, so it has a Commons of its own.
test('a lost database is rebuilt from Matrix and goes on, and what was erased or has expired does not come back', async () => {
  const own = await startCommons({ faults: true });
  const told = await tellStory(own);
  const { cursor } = await ok(told.scout.get<{ cursor: string }>('/api/events?wait=0'));
  await expectEmptyDatabaseFilled(own, told);
  await expectToGoOn(own, told, cursor);
  await expectErasedAndExpiredToStayGone(own, told);
  await own.stop();
}, 600_000);
