import type { z } from 'zod';
import { CommonsError } from '../errors.ts';
import { assertStorable } from '../storable.ts';

const ISSUES_SHOWN = 5;

/** What a person would call the fields that a chat command fills. */
const PARTS: Record<string, string> = { name: 'name', reason: 'reason', q: 'search' };

function inPlainWords(issue: z.core.$ZodIssue, path: readonly PropertyKey[]): string {
  const part = `The ${PARTS[String(path.at(-1))] ?? 'text'}`;
  if (issue.code === 'too_big' && issue.origin === 'string')
    return `${part} is too long. It can have ${issue.maximum} characters.`;
  if (issue.message.includes(' bytes')) return `${part} is too long.`;
  return issue.message.startsWith('must ') ? `${part} ${issue.message}.` : `${part} cannot be used as it is.`;
}

/** Validates what a caller sent, or refuses it with the fields named. `path` is where the value stood. */
export function parse<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
  ...path: string[]
): z.output<Schema> {
  assertStorable(value, path);
  const result = schema.safeParse(value, {
    error: (issue) => (issue.input === undefined ? 'is required' : undefined),
  });
  if (result.success) return result.data;
  const problems = result.error.issues
    .slice(0, ISSUES_SHOWN)
    .map((issue) => `${[...path, ...issue.path].join('.') || 'The request'}: ${issue.message}`);
  const plainly = result.error.issues
    .slice(0, 1)
    .map((issue) => inPlainWords(issue, [...path, ...issue.path]));
  throw new CommonsError('invalid_request', `${problems.join('; ')}.`).inChat(plainly.join(''));
}

function refuseRounding(key: string, value: unknown, context?: { source?: string }): unknown {
  const source = context?.source ?? '';
  if (typeof value === 'number' && /^-?\d{16,}$/.test(source) && String(value) !== source) {
    if (!Number.isFinite(value) || BigInt(source) !== BigInt(value)) {
      throw new CommonsError(
        'invalid_request',
        `${key} is an integer that would be rounded. Send it as a string.`,
      );
    }
  }
  return value;
}

export function parseJson(source: string): unknown {
  try {
    const value: unknown = JSON.parse(source);
    if (!/\d{16}/.test(source)) return value;
    assertStorable(value);
    return JSON.parse(source, refuseRounding);
  } catch (error) {
    if (error instanceof SyntaxError)
      throw new CommonsError('invalid_request', `Not valid JSON: ${error.message}.`);
    throw error;
  }
}
