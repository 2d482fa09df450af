// Mends the places where markdown-it would show a tag, or leave text out.
import type { MarkdownIt, StateCore } from 'markdown-it';
import { matchHere } from './match.ts';

const BREAK = /<br ?\/?>\n?/iy;

/** `<br>` is the only way to break a line in a table's cell. */
export function lineBreaks(md: MarkdownIt): void {
  md.inline.ruler.before('autolink', 'br', (state, silent) => {
    const [tag] = matchHere(BREAK, state) ?? [];
    if (tag === undefined) return false;
    if (!silent) state.push('hardbreak', 'br', 0);
    state.pos += tag.length;
    return true;
  });
}

/** Stands for a pipe while the blocks are read. markdown-it has replaced every one that the text had. */
const HIDDEN_PIPE = '\0';
const PIPE = /(?<!\\)\|/g;
const CODE_OR_FORMULA = /`[^`]*`|\$(?![\s\d])[^$]*\$(?!\d)|\\\((?:[^\\]|\\[^()])*\\\)/g;

const cellsOf = (row: string): string[] =>
  row
    .trim()
    .replace(/^\||(?<!\\)\|$/g, '')
    .split(PIPE);

/** Hides the pipes in code and formulas, and then any that still make too many cells. */
function fitted(row: string, columns: number): string {
  if (cellsOf(row).length <= columns) return row;
  let pipes = row.trimStart().startsWith('|') ? -1 : 0;
  const last = row.trimEnd().length - 1;
  return row
    .replace(CODE_OR_FORMULA, (span) => span.replace(PIPE, HIDDEN_PIPE))
    .replace(PIPE, (pipe, at: number) => (++pipes < columns || at === last ? pipe : HIDDEN_PIPE));
}

/** The HTML of more would not fit in a Matrix event, and reading them all would hold up other requests. */
const MOST_CELLS = 9_000;

function hidePipes(state: StateCore): void {
  const lines = state.src.split('\n');
  let [columns, cells] = [0, 0];
  lines.forEach((line, at) => {
    if (line.trim() === '') columns = 0;
    else if (columns > 0) lines[at] = fitted(line, columns);
    else if (at > 0 && /^[\s|:-]+$/.test(line) && line.includes('|') && line.includes('-')) {
      columns = cellsOf(line).length;
      lines[at - 1] = fitted(lines[at - 1] ?? '', columns);
    }
    cells += columns;
  });
  state.src = cells > MOST_CELLS ? state.src.replaceAll('|', HIDDEN_PIPE) : lines.join('\n');
}

/** A row with more cells than its table has columns would lose the rest, as `a | b` in a cell's code makes it. */
export function wholeCells(md: MarkdownIt): void {
  md.core.ruler.before('block', 'hide_pipes', hidePipes);
  md.core.ruler.after('block', 'show_pipes', (state) => {
    state.src = state.src.replaceAll(HIDDEN_PIPE, '|');
    for (const token of state.tokens) {
      token.content = token.content.replaceAll(HIDDEN_PIPE, '|');
      token.info = token.info.replaceAll(HIDDEN_PIPE, '|');
    }
  });
}

/** A line such as `[1]: https://example.org` defines a link, but a model means it as a list of sources to be read. */
export function shownReferences(md: MarkdownIt): void {
  md.core.ruler.at('strip_references', (state) => {
    const lines = state.src.split('\n');
    state.tokens = state.tokens.flatMap((token) => {
      if (token.type !== 'reference_definition') return token;
      const source = lines.slice(...(token.map ?? [])).join('\n');
      const content = source.slice(source.indexOf('['));
      return [
        new state.Token('paragraph_open', 'p', 1),
        Object.assign(new state.Token('inline', '', 0), { content, children: [] }),
        new state.Token('paragraph_close', 'p', -1),
      ];
    });
  });
}
