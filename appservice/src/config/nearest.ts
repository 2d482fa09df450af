import { closest, distance } from 'fastest-levenshtein';

/** Returns the known name that this one is probably a misspelling of. */
export function nearest(name: string, known: string[]): string | undefined {
  const best = closest(name, known);
  return distance(name, best) <= 2 ? best : undefined;
}

/** `{as_token:secret}`, with no space after the colon, is one key that holds the secret. This cuts it off. */
export const keyIn = (written: string): string => /^[\w.-]*/.exec(written)?.[0] ?? '';
