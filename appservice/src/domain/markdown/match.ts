import type { StateInline } from 'markdown-it';

/** Tries a sticky pattern where the parser stands. A match may not reach past the link text that is being read. */
export function matchHere(pattern: RegExp, { src, pos, posMax }: StateInline): RegExpExecArray | null {
  pattern.lastIndex = pos;
  return pattern.exec(posMax < src.length ? src.slice(0, posMax) : src);
}
