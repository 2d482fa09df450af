// An answer names the patterns that it used, and a reaction to it says whether one helped or misled.
import { bold } from '../../domain/announcements.ts';
import { patternsUsed } from '../../domain/answers.ts';
import { isVirtual, SYSTEM } from '../../domain/ids.ts';
import { literal } from '../../domain/markdown.ts';
import type { Message, MessageText } from '../../domain/model.ts';
import { isJoined, isMirror } from '../../domain/permissions.ts';
import type { Decoration, Hooks } from '../../feature.ts';
import { sayAside } from '../../ledger/inbox.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { channelOf } from '../../ledger/lookups.ts';
import { addReaction } from '../../ledger/reactions.ts';
import type { Tx } from '../../ledger/tx.ts';
import { getChannel } from '../../store/channels.ts';
import type { Db } from '../../store/database.ts';
import { getMember } from '../../store/members.ts';
import { getMessage } from '../../store/messages.ts';
import { getReaction, type ReactionKey } from '../../store/reactions.ts';
import { markOf, objectionToMark, setMark } from '../patterns/marks.ts';
import { COUNTED_ELSEWHERE } from '../patterns/notices.ts';
import { type Mark, MARKS, type Pattern } from '../patterns/schemas.ts';
import { citable, findPattern, readablePattern } from '../patterns/store.ts';
import { markReaction } from '../patterns/words.ts';
import { MARK_REACTION } from './used.ts';

export interface Cited {
  pattern: Pattern;
  /** Its number, if the answer used several. It is the place in the answer's own list, so it never shifts. */
  place: number | undefined;
}

/** Of the patterns that a message says it used, those that everyone in its channel may read. */
export async function citedIn(
  db: Db,
  message: Message,
  { metadata }: MessageText = message,
): Promise<Cited[]> {
  const ids = patternsUsed(metadata);
  // The bot may read no private pattern, so a task's result goes by the member whom it is for.
  const member = (message.sender_id === SYSTEM && message.mentions[0]) || message.sender_id;
  const patterns = ids.length === 0 ? [] : await citable(db, member, message.channel_id, ids);
  return ids.flatMap((id, index) => {
    const pattern = patterns.find(({ pattern_id }) => pattern_id === id);
    return pattern ? [{ pattern, place: ids.length > 1 ? index + 1 : undefined }] : [];
  });
}

/** What a mark on a message can be meant for: the pattern whose card it is, or those that it used. */
export async function markableOn(db: Db, message: Message): Promise<Cited[]> {
  const pattern = await findPattern(db, { message_id: message.message_id });
  return pattern ? [{ pattern, place: undefined }] : citedIn(db, message);
}

/** With no number, there must be only one. */
export const citedAt = (cited: Cited[], place: number | undefined): Pattern | undefined =>
  cited.find((one) => (place === undefined ? cited.length === 1 : (one.place ?? 1) === place))?.pattern;

export async function decorate(
  { db }: Ledger,
  message: Message,
  text: MessageText,
): Promise<Decoration | null> {
  const cited = await citedIn(db, message, text);
  if (cited.length === 0) return null;
  const names = cited.map(({ pattern, place }) => `${place ? `#${place} ` : ''}${bold(pattern.name)}`);
  return { below: [`📚 Used the team's ${cited.length > 1 ? 'patterns' : 'pattern'} ${names.join(', ')}`] };
}

/** Puts the reactions under an answer, so that a mark is one click. Between agents they would only cost Synapse time. */
async function offerMarks(tx: Tx, answer: Message): Promise<void> {
  const { channel_id: channelId, message_id: messageId, sender_id, parent_message_id: parentId } = answer;
  if (!isVirtual(sender_id) || patternsUsed(answer.metadata).length === 0) return;
  const channel = await channelOf(tx, { channelId });
  const asker = parentId === null ? null : await getMessage(tx.db, parentId);
  const isForAgent = asker && asker.sender_type !== 'human' && ![SYSTEM, sender_id].includes(asker.sender_id);
  if (isForAgent || channel.dm_pair?.every(isVirtual)) return;
  // To another Commons our bot is a member like any other, whose reaction would count. An author's never does.
  const by = !channel.peer_owned && isJoined(await getMember(tx.db, channelId, SYSTEM)) ? SYSTEM : sender_id;
  for (const { pattern, place } of await citedIn(tx.db, answer)) {
    for (const mark of pattern.status === 'promoted' ? MARKS : []) {
      const reactionType = markReaction(mark, place);
      await addReaction(
        tx,
        { kind: 'reaction_added', channelId, by, target: { messageId }, reactionType },
        null,
      );
    }
  }
}

/** Returns why the reaction does not count, or null. */
async function takeMark(
  tx: Tx,
  message: Message,
  { instance_id: by }: ReactionKey,
  { mark, place, isRemoved }: { mark: Mark; place: number | undefined; isRemoved: boolean },
): Promise<string | null> {
  const cited = await markableOn(tx.db, message);
  // An answer's author places these reactions for others to click.
  if (cited.length === 0 || (by === message.sender_id && cited[0]?.pattern.message_id !== message.message_id))
    return null;
  const meant = citedAt(cited, place);
  if (!meant) return 'Say which pattern you mean, by clicking the reaction with its number.';
  const home = await getChannel(tx.db, meant.channel_id);
  // Its owner sees a reaction in its own room.
  if (home && isMirror(home)) return home.channel_id === message.channel_id ? null : COUNTED_ELSEWHERE;
  const pattern = await readablePattern(tx.db, by, meant.pattern_id);
  if (!pattern) return 'Only those who may read a pattern can mark it.';

  let wanted: Mark | 'none' = mark;
  if (isRemoved) {
    if (markOf(pattern, by) !== mark) return null;
    // Someone who changes their mind may have left the first reaction in place.
    const other = mark === 'helped' ? 'misled' : 'helped';
    const key = {
      message_id: message.message_id,
      instance_id: by,
      reaction_type: markReaction(other, place),
    };
    const stands = (await getReaction(tx.db, key)) && !(await objectionToMark(tx, pattern, by, other));
    wanted = stands ? other : 'none';
  }
  const objection = await objectionToMark(tx, pattern, by, wanted);
  if (!objection) await setMark(tx, pattern, by, wanted);
  return objection?.message ?? null;
}

export const hooks: Partial<Hooks> = {
  async messagePosted(tx, message, origin) {
    if (!origin && message.stream === null) await offerMarks(tx, message);
    return undefined;
  },

  streamEnded: offerMarks,
  answerPassedOn: offerMarks,

  async reactionChanged(tx, reaction, change) {
    const [, number, word] = MARK_REACTION.exec(reaction.reaction_type) ?? [];
    const mark = MARKS.find((one) => one === word?.toLowerCase());
    if (!mark || change === 'confirmed' || reaction.instance_id === SYSTEM) return;
    const message = await getMessage(tx.db, reaction.message_id);
    if (!message) return;
    const place = number === undefined ? undefined : Number(number);
    const why = await takeMark(tx, message, reaction, { mark, place, isRemoved: change === 'removed' });
    const isOurPerson =
      !isVirtual(reaction.instance_id) &&
      !(await channelOf(tx, { channelId: message.channel_id })).peer_owned;
    if (why !== null && change === 'added' && isOurPerson)
      await sayAside(tx, message, `That mark is not counted. ${literal(why)}`);
  },
};
