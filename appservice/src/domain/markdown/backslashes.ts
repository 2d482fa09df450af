// CommonMark drops a backslash before any punctuation. Here it escapes only what could be markup, and a word with any
// other backslash is a path or a regular expression, which keeps them all.
import type { MarkdownIt } from 'markdown-it';
import { matchHere } from './match.ts';

const ESCAPE = /\\[\\`*_[\]<>~|&#+=$!@-]|(?<=\d)\\[.)](?![A-Za-z\d\\])/.source;
/** Whatever else belongs to the word. Emphasis, code, links and tags may start right after it. */
const PLAIN = /[^\s\\*`[\]<~]|~(?!~)/.source;
/** The start of a path such as `C:\_tmp` or `..\_build`, or of a shrug. */
const ROOTED = /(?<=(?<![A-Za-z\d])[A-Za-z]:|(?<![A-Za-z\d])\.|¯)\\[_$]/.source;

/** It looks only so far ahead, since it is tried at every backslash. */
const IS_VERBATIM = new RegExp(
  String.raw`(?=\\)(?:${ROOTED}|(?:${ESCAPE}|${PLAIN}){0,100}(?!${ESCAPE})\\)`,
  'y',
);
/** A backslash takes the next sign with it, unless that ends bold text. A folder's name may have a space. */
const WORD = new RegExp(
  String.raw`(?:\\(?:(?!\*\*(?!\\))[^\s\]])?|${PLAIN}|(?: [\p{L}\d()-]{1,40}){1,2}(?=\\))+`,
  'uy',
);

export function backslashes(md: MarkdownIt): void {
  md.inline.ruler.before('escape', 'backslashes', (state, silent) => {
    const [word] = (matchHere(IS_VERBATIM, state) && matchHere(WORD, state)) ?? [];
    if (word === undefined) return false;
    if (!silent) state.pending += word;
    state.pos += word.length;
    return true;
  });
}
