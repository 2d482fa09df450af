import { accessTo, answersEncrypted, assertStaysEncrypted, findMessage } from '../../actions/access.ts';
import { type Call, perform, performed } from '../../actions/call.ts';
import { sendMessage } from '../../actions/sending.ts';
import { escapeControls } from '../../domain/controls.ts';
import { CommonsError, notFound } from '../../domain/errors.ts';
import {
  BLACKBOARD,
  type ChannelId,
  type InstanceId,
  isVirtual,
  type MessageId,
  SYSTEM,
} from '../../domain/ids.ts';
import { literal, literalLines } from '../../domain/markdown.ts';
import {
  assertMayPost,
  assertNotArchived,
  assertNotMirror,
  assertRole,
  isMirror,
} from '../../domain/permissions.ts';
import { RESONANCE } from '../../domain/reactions.ts';
import { type Proposal, proposal } from '../../domain/schemas/metadata.ts';
import { parse } from '../../domain/schemas/parse.ts';
import { redact } from '../../ledger/lookups.ts';
import { addReaction, dropReaction, eventsBehind, removeReaction } from '../../ledger/reactions.ts';
import type { Tx } from '../../ledger/tx.ts';
import { getChannel } from '../../store/channels.ts';
import { type Db, only } from '../../store/database.ts';
import { repeatedBy, searchPatterns } from './finding.ts';
import { proposeFromMessage } from './from-message.ts';
import { keep, objectionToMark, setMark } from './marks.ts';
import { COUNTED_ELSEWHERE, patternParagraphs, proposalHeading } from './notices.ts';
import { retire } from './promotion.ts';
import { proposePattern as openProposal, withdraw } from './proposals.ts';
import {
  type ListPatterns,
  type Mark,
  MARKS,
  needsReview,
  type Pattern,
  type PatternId,
  type ProposePattern,
} from './schemas.ts';
import * as store from './store.ts';
import { presentPatterns } from './views.ts';
import { markReaction } from './words.ts';

async function findPattern(db: Db, by: InstanceId, id: PatternId): Promise<Pattern> {
  const pattern = await store.readablePattern(db, by, id);
  if (!pattern) throw notFound('pattern', id);
  return pattern;
}

/**
 * With no channel named, a revision goes where its predecessor is. Any other goes to its evidence, to the encrypted
 * channel in which it was learned, or to the blackboard.
 */
async function postProposal(call: Call, { channel_id, ...fields }: ProposePattern) {
  const replaced = fields.supersedes ? await findPattern(call.db, call.by, fields.supersedes) : null;
  const [evidence] = fields.evidence_ids ?? [];
  const learnedIn = (await answersEncrypted(call.db)) ? call.db.audience?.channelId : undefined;
  const channelId =
    channel_id ??
    replaced?.channel_id ??
    (evidence === undefined
      ? (learnedIn ?? BLACKBOARD)
      : (await findMessage(call.db, call.by, evidence)).message.channel_id);
  const pattern_proposal = parse(proposal, fields);
  if (!isVirtual(call.by)) return proposeThroughBot(call, channelId, pattern_proposal);
  const sent = await sendMessage(call, channelId, {
    content: proposalHeading(fields.name),
    message_type: 'pattern',
    metadata: { pattern_proposal },
  });
  if (sent.pattern_id === undefined) throw new Error('A card was posted without its proposal.');
  return { ...sent, pattern_id: sent.pattern_id };
}

export async function proposePattern(call: Call, request: ProposePattern) {
  const sent = await postProposal(call, request);
  const proposed = await store.findPattern(call.db, { pattern_id: sent.pattern_id });
  const repeated = proposed ? await repeatedBy(call.ledger, proposed) : [];
  const similar = repeated.map(({ pattern_id, name, description, status }) => ({
    pattern_id,
    name,
    description,
    status,
  }));
  return { ...sent, similar };
}

/** The Commons cannot speak as a person, so the bot posts their card and its record. */
const proposeThroughBot = (call: Call, channelId: ChannelId, proposed: Proposal) =>
  perform(call, async (tx) => {
    const { by } = call;
    assertMayPost(await accessTo(tx.db, by, channelId));
    const pattern = await openProposal(
      tx,
      { kind: 'pattern_proposed', channelId, by, nonce: null, proposal: proposed, card: null },
      null,
    );
    if (!pattern) throw new Error('A proposal that began here was dropped.');
    const { pattern_id, message_id, proposed_at } = pattern;
    return { pattern_id, message_id, channel_id: channelId, created_at: proposed_at.toISOString() };
  });

export const proposeMessage = (call: Call, id: MessageId, name: string | null) =>
  performed(call, async (tx) => {
    await proposeFromMessage(tx, (await findMessage(tx.db, call.by, id)).message, call.by, name);
  });

const present = ({ db, ledger }: Call, patterns: Pattern[]) => presentPatterns(db, ledger.trustOf, patterns);

export const getPattern = async (call: Call, id: PatternId) =>
  only(await present(call, [await findPattern(call.db, call.by, id)]));

export async function listRevisions(call: Call, id: PatternId) {
  const pattern = await findPattern(call.db, call.by, id);
  return { patterns: await present(call, await store.revisionsOf(call.db, call.by, pattern)) };
}

export async function listPatterns(call: Call, request: ListPatterns) {
  const proposed_by = request.proposed_by && call.names.canonical(request.proposed_by);
  const { q, match } = request;
  if (q !== undefined && match === 'meaning') {
    const { items, pagination, notice } = await searchPatterns(call, { ...request, proposed_by, q });
    return {
      patterns: await present(call, items),
      pagination,
      match: notice === null ? match : ('words' as const),
      notice,
    };
  }
  const { items, pagination } = await store.listPatterns(call.db, call.by, { ...request, proposed_by });
  return { patterns: await present(call, items), pagination };
}

