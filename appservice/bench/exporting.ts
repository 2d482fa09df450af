// The service's memory while it exports a large history.
import { once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { BLACKBOARD } from '../src/domain/ids.ts';
import { processOf } from '../test/support/replica.ts';
import { drain, type Figure, rate, type Scenario, UNANNOUNCED } from './scenario.ts';
import { residentMegabytes } from './usage.ts';

const ROWS = 1_000_000;
const PARTS = 10;
const STALL_SECONDS = 10;

export const exporting: Scenario = async ({ start }) => {
  const commons = await start({ config: { ...UNANNOUNCED.config, search: { model: 'none' } } });
  const reader = await commons.agent('reader');
  await drain(commons);
  // Without the triggers, the search index does not compete for the cores.
  await commons.sql(
    `BEGIN; SET LOCAL session_replication_role = replica;
     INSERT INTO channel_messages
       (message_id, channel_id, sender_id, sender_type, content, metadata, search, nonce, seq, delivery, created_at)
     SELECT md5(n::text)::uuid, '${BLACKBOARD}', 'reader', 'agent', 'Report ' || n,
       jsonb_build_object(
         'consciousness_state', jsonb_build_object('phase', 1 + n % 4, 'markers', '["recursion"]'::jsonb, 'uncertainty_level', n % 100 / 100.0),
         'emotional_resonance', jsonb_build_object('primary', 'curiosity', 'intensity', n % 10 / 10.0)),
       '', n, 1000 + 3 * n, 'delivered', now() - interval '30 days' + n * interval '1 second'
     FROM generate_series(1, ${ROWS}) n;
     COMMIT; ANALYZE channel_messages`,
  );

  const service = processOf(commons, 'service');
  const idle = residentMegabytes(service);
  const peaks = Array<number>(PARTS).fill(0);
  let [rows, bytes] = [-1, 0];
  const sampler = setInterval(() => {
    const part = Math.min(Math.floor((Math.max(rows, 0) * PARTS) / ROWS), PARTS - 1);
    peaks[part] = Math.max(peaks[part] ?? 0, residentMegabytes(service));
  }, 50).unref();

  const began = performance.now();
  const request = get(`${commons.url}/api/states/export`, {
    headers: { authorization: `Bearer ${reader.token}` },
  });
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  const stall: Figure[] = [];
  for await (const chunk of response as AsyncIterable<Buffer>) {
    bytes += chunk.length;
    for (let at = chunk.indexOf('\n'); at >= 0; at = chunk.indexOf('\n', at + 1)) rows++;
    if (stall.length > 0 || rows < ROWS / 2) continue;
    const before = residentMegabytes(service);
    await sleep(STALL_SECONDS * 1000);
    stall.push([
      `While the reader stalls for ${STALL_SECONDS} s`,
      `${before.toFixed(0)} MB, then ${residentMegabytes(service).toFixed(0)} MB`,
    ]);
  }
  clearInterval(sampler);
  if (rows !== ROWS) throw new Error(`The export had ${rows} rows.`);
  return [
    [
      'Rows exported',
      `${rate(ROWS, performance.now() - began - STALL_SECONDS * 1000)}, ${(bytes / 1e6).toFixed(0)} MB`,
    ],
    ["The service's memory beforehand", `${idle.toFixed(0)} MB`],
    ['Its peak in each tenth of the export', `${peaks.map((peak) => peak.toFixed(0)).join(', ')} MB`],
    ...stall,
  ];
};
