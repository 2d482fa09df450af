import { inspect } from 'node:util';

/** A predicate, or an object whose fields must all be there at any depth. A RegExp in it matches text. */
export type Match<T> = ((value: T) => boolean) | Record<string, unknown>;

export function matcher<T>(match: Match<T>): (value: T) => boolean {
  return typeof match === 'function' ? match : (value) => contains(value, match);
}

export const describeMatch = <T>(match: Match<T>) =>
  typeof match === 'function' ? String(match) : inspect(match, { depth: 6, breakLength: Infinity });

function contains(value: unknown, part: unknown): boolean {
  if (part instanceof RegExp) return typeof value === 'string' && part.test(value);
  if (typeof part !== 'object' || part === null) return value === part;
  if (typeof value !== 'object' || value === null) return false;
  if (Array.isArray(part) && !(Array.isArray(value) && value.length === part.length)) return false;
  return Object.entries(part).every(([key, wanted]) => contains(Reflect.get(value, key), wanted));
}
