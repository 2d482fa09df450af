import { closest, distance } from 'fastest-levenshtein';

/** Returns the known name that this one is probably a misspelling of. */
export function nearest(name: string, known: string[]): string | undefined {
  const best = closest(name, known);
  return distance(name, best) <= 2 ? best : undefined;
}

/** `{as_token:secret}`, with no space after the colon, is one key that holds the secret. This cuts it off. */
export const keyIn = (written: string): string => /^[\w.-]*/.exec(written)?.[0] ?? '';

/** What is left of a name or an id when case, accents and separators are ignored. `1_11` still differs from `11_1`. */
export const spellingOf = (name: string): string =>
  name
    .normalize('NFKD')
    .toLowerCase()
    .replaceAll(/[\u0300-\u036f\p{Cf}]/gu, '')
    .replaceAll(/(?<=\d)[\s_.-]+(?=\d)/g, ':')
    .replaceAll(/[\s_.@-]/g, '');
