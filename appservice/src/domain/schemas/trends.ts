// Summaries over time, each small enough to plot.
import { z } from 'zod';
import { time } from './views.ts';

export const TREND_LIMITS = {
  instances: 60,
  /** Of one instance: how many of its newest reports are read, and how many of those are kept. */
  reports: 5_000,
  points: 120,
  reactions: 20_000,
  pairs: 500,
} as const;

export const period = z.object({
  hours: z.coerce.number().positive().max(100_000).optional().describe('How far back. Left out, all time.'),
});

export const stateSeries = z.object({
  instance_id: z.string(),
  points: z
    .array(z.object({ recorded_at: time, phase: z.int().nullable(), uncertainty: z.number().nullable() }))
    .describe(
      `Oldest first. More than ${TREND_LIMITS.points} are thinned to the first, the last, each change of phase, and the extremes of uncertainty in each stretch.`,
    ),
  reports: z.int().describe('How many reports the points were taken from.'),
  is_cut: z
    .boolean()
    .describe(`Whether the period has more than the ${TREND_LIMITS.reports} newest, which were read.`),
});

export type Period = z.infer<typeof period>;
export type StateSeries = z.infer<typeof stateSeries>;
