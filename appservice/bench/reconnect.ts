// How long the client takes to be back, with all that it missed.
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from '../client/index.ts';
import { BLACKBOARD } from '../src/domain/ids.ts';
import { until } from '../test/support/index.ts';
import { WireTap } from '../test/support/wire-tap.ts';
import { drain, PATIENCE, percentiles, sample, type Scenario } from './scenario.ts';

const CUTS = 50;
const OUTAGES = 5;
const MISSED = 1000;
/** Long enough for the back-off to reach its cap. */
const OUTAGE_MS = 2_000;
const UP_MS = 300;

export const reconnect: Scenario = async ({ start }) => {
  // The outages leave more behind than one sender may have waiting for Synapse.
  const commons = await start({ config: { relay: { max_entries_per_sender: 10_000 } } });
  const tap = await WireTap.start(commons.url);
  const speaker = new Client({ url: commons.url, token: (await commons.agent('speaker')).token });
  const listener = new Client({ url: tap.url, token: (await commons.agent('listener')).token });
  await drain(commons);

  const stop = new AbortController();
  const sent: string[] = [];
  const heard: string[] = [];
  const latest = { connections: 0, at: 0 };
  async function listen(): Promise<never> {
    for await (const frame of listener.frames({ signal: stop.signal })) {
      if (frame.type === 'connection') latest.connections++;
      else if (frame.type === 'message') heard.push(frame.message.message_id);
      else continue;
      latest.at = performance.now();
    }
    throw new Error('The listener ended.');
  }

  async function speak(count: number): Promise<void> {
    for (let index = 0; index < count; index++)
      sent.push((await speaker.send(BLACKBOARD, sample(`${sent.length}.`).content)).message_id);
  }

  /** `disturb` returns the time from which the client could be back. */
  async function measure(rounds: number, disturb: () => Promise<number>): Promise<string> {
    const times: number[] = [];
    await until('the first connection', () => latest.connections > 0);
    while (times.length < rounds) {
      await sleep(UP_MS);
      const before = latest.connections;
      const from = await disturb();
      await until(
        'the client to resume',
        () => latest.connections > before && heard.length >= sent.length,
        PATIENCE,
      );
      times.push(latest.at - from);
    }
    if (heard.join() !== sent.join()) throw new Error('A message was lost, repeated or out of order.');
    return percentiles(times);
  }

  async function cut(): Promise<number> {
    const at = performance.now();
    tap.cut();
    await speak(1);
    return at;
  }

  async function outage(): Promise<number> {
    tap.isDown = true;
    tap.cut();
    await Promise.all([speak(MISSED), sleep(OUTAGE_MS)]);
    tap.isDown = false;
    return performance.now();
  }

  const listening = listen();
  try {
    return [
      ['From a cut to the next message', await Promise.race([measure(CUTS, cut), listening])],
      [
        `From an outage's end to the last of ${MISSED} missed`,
        await Promise.race([measure(OUTAGES, outage), listening]),
      ],
    ];
  } finally {
    stop.abort();
    tap.stop();
  }
};
