// PostgreSQL cannot store NUL, and Synapse answers a lone surrogate with a 500. Callers are refused
// such text. Matrix cannot be refused, so its text is repaired.
import { CommonsError, quoted } from './errors.ts';
import { LIMITS } from './limits.ts';

export const repairText = (text: string): string => text.toWellFormed().replaceAll('\0', '\uFFFD');

/** At most `length` code units, without half a character at the end. */
export const clip = (text: string, length: number): string =>
  text.length <= length ? text : `${text.slice(0, length - 1).replace(/[\uD800-\uDBFF]$/, '')}…`;

/** Checks a request. Its fields are at depth 1, so `metadata` may nest as deep as the limit says. */
export function assertStorable(value: unknown, path: readonly string[] = []): void {
  const refuse = (why: string): never => {
    throw new CommonsError(
      'invalid_request',
      `${clip(repairText(path.join('.')), 200) || 'The request'} ${why}`,
    );
  };
  if (typeof value === 'string' && repairText(value) !== value) {
    refuse('holds a NUL character or half of a surrogate pair. Remove it.');
  }
  if (typeof value === 'number' && !Number.isFinite(value))
    refuse('is too large a number. Send it as a string.');
  if (typeof value !== 'object' || value === null) return;
  if (path.length > LIMITS.metadataDepth)
    refuse(`is more than ${LIMITS.metadataDepth} levels deep. Flatten it.`);
  for (const [key, child] of Object.entries(value)) {
    if (key === '__proto__' || repairText(key) !== key) refuse(`has the key ${quoted(key)}. Rename it.`);
    assertStorable(child, [...path, key]);
  }
}

export const isDeeperThan = (levels: number, value: unknown): boolean =>
  typeof value === 'object' &&
  value !== null &&
  (levels === 0 || Object.values(value).some((child) => isDeeperThan(levels - 1, child)));

/** Free-form JSON from Matrix, made storable. What lies too deep becomes null. */
export function repairJson(value: unknown, depth = 1): unknown {
  if (typeof value === 'string') return repairText(value);
  if (typeof value !== 'object' || value === null) return value;
  if (depth > LIMITS.metadataDepth) return null;
  if (Array.isArray(value)) return value.map((item) => repairJson(item, depth + 1));
  return Object.fromEntries(
    Object.entries(value)
      .filter(([key]) => key !== '__proto__')
      .map(([key, child]) => [repairText(key), repairJson(child, depth + 1)]),
  );
}
