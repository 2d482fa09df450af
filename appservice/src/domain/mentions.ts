// Whom a name means, as people and models type names. Mentions and chat commands both use this.
import { hash } from 'node:crypto';
import { distance } from 'fastest-levenshtein';
import { LRUCache } from 'lru-cache';
import { type InstanceId, isVirtual, type MatrixId, serverOf } from './ids.ts';
import { proseOf, withoutReasoning } from './markdown.ts';
import { localpartOf } from './peers.ts';
import { AT_SIGN, charactersFrom, foldName, wordGoesOn } from './spelling.ts';

export interface Mentionable {
  instanceId: InstanceId;
  matrixId: MatrixId;
  name: string;
  /** Its name in this room, if that is another. */
  nickname?: string | null;
  /** For an agent of another Commons, its id there. */
  agentId?: string;
  /** It is not in the room. */
  absent?: boolean;
}

/** An agent of this Commons or of another. Every Commons in a room agrees on this. */
export const isAgent = ({ instanceId, agentId }: Mentionable): boolean =>
  isVirtual(instanceId) || agentId !== undefined;

export interface Mention<Who = Mentionable> {
  start: number;
  end: number;
  /** More than one where the name does not tell them apart. */
  who: Who[];
  /** Only some words of a name were given. */
  partial: boolean;
}

/** One way to write someone's name. */
interface Handle<Who> {
  who: Who;
  kind: 'matrix id' | 'id' | 'name' | 'first words' | 'later word';
  text: string;
  folded: string;
}

const isWhole = ({ kind }: Handle<unknown>): boolean => kind !== 'first words' && kind !== 'later word';

/** These mean everybody, so no one gets them by having them in a name. */
const EVERYBODY = new Set(['all', 'here', 'everyone', 'channel']);

type Forms = [Handle<unknown>['kind'], string[]][];

function formsOf(displayName: string): Forms {
  const name = displayName.normalize().trim().replace(/^@/, '');
  const words = name
    .split(/\s+/)
    .map((word) => /[\p{L}\p{N}](?:.*[\p{L}\p{N}\p{M}])?/u.exec(word)?.[0] ?? '')
    .filter(Boolean);
  return [
    ['name', [name, ...[' ', '', '-'].map((between) => words.join(between))]],
    ['first words', words.slice(1).map((_, index) => words.slice(0, index + 1).join(' '))],
    ['later word', words.slice(1).filter((word) => !/^\d+$/.test(word))],
  ];
}

function handlesOf(one: Mentionable, who: number): Handle<number>[] {
  const { instanceId, agentId, matrixId, name, nickname } = one;
  const id = isVirtual(instanceId) ? instanceId : (agentId ?? localpartOf(matrixId));
  const forms: Forms = [
    ['matrix id', [matrixId.slice(1)]],
    ['id', [id, `${id}:${serverOf(matrixId)}`]],
    ...formsOf(name),
    ...(nickname ? formsOf(nickname) : []),
  ];
  const handles: Handle<number>[] = [];
  for (const [kind, texts] of forms) {
    for (const text of new Set(texts)) {
      const handle = { who, kind, text, folded: foldName(text) };
      const isTooLittle = !isWhole(handle) && (text.length < 2 || EVERYBODY.has(handle.folded));
      if (handle.folded !== '' && handle.folded !== 'room' && !isTooLittle) handles.push(handle);
    }
  }
  return handles;
}

/** The handles of a list of people, each of whom is known by their place in it. */
interface Index {
  handles: Map<string, Handle<number>[]>;
  sorted: string[];
}

/** Listing a large room's handles takes far longer than reading a message, and its names seldom change. */
const indexes = new LRUCache<string, Index>({
  maxSize: 200_000,
  sizeCalculation: ({ sorted }) => sorted.length + 1,
});

function indexOf(people: readonly Mentionable[]): Index {
  const names = people.map((one) => [one.instanceId, one.agentId, one.matrixId, one.name, one.nickname]);
  const key = hash('sha256', JSON.stringify(names));
  const known = indexes.get(key);
  if (known) return known;
  const handles = Map.groupBy(people.flatMap(handlesOf), ({ folded }) => folded);
  const index = { handles, sorted: [...handles.keys()].sort() };
  indexes.set(key, index);
  return index;
}

