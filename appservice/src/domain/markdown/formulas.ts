// TeX between $, $$, \( \) or \[ \]. @mdit/plugin-tex does not serve here: it takes `$HOME/$USER` for a formula, lets an
// unclosed $$ swallow the message, and searches to the end of the text from every unclosed \(.
import type { MarkdownIt, StateBlock, StateInline } from 'markdown-it';
import { matchHere } from './match.ts';

interface Form {
  /** It stops at the next delimiter of its kind, so no text is searched twice. */
  pattern: RegExp;
  accepts: (tex: string) => boolean;
}

/** Prices, a shell's variables, and a sentence between two of them. */
const NOT_TEX = /"|^[\d.,]+[kKmM]?,? \p{L}{2}|^[),.;]|[/:=,([]$|^[^\\]*[\p{sc=Han}\p{sc=Hangul}、。，]/u;

const INLINE: Form[] = [
  { pattern: /\\\(((?:[^\\`]|\\[^()])+)\\\)/y, accepts: () => true },
  {
    pattern: /\\\[((?:[^\\`]|\\[^[\]])+)\\\]/y,
    // The same signs escape plain brackets, as in \[1\].
    accepts: (tex) => /^\s|[\\^=+*{]/.test(tex.replace(/\\[\\`*_<~|&$]/g, '.')),
  },
  { pattern: /(?<!\$)\$\$((?:[^\\`$]|\\[^])+)\$\$(?![$\d])/y, accepts: (tex) => !/^[),.;]/.test(tex) },
  {
    pattern: /(?<![A-Za-z\d$])\$((?:[^\\`$\n]|\\.)+)\$(?![A-Za-z\d{($])/y,
    accepts: (tex) =>
      !NOT_TEX.test(tex) && (tex === tex.trim() || (/^ .* $/.test(tex) && /\\[a-z]{2}|\^|_\{/.test(tex))),
  },
];

function inline(state: StateInline, silent: boolean): boolean {
  for (const { pattern, accepts } of INLINE) {
    const [whole, tex] = matchHere(pattern, state) ?? [];
    if (whole === undefined || !tex?.trim() || !accepts(tex)) continue;
    if (!silent) state.push('math_inline', 'span', 0).content = tex.trim();
    state.pos += whole.length;
    return true;
  }
  return false;
}

const ENVIRONMENTS = ['equation', 'align', 'gather'].flatMap((name) => [name, `${name}*`]);

const BLOCKS = [
  { open: '$$', close: '$$', isTex: false },
  { open: '\\[', close: '\\]', isTex: false },
  ...ENVIRONMENTS.map((name) => ({ open: `\\begin{${name}}`, close: `\\end{${name}}`, isTex: true })),
];

/** A formula with lines of its own, which may look like lists or headings. */
function block(state: StateBlock, first: number, end: number, silent: boolean): boolean {
  const lineAt = (line: number) =>
    state.src.slice((state.bMarks[line] ?? 0) + (state.tShift[line] ?? 0), state.eMarks[line]).trimEnd();
  const opening = lineAt(first);
  const form = BLOCKS.find(({ open }) => opening.startsWith(open));
  if (!form) return false;

  const lines: string[] = [];
  for (let line = first; line < end; line++) {
    const text = lineAt(line).slice(line === first ? form.open.length : 0);
    const closes = text.endsWith(form.close);
    const tex = closes ? text.slice(0, -form.close.length) : text;
    const signs = tex.replaceAll('\\\\', '');
    if ([form.open, form.close, '`'].some((sign) => signs.includes(sign))) return false;
    lines.push(tex);
    if (!closes) continue;

    const content = lines.join('\n').trim();
    const isFormula = (one: Form) => new RegExp(one.pattern).test(opening) && one.accepts(tex);
    if (content === '' || (line === first && !form.isTex && !INLINE.some(isFormula))) return false;
    if (silent) return true;
    state.push('math_block', 'div', 0).content = form.isTex
      ? form.open + lines.join('\n') + form.close
      : content;
    state.line = line + 1;
    return true;
  }
  return false;
}

export function formulas(md: MarkdownIt): void {
  const { escapeHtml } = md.utils;
  md.inline.ruler.before('escape', 'formula', inline);
  md.block.ruler.after('fence', 'formula', block, { alt: ['paragraph', 'reference', 'blockquote', 'list'] });
  // As the Matrix specification has it. A client that cannot typeset the formula shows the code.
  md.renderer.rules.math_inline = md.renderer.rules.math_block = (tokens, at) => {
    const { tag = 'span', content = '' } = tokens[at] ?? {};
    const tex = escapeHtml(content);
    return `<${tag} data-mx-maths="${tex}"><code>${tex}</code></${tag}>`;
  };
}
