// An address is taken whole, so that nothing in it is read as markup. markdown-it's linkify would rewrite its text,
// and run on through the punctuation of a script without spaces.
import type { MarkdownIt, StateInline } from 'markdown-it';
import { matchHere } from './match.ts';

const UNSPACED = String.raw`[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}]`;
const PARTS = [
  String.raw`(?!\*\*|&#\d{1,7};)[\w!#-/:;=?@^{}~]`,
  String.raw`\\[_*~$&]`,
  // As in ?filter[name]=x
  String.raw`\[[\w.-]{0,40}\](?=[=\[])`,
  // In these scripts the sentence often goes on right after the address.
  String.raw`(?!(?<=[A-Za-z\d*)])${UNSPACED})[\p{L}\p{M}\p{N}]`,
];
/** The parser stops at the colon, when it has read the scheme already. */
const ADDRESS = new RegExp(String.raw`(?<=(https?)|[a-z\d])://(?:${PARTS.join('|')})+`, 'iuy');

/** Without the punctuation and the markup that end the sentence around it. */
function trimmed(address: string, { delimiters }: StateInline): string {
  const last = delimiters.at(-1);
  const endings = `.,:;!?'*~${last?.open && last.marker === '_'.charCodeAt(0) ? '_' : ''}`;
  let surplus = address.split(')').length - address.split('(').length;
  let end = address.length;
  while (
    address[end - 2] !== '\\' &&
    (endings.includes(address.charAt(end - 1)) || (address[end - 1] === ')' && surplus-- > 0))
  )
    end--;
  return address.slice(0, end);
}

export function addresses(md: MarkdownIt): void {
  md.inline.ruler.at('linkify', (state, silent) => {
    const [found, scheme] = matchHere(ADDRESS, state) ?? [];
    if (found === undefined) return false;
    const rest = trimmed(found, state);
    state.pos += rest.length;
    if (silent) return true;
    const text = rest.replace(/\\(.)/g, '$1');
    if (scheme === undefined || rest === '://' || state.linkLevel > 0 || !state.pending.endsWith(scheme)) {
      state.pending += text;
      return true;
    }
    state.pending = state.pending.slice(0, -scheme.length);
    const link = state.push('link_open', 'a', 1);
    link.markup = 'address';
    link.attrSet('href', md.normalizeLink(scheme + text));
    state.push('text', '', 0).content = scheme + text;
    state.push('link_close', 'a', -1);
    return true;
  });
}
