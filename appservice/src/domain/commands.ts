const CALL = /^\s*[!！]\s*commons(?![\p{L}\p{N}_])[\s:,]*/iu;

/** Whether a text is meant for the bot. */
export const isCommand = (text: string): boolean => CALL.test(text);

/** Each opening quotation mark, with those that may close it. A phone or a word processor can mix the kinds. */
const QUOTES: Record<string, string> = {
  '"': '"”',
  '“': '”"“',
  '”': '”"',
  '„': '“”"',
  '«': '»',
  '»': '«',
  "'": "'’",
  '‘': "’'",
  '‚': "‘’'",
  '「': '」',
};

const COMMAND_NAME = new RegExp(`^[^\\s:：${Object.keys(QUOTES).join('')}]*`);

/** The word after `!commons`, and the rest as it was typed. */
export function splitCommand(text: string): { name: string; rest: string } {
  const line = text.replace(CALL, '');
  const [word = ''] = COMMAND_NAME.exec(line) ?? [];
  return { name: word.toLowerCase().replace(/[.!?,]+$/, ''), rest: line.slice(word.length).trim() };
}

/** The quotation that a text begins with, and what follows it. A mark inside a word, as in "don't", closes nothing. */
function quotationIn(text: string): [inside: string, after: string] | null {
  const closing = QUOTES[text.charAt(0)];
  const found = closing && new RegExp(`^.(.+?)[${closing}](?![\\p{L}\\p{N}])`, 'su').exec(text);
  return found ? [found[1]?.trim() ?? '', text.slice(found[0].length)] : null;
}

/** A name without the quotation marks around it. Marks that enclose only a part of it stay. */
export function unquoted(text: string): string {
  const [inside, after] = quotationIn(text.trim()) ?? [];
  return inside !== undefined && after === '' ? inside : text.trim();
}

/**
 * Parts `head: tail`. A line break or `|` serves as a colon, and a quoted head needs none. The tail is kept as it was
 * typed, except in the form `"head" "tail"`.
 */
export function headAndTail(text: string): [string, string] {
  const [inside, after = ''] = quotationIn(text) ?? [];
  const separator = /^[^\S\n]*(?:[:：|\n]|[—–-]\s)/.exec(after)?.[0];
  if (inside !== undefined && separator) return [inside, after.slice(separator.length).trim()];
  if (inside !== undefined && (after === '' || unquoted(after) !== after.trim()))
    return [inside, unquoted(after)];
  // The colon inside a Matrix id or a link has no space after it.
  const marks = [/:\s|[：|\n]/, /:(?<!@\S{0,255}:)(?!\/\/)/, /\s[—–-]\s/];
  // After a quotation, a capital begins the tail. Other words go on with the head, if a colon follows them.
  const searched = inside === undefined ? text : after.replace(/^\s+\p{Lu}.*/su, '');
  const at = marks.map((mark) => mark.exec(searched)).find(Boolean);
  if (!at) return inside === undefined ? [text, ''] : [inside, after.trim()];
  const index = at.index + text.length - at.input.length;
  return [text.slice(0, index).trim(), text.slice(index + at[0].length).trim()];
}

/** For a search or a comparison, where the kind of quotation mark means nothing. */
export const straightQuotes = (text: string): string => text.replace(/[“”„«»]/g, '"').replace(/[‘’‚]/g, "'");
