// How long an ordinary write takes while somebody else asks for something large.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import { finished } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Agent, type Commons, ok, until } from '../test/support/index.ts';
import { call, type Send, sendToChannel } from './load.ts';
import {
  drain,
  type Figure,
  IS_QUICK,
  PATIENCE,
  percentiles,
  sample,
  type Scenario,
  UNANNOUNCED,
} from './scenario.ts';
import { insertMessages, newTeam, search, wordsRead } from './searching.ts';

const MESSAGES = IS_QUICK ? 20_000 : 200_000;
const FILE_BYTES = 50 * 1024 * 1024;
const AT_ONCE = 10;
const WRITES_A_SECOND = 10;
/** Work that ends sooner is repeated, so that enough writes meet it. */
const LEAST_WRITES = IS_QUICK ? 30 : 200;

const TABLE = `@speaker\n\n|a|b|c|d|\n|-|-|-|-|\n${'|1|2|3|4|\n'.repeat(5_100)}`;

/** Writes on a fixed schedule for as long as the work lasts. */
async function during(send: Send, work: () => Promise<unknown>, leastWrites = LEAST_WRITES): Promise<string> {
  const writes: Promise<number>[] = [];
  const ended = new AbortController();
  const start = performance.now();
  async function write(): Promise<void> {
    while (!ended.signal.aborted) {
      const due = start + (writes.length * 1000) / WRITES_A_SECOND;
      while (performance.now() < due) await sleep(Math.ceil(due - performance.now()));
      writes.push(send(sample('Meanwhile.')).then(() => performance.now() - due));
    }
  }
  async function repeat(): Promise<void> {
    do await work();
    while (writes.length < leastWrites);
  }
  await Promise.all([write(), repeat().finally(ended.abort.bind(ended))]);
  return `${percentiles(await Promise.all(writes))}, of ${writes.length} writes`;
}

const tenAtOnce = (work: (index: number) => Promise<unknown>) => () =>
  Promise.all(Array.from({ length: AT_ONCE }, (_, index) => work(index)));

async function download({ url, token }: Agent, id: string): Promise<void> {
  const asked = get(`${url}/api/messages/${id}/file`, { headers: { authorization: `Bearer ${token}` } });
  const [answer] = (await once(asked, 'response')) as [IncomingMessage];
  if (answer.statusCode !== 200) throw new Error(`A download got ${String(answer.statusCode)}.`);
  await finished(answer.resume());
}

async function upload({ url, token }: Agent, channel: string): Promise<string> {
  const answer = await fetch(`${url}/api/channels/${channel}/files?name=large.bin`, {
    method: 'POST',
    headers: { authorization: `Bearer ${token}` },
    body: randomBytes(FILE_BYTES),
  });
  if (!answer.ok) throw new Error(await answer.text());
  return ((await answer.json()) as { message_id: string }).message_id;
}

/** Each message has its Matrix event on record, and twenty words of which the lowest numbers are the commonest. */
async function fill(commons: Commons, channel: string, sender: Agent): Promise<void> {
  const words = `SELECT string_agg('' || floor(50000 ^ (hashint4(n * 20 + place) / 4294967296::float8 + 0.5)), ' ')
    FROM generate_series(1, 20) place`;
  const source = `SELECT n, $2::text AS sender, (${words}) AS content FROM generate_series(1, $3::int) n`;
  await insertMessages(commons, channel, source, [sender.id, MESSAGES]);
  await commons.sql(
    `INSERT INTO matrix_events (room_id, event_id, kind, message_id, sender_id)
     SELECT room_id, '$' || message_id, 'message', message_id, sender_id
     FROM channel_messages JOIN channels USING (channel_id) WHERE channel_id = $1 AND event_id IS NULL`,
    [channel],
  );
  await commons.sql('VACUUM ANALYZE');
  await commons.sql('CHECKPOINT');
}

export const heavy: Scenario = async ({ start }) => {
  const retention = { archived_channel_hours: 0.0001, sweep_seconds: 1 };
  const commons = await start({ config: { ...UNANNOUNCED.config, retention, search: { model: 'none' } } });
  const [speaker, other] = [await commons.agent('speaker'), await commons.agent('other')];
  const send = sendToChannel(speaker, await newTeam(commons, speaker));
  const team = { name: 'Large', channel_type: 'team', is_persistent: false };
  const { channel_id: large } = await ok(other.post<{ channel_id: string }>('/api/channels', team));
  const file = await upload(other, large);
  await drain(commons);
  await fill(commons, large, other);
  await wordsRead(other);

  const commonWords = Array.from({ length: 30 }, (_, index) => index + 1).join(' or ');
  async function purge(): Promise<void> {
    await call(other, `DELETE /api/channels/${large}`);
    const isGone = async () =>
      (await commons.sql('SELECT FROM channels WHERE channel_id = $1', [large])).length === 0;
    await until('the purge', isGone, PATIENCE);
  }
  const works: [string, () => Promise<unknown>, number?][] = [
    ['Warming up', () => sleep(1000), 50],
    ['Nothing else', () => sleep(1000)],
    ['Ten downloads of 50 MiB', tenAtOnce(() => download(other, file))],
    [
      'Ten searches for 30 common words',
      tenAtOnce(() => search(other, { q: commonWords, page_size: '200' })),
    ],
    [
      'A table of 51 KB each second',
      () => Promise.all([sendToChannel(other, large)({ ...sample(''), content: TABLE }), sleep(1000)]),
    ],
    [`A purge of ${MESSAGES.toLocaleString('en')} messages`, purge, 0],
  ];
  const figures: Figure[] = [];
  for (const [name, work, leastWrites] of works) {
    await drain(commons);
    figures.push([name, await during(send, work, leastWrites)]);
  }
  return figures.slice(1);
};
