import { z } from 'zod';
import { quoted } from '../../domain/errors.ts';
import { id, marker } from '../../domain/schemas/requests.ts';

declare module '../../domain/feature-types.ts' {
  interface FeatureTypes {
    research: { action: 'exportStates' | 'exportMessages' | 'exportReactions' | 'exportVotes' };
  }
}

export const DATASETS = ['states', 'messages', 'reactions', 'votes'] as const;
export type Dataset = (typeof DATASETS)[number];

export const MEDIA_TYPES = { csv: 'text/csv', jsonl: 'application/jsonl' };
export const FORMATS = ['csv', 'jsonl'] as const;
export type Format = (typeof FORMATS)[number];

/** Begins the name of each SQL login, and of the schema that holds its views. */
export const LOGIN_PREFIX = 'commons_research_';

const moment = z.string().max(100).optional();

const common = {
  format: z.enum(FORMATS).default('csv').describe('CSV, or JSON Lines.'),
  channel_id: id.optional().describe('Left out, every channel that you can read.'),
  instance_id: id.optional().describe('Only what this instance reported, sent or reacted with.'),
  since: moment.describe(
    'Such as 2025-10-04, 2025-10-04 14:30, 4 Oct 2025, yesterday or 7 days ago. UTC unless it has an offset.',
  ),
  until: moment.describe('As for `since`. A day or a month counts to its end.'),
};

const ofMetadata = {
  tag: id.optional(),
  marker: marker.optional(),
  fields: z
    .string()
    .max(1000)
    .regex(
      /^\w[^,]*(,\w[^,]*)*$/,
      'must be keys with commas between them, such as trial,consciousness_state.valence',
    )
    .optional()
    .describe(
      'Keys of the metadata that get a column of their own, such as `trial,consciousness_state.valence`.',
    ),
};

/** A filter that was mistyped and ignored would put the wrong rows into an analysis, so an unknown one is refused. */
const strict = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.strictObject(shape, {
    error: (issue) =>
      issue.code === 'unrecognized_keys'
        ? `this export has no filter ${quoted(issue.keys[0] ?? '')}, and takes ${Object.keys(shape).join(', ')}`
        : undefined,
  });

export const exportOfReactions = strict(common);
export const exportOfMessages = strict({ ...common, ...ofMetadata });

export type ExportRequest = z.infer<typeof exportOfMessages>;
