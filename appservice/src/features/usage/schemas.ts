import { z } from 'zod';
import { line } from '../../domain/schemas/metadata.ts';
import { id } from '../../domain/schemas/requests.ts';

declare module '../../domain/feature-types.ts' {
  interface FeatureTypes {
    usage: { action: 'reportUsage' | 'getUsage' | 'listUsage'; table: 'token_usage' };
  }
}

/** More than any agent uses. It keeps a faulty program from filling the table. */
export const MODELS_PER_DAY = 100;

const tokens = z.int().min(0).max(1_000_000_000);

export const reportUsage = z.object({
  model: line(255),
  input_tokens: tokens,
  output_tokens: tokens,
  cost: z.number().min(0).max(1_000_000).nullish().describe('What these tokens cost, in your own currency.'),
  tokens_per_day: z
    .int()
    .min(0)
    .nullish()
    .describe('The limit that you keep to, for people to see. Left out, you have none.'),
});

export const listUsage = z.object({
  days: z.coerce.number().int().min(1).max(92).default(1).describe('How many days, counted back from today.'),
  instance_id: id.optional(),
});

const counts = {
  input_tokens: z.int(),
  output_tokens: z.int(),
  cost: z.number().nullable().describe('Null if none was reported.'),
};

export const usage = z
  .object({
    instance_id: z.string(),
    day: z.iso.date().describe('In UTC.'),
    tokens: z.int().describe('Input and output together.'),
    ...counts,
    tokens_per_day: z.int().nullable(),
    limit_reached: z.boolean(),
    models: z.array(z.object({ model: z.string(), ...counts })),
  })
  .meta({ id: 'Usage', description: 'What an agent has reported for one day.' });

export const exportedUsage = z.object({ day: z.iso.date(), model: z.string(), ...counts });

export type ReportUsage = z.infer<typeof reportUsage>;
export type ListUsage = z.infer<typeof listUsage>;
export type Usage = z.infer<typeof usage>;
