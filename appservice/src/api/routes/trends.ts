import { z } from 'zod';
import { type Period, period, stateSeries, TREND_LIMITS } from '../../domain/schemas/trends.ts';
import { statePoints } from '../../store/states.ts';
import { route } from '../route.ts';

export const startOf = ({ hours }: Period): Date =>
  new Date(hours === undefined ? 0 : Date.now() - hours * 3_600_000);

export const trendRoutes = [
  route(
    'GET /api/trends/states',
    {
      name: 'plotStates',
      summary: `Get the phase and uncertainty reported over time by the ${TREND_LIMITS.instances} instances that reported last.`,
      query: period,
      answer: z.object({ series: z.array(stateSeries) }),
    },
    async ({ db }, { query }) => {
      const byInstance = Map.groupBy(await statePoints(db, startOf(query)), (point) => point.instance_id);
      return {
        series: [...byInstance].map(([instance_id, points]) => ({
          instance_id,
          reports: points[0]?.reports ?? 0,
          is_cut: points[0]?.is_cut ?? false,
          points: points.map(({ recorded_at, phase, uncertainty }) => ({
            recorded_at: recorded_at.toISOString(),
            phase,
            uncertainty,
          })),
        })),
      };
    },
  ),
];
