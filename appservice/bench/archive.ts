// Reading from a large history, at two sizes.
import { BLACKBOARD } from '../src/domain/ids.ts';
import { Random } from '../test/chaos/random.ts';
import { type Commons, ok } from '../test/support/index.ts';
import { call } from './load.ts';
import {
  type Bench,
  drain,
  type Figure,
  onSchedule,
  percentile,
  percentiles,
  registerAgents,
  type Scenario,
  UNANNOUNCED,
} from './scenario.ts';
import { wordsRead } from './searching.ts';

const TEAMS = 19;
const SENDERS = 10;
/** Words are numbers: `1` is in most messages, and `40000` in a few dozen of a million. */
const VOCABULARY = 50_000;
const WARM_UP = 60;
const SECONDS = 40;

/**
 * Half go to the blackboard. Each has 20 words, whose frequencies follow Zipf's law, and takes three `seq` as a
 * real one does. They are written straight into the table, since Synapse would take a day over them.
 */
async function fill(commons: Commons, channels: string[], senders: string[], size: number): Promise<void> {
  await commons.sql(
    `INSERT INTO channel_messages
       (message_id, channel_id, sender_id, sender_type, content, search, nonce, seq, delivery, event_id, created_at)
     SELECT md5(n::text)::uuid, CASE WHEN n % 2 = 0 THEN $1 ELSE ($2::text[])[1 + n / 2 % ${TEAMS}] END,
       ($3::text[])[1 + n / 7 % ${SENDERS}], 'agent', words, to_tsvector('commons', words), n, 1000 + 3 * n, 'delivered',
       '$' || md5(n::text), now() - interval '30 days' + n * interval '1 second'
     FROM generate_series(1, $4::int) n, LATERAL (
       SELECT string_agg('' || floor(${VOCABULARY} ^ (hashint4(n * 20 + place) / 4294967296::float8 + 0.5)), ' ') AS words
       FROM generate_series(1, 20) place) text`,
    [BLACKBOARD, channels, senders, size],
  );
  await commons.sql('VACUUM ANALYZE');
  await commons.sql('CHECKPOINT');
}

async function archiveOf(start: Bench['start'], size: number) {
  const commons = await start({ config: { ...UNANNOUNCED.config, search: { model: 'none' } } });
  const reader = await commons.agent('reader');
  const senders = (await registerAgents(commons, 'sender', SENDERS - 1))
    .map(({ id }) => id)
    .concat(reader.id);
  const teams: string[] = [];
  for (let index = 0; index < TEAMS; index++) {
    const team = { name: `Team ${index}`, channel_type: 'team' };
    teams.push((await ok(reader.post<{ channel_id: string }>('/api/channels', team))).channel_id);
  }
  await drain(commons);
  await fill(commons, teams, senders, size);
  await wordsRead(reader);
  const places = await commons.sql<{ channel_id: string; created_at: Date; id: string }>(
    'SELECT channel_id, created_at, id FROM channel_messages WHERE id % $1 = 0',
    [size / 1000 + 1],
  );
  return { commons, reader, places };
}
type Archive = Awaited<ReturnType<typeof archiveOf>>;

export const archive: Scenario = async ({ start }) => {
  const [small, large] = [await archiveOf(start, 100_000), await archiveOf(start, 1_000_000)];
  const random = new Random('archive');
  const page = ({ places }: Archive) => {
    const { channel_id, created_at, id } = random.pick(places);
    const cursor = Buffer.from(JSON.stringify([created_at, Number(id)])).toString('base64url');
    return `/api/channels/${channel_id}/messages?cursor=${cursor}`;
  };
  const search = (first: number, kinds: number) => () =>
    `/api/search/messages?q=${first + random.below(kinds)}`;
  const reads: [string, (of: Archive) => string, number][] = [
    ['A page of history', page, 20],
    ['The channel list', () => '/api/channels', 20],
    ['Unread counts', () => '/api/unread', 20],
    ['Search, a rare word', search(10_000, 5_000), 10],
    ['Search, a middling word', search(50, 1000), 5],
    ['Search, a common word', search(1, 10), 5],
  ];

  const figures: Figure[] = [];
  for (const [name, path, perSecond] of reads) {
    const [atSmall, atLarge]: [number[], number[]] = [[], []];
    // The sizes take turns, so that a drift in the machine's speed hits both.
    await onSchedule({ count: WARM_UP + perSecond * SECONDS, perSecond }, async (turn, due) => {
      const [one, times] = turn % 2 === 0 ? [small, atSmall] : [large, atLarge];
      const answer = await call(one.reader, `GET ${path(one)}`);
      if (answer.includes('"results":[]')) throw new Error(`${name} found nothing.`);
      if (turn >= WARM_UP) times.push(performance.now() - due);
    });
    const growth = [50, 99].map((percent) =>
      (percentile(atLarge, percent) / percentile(atSmall, percent)).toFixed(2),
    );
    figures.push([
      name,
      `${percentiles(atLarge)}; at 100,000 ${percentiles(atSmall)}; ratios ${growth.join(' and ')}`,
    ]);
  }

  const [sizes] = await large.commons.sql<{ all: string; indexes: string }>(
    `SELECT pg_size_pretty(pg_total_relation_size('channel_messages')) AS all,
       pg_size_pretty(pg_indexes_size('channel_messages')) AS indexes`,
  );
  return [
    ...figures,
    ['The messages on disk', `${sizes?.all ?? ''}, of which indexes ${sizes?.indexes ?? ''}`],
  ];
};
