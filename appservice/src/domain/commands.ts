const CALL = /^\s*!\s*commons(?![\p{L}\p{N}_])[\s:,]*/iu;

/** Whether a text is meant for the bot. */
export const isCommand = (text: string): boolean => CALL.test(text);

/** The word after `!commons`, and the rest with the curly quotes of a phone or a word processor straightened. */
export function splitCommand(text: string): { name: string; rest: string } {
  const line = text
    .replace(CALL, '')
    .replace(/[“”„«»]/g, '"')
    .replace(/[‘’‚]/g, "'");
  const [word = ''] = /^[^\s:"']*/.exec(line) ?? [];
  return { name: word.toLowerCase(), rest: line.slice(word.length).trim() };
}

export const unquoted = (text: string): string =>
  text
    .trim()
    .replace(/^(["'])(.*)\1$/s, '$2')
    .trim();

/** Parts `head: tail`. A quoted head needs no colon, and a line break or `|` serves as one. */
export function headAndTail(text: string): [string, string] {
  const quoted = /^(["'])(.+?)\1(?=[\s:|]|$)[\s:|—–-]*/s.exec(text);
  if (quoted) return [quoted[2]?.trim() ?? '', unquoted(text.slice(quoted[0].length))];
  // The colon inside a Matrix id has no space after it.
  const at = [/:\s|[|\n]/, /(?<!@\S{0,255}):/, /\s[—–-]\s/].map((mark) => mark.exec(text)).find(Boolean);
  return at ? [text.slice(0, at.index).trim(), unquoted(text.slice(at.index + at[0].length))] : [text, ''];
}
