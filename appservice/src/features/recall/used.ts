// The dashboard imports this file, so it loads nothing else.
import type { Metadata } from '../../domain/schemas/metadata.ts';

const MOST = 5;

/** The ids of the patterns that a message says it used. Metadata is free-form, so this key may hold anything. */
export const patternsUsed = ({ patterns_used }: Metadata): string[] =>
  Array.isArray(patterns_used)
    ? [...new Set(patterns_used.filter((id) => typeof id === 'string'))].slice(0, MOST)
    : [];

/** Matches the reactions that mark a pattern, and gives its number, if there is one, and the mark. */
export const MARK_REACTION = /^(?:👍|👎|\uFE0F|\s)*(?:#?(\d)\s*)?(helped|misled)\s*$/iu;
