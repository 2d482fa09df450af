// Decides by its neighbours whether a run of * or _ is emphasis, or part of a sum, a file's name or a glob.
import type { MarkdownIt } from 'markdown-it';

const ALPHABET = String.raw`\p{sc=Latin}\p{sc=Greek}\p{sc=Cyrillic}\p{N}`;
/** Other scripts join words or particles with no space, so emphasis has to work right beside their letters. */
const JOINING = String.raw`[[\p{L}\p{M}]--[${ALPHABET}\p{sc=Inherited}]]`;

/** Each pattern is tried where the run starts. */
const anyOf = (...patterns: string[]) => new RegExp(patterns.join('|'), 'vy');

const IN_A_SUM = String.raw`(?<=[${ALPHABET}\)\]\}])\*+[${ALPHABET}\(\[\{]`;
const IN_A_GLOB = String.raw`(?<=/)\*+(?:/|\.\w)`;

const CANNOT_OPEN = anyOf(
  IN_A_SUM,
  IN_A_GLOB,
  // .*x  dir/*x  *.ts  */  **/dir/**
  String.raw`(?<=\.|[^*]/)\*(?!\*)`,
  String.raw`\*(?:\.\w|/\W)`,
  String.raw`\*\*/[^\s*]{1,100}/\*`,
  // COUNT(*)  "*"
  String.raw`\*+[\)\],]|(?<=["'])\*["']`,
  // dir/_x  self._x  __init__
  String.raw`(?<=[\/\\.=:#@$^+\-])_`,
  String.raw`__[a-z][a-z\d_]{0,40}__`,
);
// Bold text may end inside a word.
const CANNOT_CLOSE = anyOf(String.raw`(?!\*\*)${IN_A_SUM}`, IN_A_GLOB, String.raw`_+(?:[\/\(]|\.\w)`);

const CAN_OPEN = anyOf(String.raw`(?<=${JOINING})\*+[^\s*]`);
const CAN_CLOSE = anyOf(String.raw`(?<=\S)\*+${JOINING}`, String.raw`(?<=:)\*\*[\p{L}\p{N}]`);

export function emphasis(md: MarkdownIt): void {
  md.inline.State = class extends md.inline.State {
    override scanDelims(start: number, canSplitWord: boolean) {
      const { can_open, can_close, length } = super.scanDelims(start, canSplitWord);
      const holds = (pattern: RegExp) => {
        pattern.lastIndex = start;
        return pattern.test(this.src);
      };
      return {
        can_open: (can_open || holds(CAN_OPEN)) && !holds(CANNOT_OPEN),
        can_close: (can_close || holds(CAN_CLOSE)) && !holds(CANNOT_CLOSE),
        length,
      };
    }
  };
}
