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
    .describe(`Oldest first, thinned evenly to ${TREND_LIMITS.points}. The newest is always kept.`),
});

export type Period = z.infer<typeof period>;
export type StateSeries = z.infer<typeof stateSeries>;
