import type { InstanceId, MatrixId } from './ids.ts';
import { markdown } from './markdown.ts';
import { UNSPACED } from './words.ts';

export interface Mentionable {
  instanceId: InstanceId;
  matrixId: MatrixId;
  name: string;
  /** It is on another server. */
  foreign?: boolean;
}

export interface Mention {
  start: number;
  end: number;
  /** More than one where names are shared. */
  who: Mentionable[];
}

// In a script without spaces, a mention stands right between the letters.
const LETTER = String.raw`[[\p{L}\p{N}]--[${UNSPACED}]]`;
// An @ after a letter is an e-mail address, and one after a slash is part of a link.
const AT_SIGN = new RegExp(String.raw`(?<![${LETTER}_.+\/@\-])@`, 'gv');
const WORD_GOES_ON = new RegExp(String.raw`^(?:_|[.:\-]?${LETTER})`, 'v');

/** Returns a search of plain text for `@Name`, `@instance_id` and Matrix ids. The longest match wins. */
export function mentionFinder(people: readonly Mentionable[]): (text: string) => Mention[] {
  const byHandle = new Map<string, Mentionable[]>();
  const lengths = new Set<number>();
  for (const person of people) {
    const handles = [person.name, person.instanceId, person.matrixId].map((name) => name.replace(/^@/, ''));
    for (const handle of handles) lengths.add(handle.length);
    for (const handle of new Set(handles.map((name) => name.toLowerCase()))) {
      if (handle !== 'room') byHandle.set(handle, [...(byHandle.get(handle) ?? []), person]);
    }
  }
  const longestFirst = [...lengths].sort((a, b) => b - a);

  return (text) => {
    const found: Mention[] = [];
    for (const { index: start } of text.matchAll(AT_SIGN)) {
      if (start < (found.at(-1)?.end ?? 0)) continue;
      for (const length of longestFirst) {
        const end = start + 1 + length;
        const who = end <= text.length && byHandle.get(text.slice(start + 1, end).toLowerCase());
        if (who && !WORD_GOES_ON.test(text.slice(end, end + 3))) {
          found.push({ start, end, who });
          break;
        }
      }
    }
    return found;
  };
}

/** Who is mentioned in a message's prose. Code is not prose. */
export function mentionedIn(source: string, people: readonly Mentionable[]): InstanceId[] {
  const findLocal = mentionFinder(people.filter((person) => !person.foreign));
  const findForeign = mentionFinder(people.filter((person) => person.foreign));
  // Nobody elsewhere gets a local member's mentions by taking their name, or one that starts with it.
  const find = (text: string) => {
    const local = findLocal(text);
    const taken = new Set(local.map((mention) => mention.start));
    return [...local, ...findForeign(text).filter((mention) => !taken.has(mention.start))];
  };
  return markdown
    .parse(source, {})
    .flatMap((block) => block.children ?? [])
    .filter((token) => token.type === 'text')
    .flatMap((token) => find(token.content))
    .flatMap((mention) => mention.who.map((person) => person.instanceId));
}
