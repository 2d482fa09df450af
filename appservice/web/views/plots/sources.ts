import { RESONANCE } from '../../../src/domain/reactions.ts';
import type { StateSeries } from '../../../src/domain/schemas/trends.ts';
import type { ResonancePair } from '../../../src/features/patterns/schemas.ts';
import { type Source, STALE } from '../../data/resource.ts';
import { changesText, reportsState } from '../../data/sources.ts';

/** Plots also cover the public channels that the person has not joined, which send no frames. */
const REREAD_MS = 15_000;

export const lastPhaseOf = (series: StateSeries | undefined): number | null =>
  series?.points.findLast(({ phase }) => phase !== null)?.phase ?? null;

export const states = (hours?: number): Source<StateSeries[]> => ({
  key: `states ${hours ?? ''}`,
  load: async (api) => (await api.get<{ series: StateSeries[] }>('trends/states', { hours })).series,
  follow(all, frame) {
    if (frame.type !== 'presence') return reportsState(frame) || changesText(frame) ? STALE : all;
    return frame.phase === lastPhaseOf(all.find(({ instance_id }) => instance_id === frame.instance_id))
      ? all
      : STALE;
  },
  rereadMs: REREAD_MS,
});

export const resonance = (hours?: number): Source<ResonancePair[]> => ({
  key: `resonance ${hours ?? ''}`,
  load: async (api) => (await api.get<{ pairs: ResonancePair[] }>('trends/resonance', { hours })).pairs,
  follow(pairs, frame) {
    const reacts = frame.type === 'reaction' || frame.type === 'reaction_removed';
    return (reacts && frame.reaction_type === RESONANCE) || frame.type === 'message_deleted' ? STALE : pairs;
  },
  rereadMs: REREAD_MS,
});
