// Exports the library to a folder of Agent Skills, and proposes the skills of such a folder.
import {
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmdirSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { hasCode, messageOf } from '../../client/errors.ts';
import type { Client, Pattern } from '../../client/index.ts';
import { StartError } from '../config/start-error.ts';
import { CommonsError } from '../domain/errors.ts';
import { BLACKBOARD } from '../domain/ids.ts';
import { LIMITS } from '../domain/limits.ts';
import { proposal } from '../domain/schemas/metadata.ts';
import { parse } from '../domain/schemas/parse.ts';
import { assertStorable } from '../domain/storable.ts';
import { nameKey } from '../domain/words.ts';
import {
  abridged,
  isSameText,
  readSkill,
  type Skill,
  skillNameOf,
  writeSkill,
} from '../features/patterns/skills.ts';

export interface Outcome {
  /** Relative to the folder. */
  file: string;
  outcome: 'written' | 'removed' | 'proposed' | 'skipped' | 'failed';
  detail?: string;
}

const FILE = 'SKILL.md';
/** Far more than a pattern can hold, in any encoding. */
const MAX_FILE_BYTES = 1024 * 1024;

async function allPatterns(client: Client): Promise<Pattern[]> {
  const all = [];
  let cursor: string | undefined;
  do {
    const page = await client.request('GET /api/patterns', { page_size: LIMITS.pageSize, cursor });
    all.push(...page.patterns);
    cursor = page.pagination.next_cursor ?? undefined;
  } while (cursor !== undefined);
  return all.reverse();
}

function skillIn(file: string): Skill {
  if (statSync(file).size > MAX_FILE_BYTES)
    throw new CommonsError('too_large', 'it is too long for a pattern');
  const isNamedByFolder = basename(file).toLowerCase() === FILE.toLowerCase();
  return readSkill(
    readFileSync(file),
    isNamedByFolder ? basename(dirname(file)) : basename(file).slice(0, -3),
  );
}

/** The pattern that an earlier export wrote to a folder. Null for anything else, links above all. */
function exportedTo(folder: string): string | null {
  const file = join(folder, FILE);
  try {
    return lstatSync(folder).isDirectory() && lstatSync(file).isFile() ? skillIn(file).patternId : null;
  } catch {
    return null;
  }
}

/** It replaces and removes only the files that an export wrote, so the folder can hold other skills too. */
export async function exportSkills(client: Client, folder: string, channel?: string): Promise<Outcome[]> {
  if (channel !== undefined) await client.request('GET /api/channels/{channel_id}', { channel_id: channel });
  const patterns = (await allPatterns(client)).filter(
    (one) => (channel ?? one.channel_id) === one.channel_id,
  );
  const isCurrent = ({ status, needs_review }: Pattern) => status === 'promoted' && !needs_review;
  const outcomes: Outcome[] = [];
  mkdirSync(folder, { recursive: true });
  const places = new Map(readdirSync(folder).map((name) => [exportedTo(join(folder, name)), name]));

  for (const { pattern_id } of patterns.filter((one) => !isCurrent(one))) {
    const name = places.get(pattern_id);
    if (name === undefined) continue;
    rmSync(join(folder, name, FILE));
    if (readdirSync(join(folder, name)).length === 0) rmdirSync(join(folder, name));
    outcomes.push({
      file: join(name, FILE),
      outcome: 'removed',
      detail: 'retired, revised or up for review',
    });
  }

  // In lower case, since some file systems know no difference.
  const taken = new Set(readdirSync(folder).map((name) => name.toLowerCase()));
  for (const pattern of patterns.filter(isCurrent)) {
    const plain = skillNameOf(pattern);
    let name = places.get(pattern.pattern_id);
    if (name === undefined) {
      name = plain;
      for (let count = 2; taken.has(name); count++) name = `${plain}-${count}`;
      taken.add(name);
      mkdirSync(join(folder, name));
    }
    writeFileSync(join(folder, name, FILE), writeSkill(pattern, name));
    outcomes.push({ file: join(name, FILE), outcome: 'written' });
  }
  return outcomes;
}

/** Collections group their skills in folders, as in `skills/documents/pdf`. The limit also ends a loop of links. */
const DEEPEST = 4;

/** A skill's own file, or else those of the folders below it. Loose Markdown files count too, except a README. */
function skillFiles(path: string): string[] {
  if (!statSync(path).isDirectory()) return [path];
  const entries = (folder: string) =>
    readdirSync(folder)
      .sort()
      .map((name) => join(folder, name));
  const is = (kind: 'isFile' | 'isDirectory') => (one: string) =>
    statSync(one, { throwIfNoEntry: false })?.[kind]();
  const ownFile = (folder: string) =>
    entries(folder)
      .filter((one) => basename(one).toLowerCase() === FILE.toLowerCase())
      .filter(is('isFile'));
  if (ownFile(path).length > 0) return ownFile(path);
  const visible = (folder: string) =>
    entries(folder).filter((one) => !/^(\.|node_modules$)/.test(basename(one)));
  const below = (folder: string, depth: number): string[] =>
    visible(folder)
      .filter(is('isDirectory'))
      .flatMap((one) =>
        ownFile(one).length > 0 || depth === DEEPEST ? ownFile(one) : below(one, depth + 1),
      );
  return [
    ...below(path, 1),
    ...visible(path)
      .filter((one) => /\.md$/i.test(one) && !/^readme\./i.test(basename(one)))
      .filter(is('isFile')),
  ];
}

const STANDS_AS = {
  proposed: 'proposed already',
  promoted: 'in the library already',
  retired: 'retired from the library',
};

/** `known` holds every pattern that the caller can read, and gains the new one. */
async function proposeSkill(
  client: Client,
  { wording: whole, patternId }: Skill,
  known: Pattern[],
  channel: string | undefined,
): Promise<Omit<Outcome, 'file'>> {
  const wording = patternId === null ? abridged(whole) : whole;
  // A file that was exported from a private channel goes back there, unless another is asked for.
  const channel_id = channel ?? known.find((one) => one.pattern_id === patternId)?.channel_id ?? BLACKBOARD;
  const here = known.filter((one) => one.channel_id === channel_id);
  const namesakes = here.filter((one) => nameKey(one.name) === nameKey(wording.name));
  const same = here.findLast((one) => one.status !== 'withdrawn' && isSameText(one, wording));
  if (same && same.status !== 'withdrawn') return { outcome: 'skipped', detail: STANDS_AS[same.status] };
  const replaced = namesakes.findLast(({ status }) => status === 'proposed' || status === 'promoted');
  assertStorable(wording);
  parse(proposal, wording);
  const request = { ...wording, channel_id, supersedes: replaced?.pattern_id };
  const { pattern_id, similar } = await client.request('POST /api/patterns', request);
  known.push(await client.request('GET /api/patterns/{pattern_id}', { pattern_id }));
  const notes = [
    ...(wording === whole ? [] : ['only its start, since it is longer than a pattern may be']),
    ...(replaced ? ['a revision'] : []),
    ...similar.map(({ name }) => `it resembles "${name}"`),
  ];
  return { outcome: 'proposed', ...(notes.length > 0 && { detail: notes.join('; ') }) };
}

/** A file that cannot be proposed stops no other. */
export async function* proposeSkills(
  client: Client,
  path: string,
  channel?: string,
): AsyncGenerator<Outcome> {
  const files = skillFiles(resolve(path));
  if (files.length === 0) throw new StartError(`${path} has no skills; each is a folder with a file ${FILE}`);
  const known = await allPatterns(client);
  const seen = new Map<string, string>();
  for (const found of files) {
    const file = relative(path, found) || basename(found);
    try {
      const skill = skillIn(found);
      // Otherwise two files would revise each other's proposal on every run.
      const key = skill.patternId ?? nameKey(skill.wording.name);
      const first = seen.get(key);
      if (first !== undefined) throw new CommonsError('conflict', `${first} has the same name`);
      seen.set(key, file);
      yield { file, ...(await proposeSkill(client, skill, known, channel)) };
    } catch (error) {
      const isAboutFile =
        error instanceof CommonsError ||
        hasCode(error, 'conflict', 'invalid_request', 'too_large') ||
        (error instanceof Error && ('syscall' in error || error.message.startsWith('supersedes:')));
      if (!isAboutFile) throw error;
      yield { file, outcome: 'failed', detail: messageOf(error) };
    }
  }
}
