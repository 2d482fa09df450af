import type { Tool as Listed } from '@modelcontextprotocol/server';
import { z } from 'zod';
import { CommonsError } from '../../domain/errors.ts';
import type { ActionName } from '../../domain/feature-types.ts';
import { LIMITS } from '../../domain/limits.ts';
import { parse } from '../../domain/schemas/parse.ts';
import type { ApiCall } from '../calls.ts';

/** Opens a call under the name and the ids that the same request has as a route. */
export type Open = (action: ActionName, subject?: Record<string, string>) => Promise<ApiCall>;

/** Text, or an image in base64 with a line about it. */
export type Result = string | { text: string; image: { data: string; mimeType: string } };

export interface Tool {
  listed: Listed;
  /** It works on the inbox, so an audience token is neither shown it nor may call it. */
  needsOwnToken?: true;
  run(open: Open, input: Record<string, unknown>): Promise<Result>;
}

const EFFECTS = {
  reads: { readOnlyHint: true },
  adds: { readOnlyHint: false, destructiveHint: false },
  sets: { readOnlyHint: false, destructiveHint: false, idempotentHint: true },
  ends: { readOnlyHint: false, destructiveHint: true },
};

/** A model pays for the tool list on every turn, so it leaves out what a refusal can say when it matters. */
function forModels(schema: z.ZodType): Listed['inputSchema'] {
  const UNSAID = ['$schema', 'minLength', 'maxLength', 'maxItems', 'pattern', 'propertyNames'];
  const brief = JSON.stringify(z.toJSONSchema(schema, { io: 'input' }), (key, value: unknown) => {
    if (UNSAID.includes(key) || value === Number.MAX_SAFE_INTEGER) return undefined;
    const nullable = z
      .looseObject({ anyOf: z.tuple([z.looseObject({}), z.object({ type: z.literal('null') })]) })
      .safeParse(value).data;
    return nullable ? { ...nullable.anyOf[0], ...nullable, anyOf: undefined } : value;
  });
  return JSON.parse(brief) as Listed['inputSchema'];
}

export function tool<Shape extends z.ZodRawShape>(
  name: string,
  about: { title: string; effect: keyof typeof EFFECTS; description: string; input: Shape },
  handle: (open: Open, input: z.output<z.ZodObject<Shape>>) => Promise<Result>,
): Tool {
  const { title, description, effect } = about;
  // Unlike a route's. If a misspelt `to` were ignored, a private message could go to a channel.
  const schema = z.strictObject(about.input);
  return {
    listed: { name, title, description, inputSchema: forModels(schema), annotations: EFFECTS[effect] },
    run(open, input) {
      // Models often write null for what they mean to leave out.
      const given = Object.entries(input).filter(([, value]) => value !== null);
      return handle(open, parse(schema, Object.fromEntries(given)));
    },
  };
}

/** The one of these arguments that was given, with its name. */
export function oneOf<Name extends string>(choices: Record<Name, string | undefined>): [Name, string] {
  const [first, second] = Object.entries(choices).filter(([, value]) => value !== undefined);
  if (first && !second) return first as [Name, string];
  throw new CommonsError('invalid_request', `Give exactly one of ${Object.keys(choices).join(', ')}.`);
}

export const paging = (size: number) => ({
  limit: z.int().min(1).max(100).default(size),
  cursor: z.string().max(1000).optional().describe('From the end of the result before.'),
});

export const offset = z.int().min(0).default(0).describe('Where to go on in a long text.');

export const wait = (seconds: number) =>
  z.number().min(0).max(LIMITS.toolWaitSeconds).default(seconds).describe('Seconds.');

export const patternsUsed = z
  .array(z.string().max(255))
  .max(5)
  .optional()
  .describe('The ids of the patterns that you followed, if any.');
