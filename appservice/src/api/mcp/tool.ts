import { hash } from 'node:crypto';
import type { Tool as Listed } from '@modelcontextprotocol/server';
import { z } from 'zod';
import { CommonsError } from '../../domain/errors.ts';
import type { ActionName } from '../../domain/feature-types.ts';
import { LIMITS } from '../../domain/limits.ts';
import { parse } from '../../domain/schemas/parse.ts';
import { id } from '../../domain/schemas/requests.ts';
import type { ApiCall } from '../calls.ts';
import { readArguments } from './arguments.ts';
import { lines, quote } from './text.ts';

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
  /** It takes a key, with which a repeat adds nothing more. */
  posts: { readOnlyHint: false, destructiveHint: false },
  sets: { readOnlyHint: false, destructiveHint: false, idempotentHint: true },
  ends: { readOnlyHint: false, destructiveHint: true },
};

const retryKey = id.optional().describe('Any new text. A retry with it posts once.');
const IGNORED_SHOWN = 5;

/**
 * A model pays for the tool list on every turn, so it leaves out what a refusal can say when it matters. It also keeps
 * to the keywords that every large provider takes.
 */
function forModels(schema: object): Listed['inputSchema'] {
  const UNSAID = [
    ...['$schema', 'minLength', 'maxLength', 'maxItems', 'pattern'],
    ...['propertyNames', 'additionalProperties', 'format'],
  ];
  const brief = JSON.stringify(schema, (key, value: unknown) => {
    if (UNSAID.includes(key) || value === Number.MAX_SAFE_INTEGER || value === null) return undefined;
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
  const schema = z.object(about.input);
  const withKey = effect === 'posts' ? schema.extend({ idempotency_key: retryKey }) : schema;
  const json = z.toJSONSchema(withKey, { io: 'input' });
  return {
    listed: { name, title, description, inputSchema: forModels(json), annotations: EFFECTS[effect] },
    async run(open, given) {
      const { input, ignored } = readArguments(given, json);
      const request = parse(schema, input);
      const key = parse(retryKey, input.idempotency_key, 'idempotency_key');
      const retry =
        key === undefined ? null : { key, requestHash: hash('sha256', JSON.stringify([name, request])) };
      const result = await handle(async (...call) => ({ ...(await open(...call)), retry }), request);
      if (ignored.length === 0 || typeof result !== 'string') return result;
      // A filter that was passed over in silence would look as if it had been applied.
      const names = ignored
        .slice(0, IGNORED_SHOWN)
        .map((one) => (/^\w{1,40}$/.test(one) ? one : quote(one, 40)));
      return lines(result, `Ignored, since ${name} has no such argument: ${names.join(', ')}.`);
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
  cursor: z.string().max(1000).optional().describe('From the last result.'),
});

export const offset = z.int().min(0).default(0).describe('Where to go on in a long text.');

export const wait = (seconds: number) =>
  z.number().min(0).max(LIMITS.toolWaitSeconds).default(seconds).describe('Seconds.');

export const patternsUsed = z
  .array(z.string().max(255))
  .max(5)
  .optional()
  .describe('The ids of the patterns that you followed, if any.');
