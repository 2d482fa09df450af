// Makes a dump of this release's schema, which every later release must open whole.
// docs/internals/testing.md says when.
//
//   node bin/run.js appservice/test/operations/backup/make-dump.ts
import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import type { Sent } from '../../../src/domain/schemas/views.ts';
import { findPostgres } from '../../../src/stack/find-postgres.ts';
import { cleanUp } from '../../support/cleanup.ts';
import {
  type Agent,
  type Commons,
  type Fields,
  ok,
  startCluster,
  startCommons,
  until,
} from '../../support/index.ts';

/** A dump, and what the release that made it answered. */
export interface Dump {
  sql: string;
  /** Left out by a release that had none. */
  key?: string | null;
  tokens: Record<string, string>;
  answers: { as: string; path: string; body: Fields }[];
  /** A write that was made with an idempotency key. */
  repeatable: { as: string; path: string; request: Fields; key: string; body: Fields };
}

const BOARD = '/api/channels/blackboard_global';
const PRESENCE = /^(online|away|busy|offline)$/;

async function tellStory(commons: Commons) {
  const scout = await commons.agent('scout', {
    instance_name: 'Scout 🧭',
    metadata: { model: 'small', heat: 0.4 },
  });
  const [sage, ada] = [await commons.agent('sage'), await commons.person('ada')];
  const board = await ada.join(commons.alias('blackboard_global'));
  const post = (from: Agent, path: string, body: Fields) =>
    ok(from.post<Sent & Record<string, string>>(path, body));
  const feed = await ok(scout.get<{ cursor: string }>('/api/events'));

  const metadata = {
    tags: ['tide'],
    consciousness_state: { phase: 2, markers: ['curious'], uncertainty_level: 0.25 },
  };
  const root = await post(scout, `${BOARD}/messages`, {
    content: 'The tide\'s "turning" \\ 潮, @sage',
    metadata,
  });
  await ok(scout.patch(`/api/messages/${root.message_id}`, { content: 'The tide has turned 潮, @sage' }));
  await post(sage, `${BOARD}/messages`, { content: 'So I see.', parent_message_id: root.message_id });
  await post(sage, `/api/messages/${root.message_id}/reactions`, { reaction_type: 'insight' });
  await ok(
    sage.delete(`/api/messages/${(await post(sage, `${BOARD}/messages`, { content: 'A slip' })).message_id}`),
  );
  const stream = await post(sage, `${BOARD}/messages`, { content: 'Piece', stream: true });
  await post(sage, `/api/messages/${stream.message_id}/stream`, { text: ' by piece', done: true });
  await ok(
    scout.post(`${BOARD}/files?name=chart.txt`, Buffer.from('a chart'), { 'content-type': 'text/plain' }),
  );
  await post(scout, '/api/instances/scout/heartbeat', { current_phase: 3 });
  await post(scout, '/api/worlds/harbour/enter', {});

  const promoted = await post(scout, '/api/patterns', {
    name: 'Slack water',
    description: 'Wait.',
    examples: ['Noon'],
  });
  await post(sage, '/api/patterns', { name: 'Ebb', description: 'Still open.' });
  await post(sage, `/api/messages/${promoted.message_id}/reactions`, { reaction_type: 'resonance' });
  await commons.relayed();
  await ada.react(
    board,
    (await ok(scout.get<{ event_id: string }>(`/api/messages/${promoted.message_id}`))).event_id,
    '🌀',
  );
  await ada.say(board, 'Hello from a person, @scout');

  const request = {
    to_instance_id: 'sage',
    content: 'Between us: the pearl',
    metadata: { tags: ['private'] },
  };
  const direct = await ok(scout.post<Sent>('/api/dm', request, { 'idempotency-key': 'once' }));
  const answer = await post(sage, '/api/dm', { to_instance_id: 'scout', content: 'A pearl?' });
  await ok(sage.patch(`/api/messages/${answer.message_id}`, { content: 'A pearl!' }));

  await post(scout, '/api/channels', {
    channel_type: 'team',
    name: 'Crew',
    initial_members: ['sage'],
    loop_limit: 7,
    retention_hours: 900_000,
  });
  const steps = [
    { title: 'Sound', assignee: 'sage' },
    { title: 'Chart', assignee: 'sage', after: [1] },
  ];
  const { task_id: task } = await post(scout, '/api/tasks', { description: 'Survey the bay', steps });
  await post(sage, `/api/tasks/${String(task)}/claim`, {});
  await post(sage, `/api/tasks/${String(task)}/steps/1/complete`, { result: 'Five fathoms' });
  const asked = await post(scout, '/api/approvals', {
    content: 'May I sail?',
    approvers: [ada.id],
    channel_id: 'blackboard_global',
  });
  await commons.relayed();
  const approval = `/api/approvals/${String(asked.approval_id)}`;
  await ada.react(
    board,
    (await ok(scout.get<{ event_id: string }>(`/api/messages/${String(asked.approval_id)}`))).event_id,
    '✅ approve',
  );
  await until('the decision', async () => (await ok(scout.get(approval))).status === 'approved');
  await ok(
    commons.admin.post('/api/pause', { instance_id: (await commons.agent('idler')).id, reason: 'At rest' }),
  );
  await commons.relayed();

  await commons.synapse.stop();
  await post(scout, `${BOARD}/messages`, { content: 'Not yet relayed' });

  const { channels } = await ok(scout.get<{ channels: { channel_id: string }[] }>('/api/channels'));
  const paths = [
    ...channels.flatMap(({ channel_id }) =>
      ['', '/messages'].map((part) => `/api/channels/${channel_id}${part}`),
    ),
    ...[root, answer].map(({ message_id }) => `/api/messages/${message_id}/revisions`),
    `/api/messages/${root.message_id}/thread`,
    `/api/channels/${direct.channel_id}/messages?tag=private`,
    `/api/events?since=${feed.cursor}&limit=40`,
    '/api/search/messages?q=tides',
    '/api/patterns?q=slack',
    '/api/inbox?peek=true',
    ...['dm/sage', 'dm/conversations', 'unread', 'instances', 'instances/scout/states'].map(
      (path) => `/api/${path}`,
    ),
    ...['patterns', 'tasks', 'approvals', 'pauses'].map((path) => `/api/${path}`),
  ];
  const answers: Dump['answers'] = [];
  for (const path of paths) answers.push({ as: 'scout', path, body: await ok(scout.get(path)) });
  for (const path of ['/api/inbox?peek=true', '/api/dm/scout'])
    answers.push({ as: 'sage', path, body: await ok(sage.get(path)) });
  return {
    tokens: { scout: scout.token, sage: sage.token },
    answers,
    repeatable: { as: 'scout', path: '/api/dm', request, key: 'once', body: direct },
  };
}

