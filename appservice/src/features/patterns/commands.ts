import { deleteMessage } from '../../actions/messages.ts';
import { bold } from '../../domain/announcements.ts';
import { headAndTail, straightQuotes, unquoted } from '../../domain/commands.ts';
import { CommonsError, quoted } from '../../domain/errors.ts';
import { literal, plainText } from '../../domain/markdown.ts';
import { parse } from '../../domain/schemas/parse.ts';
import { reason } from '../../domain/schemas/requests.ts';
import { clip } from '../../domain/storable.ts';
import { ALL, bullets, type Command, type Invocation, mistake } from '../../matrix/commands/command.ts';
import { messagesInFull } from '../../store/history.ts';
import {
  keepPattern,
  listPatterns,
  proposeMessage,
  proposePattern,
  retirePattern,
  withdrawPattern,
} from './actions.ts';
import { marksText } from './notices.ts';
import * as schemas from './schemas.ts';
import type { ListPatterns, Pattern, PatternView } from './schemas.ts';
import { findPattern, namesakes, promotedNamed, proposalsNamed } from './store.ts';
import { describeTally } from './words.ts';

export const propose: Command = {
  takes: 'NAME: DESCRIPTION',
  does: 'propose a pattern in this channel; in reply to a message, leave out the description to propose that message',
  async run({ as, rest, channelId, parentId }) {
    const [head, description] = headAndTail(rest);
    const name = head.replace(/\s+/g, ' ');
    if (parentId !== null && description === '') {
      await proposeMessage(as('proposePattern'), parentId, name || null);
      return '';
    }
    if (name === '' || description === '') throw mistake('A proposal needs a name and a description.');
    const request = {
      name,
      description,
      channel_id: channelId,
      ...(parentId !== null && { evidence_ids: [parentId] }),
    };
    await proposePattern(as('proposePattern'), parse(schemas.proposePattern, request));
    return '';
  },
};

/** The speaker's proposal that a command names or replies to. A name means this room's before any other's. */
async function ownProposal({ as, channelId, parentId }: Invocation, name: string): Promise<Pattern> {
  const { db, by } = as('getPattern');
  if (name === '') {
    const pattern = parentId === null ? null : await findPattern(db, { message_id: parentId });
    if (!pattern) throw mistake('Name your proposal, or reply to its card.');
    if (pattern.proposed_by === by) return pattern;
    throw new CommonsError('forbidden', "That proposal is someone else's.");
  }
  const named = await proposalsNamed(db, by, name);
  const here = named.find((one) => one.channel_id === channelId);
  if (here) return here;
  const [newest] = named;
  if (!newest) throw mistake(`You have no card of a proposal called ${quoted(name)}.`);
  if (named.every((one) => one.channel_id === newest.channel_id)) return newest;
  throw mistake('You have proposed that in several channels. Give the command in the one that you mean.');
}

export const deleteProposal: Command = {
  takes: '[NAME]',
  does: 'delete the card of a proposal of yours, by its name or in reply to it',
  async run(invocation) {
    const { message_id, promoted_at } = await ownProposal(invocation, unquoted(invocation.rest));
    await deleteMessage(invocation.as('deleteMessage'), message_id);
    const outcome = promoted_at
      ? 'The card is deleted. Its pattern was promoted, and so keeps its text. A moderator can retire it.'
      : 'The proposal and its card are deleted.';
    return `${outcome} Messages that you typed yourself stay until you remove them.`;
  },
};

/** This room's open proposal or pattern of that name. The speaker's own proposal goes first. */
async function namedHere({ as, channelId }: Invocation, name: string): Promise<Pattern | undefined> {
  const { db, by } = as('getPattern');
  const all = await namesakes(db, channelId, name);
  return all.find((one) => one.status === 'proposed' && one.proposed_by === by) ?? all[0];
}

const COLONS_IN_NAME = 4;

/** Parts `NAME: TEXT`. A name may have colons of its own, so the longest that is known is the one meant. */
async function nameAndTail(
  rest: string,
  find: (name: string) => Promise<Pattern[]>,
): Promise<[string, string]> {
  const [firstLine = ''] = rest.split('\n', 1);
  const ends = [...firstLine.matchAll(/:\s|:?$/g)].slice(1, COLONS_IN_NAME + 1);
  for (const { index, 0: mark } of ends.reverse()) {
    const name = rest.slice(0, index).trim();
    if ((await find(name)).length > 0) return [name, rest.slice(index + mark.length).trim()];
  }
  return headAndTail(rest);
}

const nameHereAndTail = ({ as, rest, channelId }: Invocation) => {
  const { db } = as('getPattern');
  return nameAndTail(rest, (name) => namesakes(db, channelId, name));
};

const repliedTo = async ({ as, parentId }: Invocation): Promise<Pattern | null> =>
  parentId === null ? null : findPattern(as('getPattern').db, { message_id: parentId });

export const withdraw: Command = {
  takes: '[NAME] [: REASON]',
  does: 'withdraw an open proposal, by its name or in reply to its card',
  async run(invocation) {
    const [name, why] = await nameHereAndTail(invocation);
    const inRoom = await (name === '' ? repliedTo(invocation) : namedHere(invocation, name));
    const { pattern_id, status } = inRoom ?? (await ownProposal(invocation, name));
    if (status === 'withdrawn') return 'That proposal is withdrawn already.';
    await withdrawPattern(
      invocation.as('withdrawPattern'),
      pattern_id,
      parse(reason.nullable(), why || null, 'reason'),
    );
    return 'The proposal is withdrawn, and its name is free again.';
  },
};