/** Applies each preference in turn, passing over any that nobody meets. */
const narrowed = <Item>(items: Item[], preferences: ((item: Item) => boolean)[]): Item[] =>
  preferences.reduce((left, prefers) => (left.some(prefers) ? left.filter(prefers) : left), items);

/**
 * Chooses among those whom the same words fit: a Matrix id, then a member on the speaker's server, then the member
 * whom the words fit best. If several are left, the speaker has to say which.
 */
function choose<Who extends Mentionable>(handles: Handle<Who>[], typed: string, server: string | null) {
  const written = typed.normalize();
  const left = narrowed(handles, [
    ({ kind }) => kind === 'matrix id',
    ({ who }) => !who.absent,
    ({ who }) => serverOf(who.matrixId) === server,
    isWhole,
    ({ kind }) => kind === 'first words',
    ({ text }) => text.toLowerCase() === written.toLowerCase(),
    // An agent's id is unique, so it tells the agent from its namesakes. A name with a capital is not that id.
    ({ who, kind, text }) => kind === 'id' && isAgent(who) && text === written,
    ({ kind, text }) => kind === 'name' && text === written,
  ]);
  return { who: [...new Set(left.map(({ who }) => who))], partial: !left.some(isWhole) };
}

/** A name that a text matches up to a place. */
interface Match {
  end: number;
  folded: string;
}

type Choice<Who> = Pick<Mention<Who>, 'who' | 'partial'> & { length: number };

/** The names of some people, as one speaker would use them. */
export class Directory<Who extends Mentionable = Mentionable> {
  readonly #people: readonly Who[];
  readonly #index: Index;
  readonly #server: string | null;
  /** One word can fit every member, and a text can repeat it thousands of times. */
  readonly #chosen = new Map<string, Choice<Who>>();

  constructor(people: readonly Who[], speaker?: MatrixId) {
    this.#people = people;
    this.#index = indexOf(people);
    this.#server = speaker === undefined ? null : serverOf(speaker);
  }

