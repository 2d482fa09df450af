import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { BLACKBOARD } from '../src/domain/ids.ts';
import { type Agent, type Cluster, type Commons, ok, until } from '../test/support/index.ts';
import type { CommonsOptions } from '../test/support/stack.ts';

export type Figure = [measure: string, result: string];

export interface Bench {
  /** Starts a Commons of the scenario's own, which is stopped for it. */
  start: (options?: CommonsOptions) => Promise<Commons>;
  cluster: Cluster;
  plot: (series: Record<string, number[]>) => void;
  /** The file that `--locomo` names. */
  locomo: string | undefined;
}

/** It throws rather than report a run that lost anything. */
export type Scenario = (bench: Bench) => Promise<Figure[]>;

/** Spares Synapse two announcements for each agent of the set-up. */
export const UNANNOUNCED = { config: { announcements: { emergence: false, welcome: false } } };

/** `QUICK=1` shrinks a scenario, to show that it runs. Its times then mean nothing. */
export const IS_QUICK = process.env.QUICK === '1';

export const PATIENCE = { timeoutMs: 300_000 };

/** About 200 bytes, with Markdown and metadata for the service to work on. */
export const sample = (label: string) => ({
  content: `${label} The **third** run agrees with the first two, so the drift comes from the clock and not from the sensor. I will repeat it with a longer window, and post the \`residuals\` here.`,
  metadata: { tags: ['bench'], context: 'calibration' },
});

export const labelOf = ({ content }: ReturnType<typeof sample>): string =>
  content.slice(0, -sample('').content.length);

export async function registerAgents(commons: Commons, name: string, count: number): Promise<Agent[]> {
  const agents: Agent[] = [];
  for (let index = 0; index < count; index++) agents.push(await commons.agent(`${name}_${index}`));
  return agents;
}

/** Waits until Matrix has all that was sent, and has pushed it back. It pushes in order, so a marker tells. */
export async function drain(commons: Commons): Promise<void> {
  await commons.relayed(PATIENCE);
  const body = randomUUID();
  const room = encodeURIComponent(await roomOf(commons, BLACKBOARD));
  await ok(
    commons.bot.put(`/_matrix/client/v3/rooms/${room}/send/m.room.message/${body}`, {
      msgtype: 'm.notice',
      body,
    }),
  );
  const isBack = async () =>
    (await commons.sql('SELECT FROM channel_messages WHERE content = $1', [body])).length;
  await until("Synapse's pushes to catch up", isBack, PATIENCE);
}

export const roomOf = async (commons: Commons, channel: string): Promise<string> =>
  (await ok(commons.admin.get<{ room_id: string }>(`/api/channels/${channel}`))).room_id;

/**
 * Starts each step when it is due, whether or not the earlier ones have finished. Timed from `due`,
 * a stall then counts against every step that it delays.
 */
export async function onSchedule(
  { count, perSecond }: { count: number; perSecond: number },
  step: (index: number, due: number) => Promise<void>,
): Promise<void> {
  const start = performance.now();
  const steps: Promise<void>[] = [];
  for (let index = 0; index < count; index++) {
    const due = start + (index * 1000) / perSecond;
    // A timer can fire early, which would flatter the step.
    while (performance.now() < due) await sleep(Math.ceil(due - performance.now()));
    const running = step(index, due);
    running.catch(() => undefined);
    steps.push(running);
  }
  await Promise.all(steps);
}

/** By nearest rank. */
export const percentile = (values: readonly number[], percent: number): number =>
  values.toSorted((a, b) => a - b)[Math.ceil((values.length * percent) / 100) - 1] ?? NaN;

export const percentiles = (milliseconds: readonly number[]): string =>
  [50, 99].map((percent) => `p${percent} ${percentile(milliseconds, percent).toFixed(1)} ms`).join(', ');

export const ratio = (these: readonly number[], those: readonly number[]): string =>
  (percentile(these, 50) / percentile(those, 50)).toFixed(2);

export const rate = (count: number, milliseconds: number): string =>
  `${((count * 1000) / milliseconds).toFixed(0)} a second (${count} in ${(milliseconds / 1000).toFixed(1)} s)`;