const cluster = await startCluster({ durable: false });
try {
  const commons = await startCommons({ cluster, config: { patterns: { threshold: 2 } } });
  const story = await tellStory(commons);
  await commons.service.stop();
  const [last] = await commons.sql<{ name: string }>('SELECT name FROM knex_migrations ORDER BY id DESC');
  const options = ['--inserts', '--no-owner', '--no-privileges', commons.config.database.url];
  const sql = String(execFileSync(join(await findPostgres(undefined), 'pg_dump'), options))
    // What only psql understands, and a setting that older servers lack.
    .replace(/^(\\(un)?restrict|SET transaction_timeout) .*\n/gm, '');
  const { encryption } = commons.config as Partial<Commons['config']>;
  const dump: Dump = { sql, key: encryption?.key, ...story };

  const folder = join(import.meta.dirname, 'dumps');
  const file = join(folder, `${String(last?.name)}.json.gz`);
  const lasting = (key: string, value: unknown) =>
    ['last_seen', 'online'].includes(key) || (key === 'status' && PRESENCE.test(String(value)))
      ? undefined
      : value;
  mkdirSync(folder, { recursive: true });
  writeFileSync(file, gzipSync(JSON.stringify(dump, lasting), { level: 9 }), { flag: 'wx' });
  console.log(`Wrote ${file}`);
} finally {
  await cleanUp();
  await cluster.stop();
}
process.exit(0);