  #handles(folded: string): Handle<Who>[] {
    return (this.#index.handles.get(folded) ?? []).flatMap((handle) => {
      const who = this.#people[handle.who];
      return who ? [{ ...handle, who }] : [];
    });
  }

  /** Everyone whom a name could mean, before any is preferred. */
  allCalled(name: string): Who[] {
    return [...new Set(this.#handles(foldName(name)).map(({ who }) => who))];
  }

  /** Whom a name means, when it stands by itself. */
  called(name: string): Who[] {
    return choose(this.#handles(foldName(name)), name, this.#server).who;
  }

  /** The name that begins at a place in a text. The longest wins. */
  nameAt(text: string, start: number): Mention<Who> | null {
    const matches: Match[] = [];
    let folded = '';
    for (const character of charactersFrom(text, start)) {
      folded += character.folded;
      if (!this.#anyBeginsWith(folded)) break;
      const isName = character.folded !== '' && this.#index.handles.has(folded);
      if (isName && !wordGoesOn(text, character.end)) matches.push({ end: character.end, folded });
    }
    const typed = text.slice(start, matches.at(-1)?.end ?? start);
    if (typed === '') return null;
    const chosen = this.#chosen.get(typed) ?? this.#longest(text, start, matches);
    this.#chosen.set(typed, chosen);
    return { start, end: start + chosen.length, who: chosen.who, partial: chosen.partial };
  }

  #longest(text: string, start: number, found: Match[]): Choice<Who> {
    const matches = found.map(({ end, folded }) => ({ end, handles: this.#handles(folded) }));
    const isOwn = ({ who }: Handle<Who>) => serverOf(who.matrixId) === this.#server;
    // Nobody elsewhere gets a local member's mentions by taking a name that starts with theirs.
    const hasOwn = matches.some(({ handles }) =>
      handles.some((handle) => isOwn(handle) && isWhole(handle) && !handle.who.absent),
    );
    const { end = start, handles = [] } =
      matches.findLast(
        (match) => !hasOwn || match.handles.some((handle) => isOwn(handle) || handle.kind === 'matrix id'),
      ) ?? {};
    return { length: end - start, ...choose(handles, text.slice(start, end), this.#server) };
  }

  /** Each `@` in plain text that could begin a mention. If no name follows it, `who` is empty. */
  mentionsIn(text: string): Mention<Who>[] {
    const found: Mention<Who>[] = [];
    for (const { index: start } of text.matchAll(AT_SIGN)) {
      const last = found.at(-1);
      // After a slash it is part of a link, unless the slash parts two mentions.
      const isInLink = text[start - 1] === '/' && !(last?.who.length && last.end === start - 1);
      if (start < (last?.end ?? 0) || isInLink) continue;
      const mention = this.nameAt(text, start + 1);
      found.push(mention ? { ...mention, start } : { start, end: start + 1, who: [], partial: false });
    }
    return found;
  }

  /** Those whose name a word misses by a slip of the finger, or by an ending. */
  nearly(word: string): Who[] {
    const typed = foldName(word);
    const isNear = (name: string) =>
      name.length > 3 &&
      name[0] === typed[0] &&
      (distance(name, typed) <= (name.length > 4 ? 2 : 1) ||
        (typed.startsWith(name) && typed.length <= name.length + 4));
    return [...new Set(this.#index.sorted.filter(isNear).flatMap((name) => this.allCalled(name)))];
  }

  #anyBeginsWith(start: string): boolean {
    const { sorted } = this.#index;
    let [low, high] = [0, sorted.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((sorted[middle] ?? '') < start) low = middle + 1;
      else high = middle;
    }
    return sorted[low]?.startsWith(start) ?? false;
  }
}

/** Returns a search of plain text for mentions of these people. */
export function mentionFinder(people: readonly Mentionable[]): (text: string) => Mention[] {
  const directory = new Directory(people);
  return (text) => directory.mentionsIn(text).filter(({ who }) => who.length > 0);
}

/** A name in a message, and whom it fits. */
export interface Naming<Who> extends Pick<Mention<Who>, 'who' | 'partial'> {
  typed: string;
}

/** A word after an `@`. With a dot, a colon or a slash in it, it is a host, an id or a package. */
const UNKNOWN_NAME = /^[\p{L}\p{M}\p{N}_-]{4,64}(?![\p{L}\p{M}\p{N}_-]|[.:/]\w)/u;

/** The names after an `@` in a message's own prose. Code, reasoning and quoted lines are not that. */
export const namesIn = <Who extends Mentionable>(source: string, directory: Directory<Who>): Naming<Who>[] =>
  proseOf(withoutReasoning(source).replace(/^ {0,3}>.*/gm, '')).flatMap((text) =>
    directory.mentionsIn(text).flatMap(({ start, end, who, partial }) => {
      const typed =
        who.length > 0 ? text.slice(start + 1, end) : UNKNOWN_NAME.exec(text.slice(end, end + 70))?.[0];
      return typed === undefined ? [] : [{ typed, who, partial }];
    }),
  );

const AFTER_ADDRESS = /^(?:[:,]\s|[，、：،])/;

/** Whether a message could begin with a name that has no `@`. */
export const mayOpenWithName = (source: string): boolean => /[:,]\s|[，、：،]/.test(source.slice(0, 300));

/**
 * The name that a message begins with, and the text after it. It is `marked` as an address by an `@` before it, or
 * by a colon or a comma after it, as in "Scout: hello".
 */
export function openingName<Who extends Mentionable>(source: string, directory: Directory<Who>) {
  const text = source.trimStart();
  const start = /^[@＠]/.test(text) ? 1 : 0;
  const found = directory.nameAt(text, start);
  if (!found) return null;
  const { end, who, partial } = found;
  const after = text.slice(end);
  const marked = start > 0 || AFTER_ADDRESS.test(after);
  return { typed: text.slice(start, end), who, partial, marked, rest: after.replace(/^[\s:,，、：،]+/, '') };
}