/** The pattern that a revision is of, with its new name and description. Those that are not given are empty. */
async function revisionIn(invocation: Invocation): Promise<[Pattern, string, string]> {
  const [head, description] = await nameHereAndTail(invocation);
  const [old = '', renamed = ''] = head.split(/\s(?:->|→|=>)\s/).map(unquoted);
  const named = await namedHere(invocation, old);
  if (named) return [named, renamed, description];
  const card = await repliedTo(invocation);
  if (card) return description === '' ? [card, '', invocation.rest] : [card, head, description];
  throw mistake(
    old === ''
      ? 'Name the pattern, or reply to its card.'
      : `This channel has no pattern or open proposal called ${quoted(old)}.`,
  );
}

export const revise: Command = {
  takes: 'NAME [-> NEW NAME] [: DESCRIPTION]',
  does: 'replace your open proposal, or propose a new wording of a pattern; in reply to its card, give only the new text',
  async run(invocation) {
    const { as, channelId } = invocation;
    const [old, name, description] = await revisionIn(invocation);
    if (name === '' && description === '')
      throw mistake('Give the new description after a colon, or a new name.');
    const { pattern_id, mathematical_analogy, phenomenology, examples } = old;
    const evidence = await messagesInFull(as('getMessage').db, old.evidence_ids);
    const request = {
      name: name.replace(/\s+/g, ' ') || old.name,
      description: description || old.description,
      mathematical_analogy,
      phenomenology,
      examples,
      evidence_ids: evidence.flatMap((one) =>
        one.channel_id === channelId && !one.deleted_at ? [one.message_id] : [],
      ),
      supersedes: pattern_id,
      channel_id: channelId,
    };
    await proposePattern(as('proposePattern'), parse(schemas.proposePattern, request));
    return '';
  },
};

/** The promoted pattern of that name. One of this room goes before any other. */
export async function patternNamed({ as, channelId }: Invocation, given: string): Promise<Pattern> {
  const { db, by } = as('getPattern');
  const name = unquoted(given);
  if (name === '') throw mistake('Name the pattern.');
  const named = await promotedNamed(db, by, name);
  const found =
    named.find((one) => one.channel_id === channelId) ?? (named.length === 1 ? named[0] : undefined);
  if (found) return found;
  throw mistake(
    named.length === 0
      ? `The library has no pattern called ${quoted(name)}. The command "patterns" lists it.`
      : 'Several channels have a pattern of that name. Give the command in the one that you mean.',
  );
}

export const keep: Command = {
  takes: 'NAME',
  does: 'keep a pattern that is up for review (moderators)',
  async run(invocation) {
    const { pattern_id, channel_id } = await patternNamed(invocation, invocation.rest);
    await keepPattern(invocation.as('keepPattern'), pattern_id);
    return channel_id === invocation.channelId ? '' : 'It stays in the library.';
  },
};

export const retire: Command = {
  takes: 'NAME: REASON',
  does: 'take a pattern out of the library (moderators)',
  async run(invocation) {
    const { db, by } = invocation.as('getPattern');
    const [name, why] = await nameAndTail(invocation.rest, (one) => promotedNamed(db, by, one));
    const { pattern_id, channel_id } = await patternNamed(invocation, name);
    if (why === '') throw mistake('Say why it is retired.');
    await retirePattern(invocation.as('retirePattern'), pattern_id, parse(reason, why, 'reason'));
    return channel_id === invocation.channelId ? '' : 'It is retired.';
  },
};

/** Only those that everyone in the room may read. */
export async function patternsFor({ as, channelId }: Invocation, filters: Partial<ListPatterns>) {
  const call = as('listPatterns');
  const db = call.db.withAudience({ agent: call.by, channelId });
  return listPatterns({ ...call, db }, { ...ALL, ...filters });
}

export const progress = (pattern: PatternView): string => `${bold(pattern.name)}: ${describeTally(pattern)}`;

function entry(pattern: PatternView): string {
  const { name, description, helped_count, misled_count, needs_review } = pattern;
  const marks =
    helped_count + misled_count > 0 ? ` (${marksText(pattern)}${needs_review ? '; up for review' : ''})` : '';
  return `${bold(name)}${marks}: ${literal(clip(plainText(description), 160))}`;
}

export const patterns: Command = {
  takes: '[WORDS]',
  does: 'list or search the pattern library and the open proposals',
  async run(invocation) {
    const { q } = parse(schemas.listPatterns, { q: straightQuotes(invocation.rest) || undefined });
    const search = { q, match: 'meaning', sort: 'helpful' } as const;
    const { patterns: promoted, notice } = await patternsFor(invocation, { ...search, status: 'promoted' });
    const { patterns: open } = await patternsFor(invocation, { ...search, status: 'proposed' });
    const parts = [
      ...(promoted.length > 0 ? ['In the library:', bullets(promoted.map(entry))] : []),
      ...(open.length > 0 ? ['Open proposals:', bullets(open.map(progress))] : []),
    ];
    const none = q
      ? 'No pattern matches that.'
      : 'There are no patterns yet. `!commons propose NAME: DESCRIPTION` makes the first.';
    return [parts.join('\n\n') || none, ...(notice ? [notice] : [])].join('\n\n');
  },
};

/** The lines for `!commons pending`. */
export const pendingLines = async (invocation: Invocation): Promise<string[]> =>
  (await patternsFor(invocation, { status: 'proposed' })).patterns.map(progress);