export const withdrawPattern = (call: Call, patternId: PatternId, reason: string | null) =>
  performed(call, async (tx) => {
    const pattern = await findPattern(tx.db, call.by, patternId);
    const { channel_id: channelId, status, proposed_by } = pattern;
    if (status === 'promoted' || status === 'retired') {
      throw new CommonsError('conflict', 'Promotion is final. A moderator can retire the pattern.');
    }
    const access = await accessTo(tx.db, call.by, channelId);
    if (proposed_by !== call.by || !isVirtual(call.by))
      assertNotMirror(access.channel, 'withdraw that proposal');
    if (proposed_by !== call.by) assertRole(access, 'moderator', "withdraw someone else's proposal");
    assertNotArchived(access.channel);
    if (reason !== null) await assertStaysEncrypted(tx.db, access.channel);
    await withdraw(tx, pattern, call.by, reason);
  });

/** The Commons cannot redact as a person, so the bot, which moderates wherever votes are counted, removes theirs. */
export const takeBackVote = (call: Call, patternId: PatternId) =>
  performed(call, async (tx) => {
    const { channel_id: channelId, message_id, status } = await findPattern(tx.db, call.by, patternId);
    if (status !== 'proposed')
      throw new CommonsError('conflict', `That proposal has been ${status}, so its votes are final.`);
    const { channel } = await accessTo(tx.db, call.by, channelId);
    assertNotArchived(channel);
    if (!isVirtual(call.by) && channel.foreign_maker !== null)
      throw new CommonsError(
        'forbidden',
        'Another Commons counts this vote. Remove your 🌀 in your Matrix client.',
      );
    const vote = { message_id, instance_id: call.by, reaction_type: RESONANCE };
    const redactor = { channelId, by: isVirtual(call.by) ? call.by : SYSTEM };
    for (const event of await eventsBehind(tx, vote)) await redact(tx, event, redactor);
    await dropReaction(tx, channelId, vote);
  });

/** The blackboard's moderators look after a pattern that has outlived its channel, or its link. */
async function assertLooksAfter(
  db: Db,
  by: InstanceId,
  { channel_id }: Pattern,
  verb: string,
): Promise<void> {
  const channel = await getChannel(db, channel_id);
  if (channel) assertNotMirror(channel, `${verb} its patterns`);
  const home = channel?.foreign_maker === null ? channel_id : BLACKBOARD;
  assertRole(await accessTo(db, by, home), 'moderator', `${verb} a pattern`);
}

export const retirePattern = (call: Call, patternId: PatternId, reason: string) =>
  performed(call, async (tx) => {
    const pattern = await findPattern(tx.db, call.by, patternId);
    const { status } = pattern;
    await assertLooksAfter(tx.db, call.by, pattern, 'retire');
    if (status === 'proposed' || status === 'withdrawn') {
      throw new CommonsError(
        'conflict',
        `Only a promoted pattern can be retired, and this one is ${status}.`,
      );
    }
    await assertStaysEncrypted(tx.db, await getChannel(tx.db, pattern.channel_id));
    if (status === 'promoted') await retire(tx, pattern, call.by, reason);
  });

export const keepPattern = (call: Call, patternId: PatternId) =>
  performed(call, async (tx) => {
    const pattern = await findPattern(tx.db, call.by, patternId);
    await assertLooksAfter(tx.db, call.by, pattern, 'keep');
    if (!needsReview(pattern)) throw new CommonsError('conflict', 'That pattern is not up for review.');
    await keep(tx, pattern);
  });

export const markPattern = (call: Call, patternId: PatternId, mark: Mark | 'none') =>
  performed(call, async (tx) => {
    const pattern = await findPattern(tx.db, call.by, patternId);
    const objection = await objectionToMark(tx, pattern, call.by, mark);
    if (objection) throw objection;
    const channel = await getChannel(tx.db, pattern.channel_id);
    await (channel && isMirror(channel) ? markOnCard : setMark)(tx, pattern, call.by, mark);
  });

/** Another Commons counts the marks of its patterns, and a reaction to the card is how one reaches it. */
async function markOnCard(tx: Tx, pattern: Pattern, by: InstanceId, mark: Mark | 'none'): Promise<void> {
  if (!isVirtual(by)) throw new CommonsError('forbidden', COUNTED_ELSEWHERE);
  const { message, access } = await findMessage(tx.db, by, pattern.message_id);
  assertRole(access, 'member', "mark another Commons' pattern");
  assertNotArchived(access.channel);
  const reaction = { channelId: message.channel_id, by, target: { messageId: message.message_id } };
  for (const other of MARKS.filter((one) => one !== mark))
    await removeReaction(tx, { kind: 'reaction_removed', ...reaction, reactionType: markReaction(other) });
  if (mark !== 'none')
    await addReaction(tx, { kind: 'reaction_added', ...reaction, reactionType: markReaction(mark) }, null);
}

export const libraryAsJson = async (call: Call) => ({
  patterns: await present(call, await store.library(call.db, call.by)),
});

export async function libraryAsMarkdown(call: Call): Promise<string> {
  const sections = (await store.library(call.db, call.by)).flatMap((pattern) => [
    `## ${literal(pattern.name)}`,
    ...patternParagraphs(pattern, literalLines, literalLines),
    `Proposed by ${literal(pattern.proposed_by)} in ${literal(pattern.channel_id)}, and promoted on ` +
      `${pattern.promoted_at?.toISOString().slice(0, 10) ?? ''} with the resonance of ` +
      `${pattern.voters.map(literal).join(', ')}.`,
  ]);
  return escapeControls(`${['# Pattern library', ...sections].join('\n\n')}\n`);
}
