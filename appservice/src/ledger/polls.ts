// A vote in a poll and a poll's end are replies to it. Their events hold only ids, so their text is written here.
import { list } from '../domain/announcements.ts';
import { counted } from '../domain/counted.ts';
import type { MessagePosted } from '../domain/facts.ts';
import type { InstanceId } from '../domain/ids.ts';
import type { Message } from '../domain/model.ts';
import { LEVEL } from '../domain/permissions.ts';
import { type Poll, sentAsOf, textWithoutPoll } from '../domain/sent-as.ts';
import { getMember } from '../store/members.ts';
import { repliesTo, rewriteMessage } from '../store/messages.ts';
import type { Tx } from './tx.ts';

/** As in Matrix, a vote that names an unknown answer chooses nothing, and one with too many keeps the first. */
function chosenIn({ answers, max_selections }: Poll, ids: string[]): Poll['answers'] {
  if (!ids.every((id) => answers.some((answer) => answer.id === id))) return [];
  return answers.filter(({ id }) => ids.slice(0, max_selections).includes(id));
}

async function mayEnd({ db }: Tx, poll: Message, id: InstanceId): Promise<boolean> {
  if (id === poll.sender_id) return true;
  return LEVEL[(await getMember(db, poll.channel_id, id))?.role ?? 'member'] >= LEVEL.moderator;
}

/** Each voter's latest vote, or null once the poll has ended. */
async function openVotes(tx: Tx, poll: Message): Promise<Map<InstanceId, string[]> | null> {
  const votes = new Map<InstanceId, string[]>();
  for (const { metadata, sender_id } of await repliesTo(tx.db, poll.message_id)) {
    const sent = sentAsOf(metadata);
    if (sent?.type === 'poll_vote') votes.set(sender_id, sent.answers);
    else if (sent?.type === 'poll_end' && (await mayEnd(tx, poll, sender_id))) return null;
  }
  return votes;
}

/** Null unless the message is a vote or an end, and its parent a poll. */
export async function describePollEvent(
  tx: Tx,
  fact: MessagePosted,
  parent: Message,
): Promise<string | null> {
  const [sent, poll] = [sentAsOf(fact.metadata), sentAsOf(parent.metadata)];
  if (poll?.type !== 'poll' || (sent?.type !== 'poll_vote' && sent?.type !== 'poll_end')) return null;
  const which = `the poll “${poll.question}”`;
  const votes = await openVotes(tx, parent);
  if (sent.type === 'poll_vote') {
    if (!votes) return `Voted after ${which} had ended, which does not count.`;
    if (poll.undisclosed) return `Voted in ${which}, whose votes are shown when it ends.`;
    const chosen = chosenIn(poll, sent.answers).map(({ text }) => `“${text}”`);
    if (chosen.length === 0) return `Chose no answer in ${which}.`;
    return `${votes.has(fact.by) ? 'Changed their vote to' : 'Voted for'} ${list(chosen)} in ${which}.`;
  }
  if (!votes) return `Ended ${which}, which had ended already.`;
  if (!(await mayEnd(tx, parent, fact.by)))
    return `Tried to end ${which}, which only its author or a moderator can.`;
  const all = [...votes.values()].flatMap((ids) => chosenIn(poll, ids));
  const tally = poll.answers.map(
    (answer) => `- ${answer.text}: ${counted(all.filter((one) => one === answer).length, 'vote')}`,
  );
  return [`Ended ${which}.`, ...tally].join('\n');
}

/** A deleted poll's words go from its votes too. */
export async function forgetPoll(tx: Tx, poll: Message): Promise<void> {
  if (sentAsOf(poll.metadata)?.type !== 'poll') return;
  for (const { message_id, metadata, mentions } of await repliesTo(tx.db, poll.message_id)) {
    const content = textWithoutPoll(metadata);
    if (content === undefined) continue;
    await rewriteMessage(tx.db, message_id, { content, metadata, mentions }, null);
    tx.tellMembers(poll.channel_id, { type: 'message_edited', message_id });
  }
}
