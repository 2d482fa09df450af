import { z } from 'zod';
import { pattern } from '../patterns/schemas.ts';

declare module '../../domain/feature-types.ts' {
  interface FeatureTypes {
    recall: { action: 'listUses'; inboxFields: { patterns: RecalledPattern[] } };
  }
}

export const RECALL_LIMITS = { patterns: 3, description: 2_000 } as const;

export const recalledPattern = pattern
  .pick({ pattern_id: true, channel_id: true, name: true, helped_count: true, misled_count: true })
  .extend({ description: z.string().describe(`Cut to ${RECALL_LIMITS.description} characters.`) });
export type RecalledPattern = z.infer<typeof recalledPattern>;

export const inboxFields = {
  patterns: z
    .array(recalledPattern)
    .describe(
      'Promoted patterns that bear on it, best first. Name those that you use in `metadata.patterns_used`.',
    ),
};
