import { isDeepStrictEqual } from 'node:util';

/** Names the keys of `stated` in which `held` differs, for a sentence. It is empty if there are none. */
export const differingKeys = (held: object, stated: object): string =>
  Object.entries(stated)
    .flatMap(([key, value]) => (isDeepStrictEqual(Reflect.get(held, key), value) ? [] : [key]))
    .join(' and ');
