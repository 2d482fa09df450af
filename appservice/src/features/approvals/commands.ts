import { bold } from '../../domain/announcements.ts';
import { literal, plainText } from '../../domain/markdown.ts';
import { clip } from '../../domain/storable.ts';
import { remoteAgents } from '../../ledger/peers.ts';
import { type Invocation, linkTo } from '../../matrix/commands/command.ts';
import { getChannel } from '../../store/channels.ts';
import { noticeOfMessage } from '../../store/events.ts';
import { messagesInFull } from '../../store/history.ts';
import { channelsOf } from '../../store/members.ts';
import { approvalsAwaiting, remoteQuestionsAwaiting } from './store.ts';

/**
 * The lines for `!commons pending`. A question in a room that others here may not read is only counted, unless that
 * room reports to this one, as a task's does.
 */
export async function pendingLines(invocation: Invocation): Promise<string[]> {
  const { as, channelId, mayShow, quotes } = invocation;
  const { db, by, names } = as('listApprovals');
  const askers = (await remoteAgents({ db, names }, await channelsOf(db, by))).map((one) => one.instance_id);
  const waiting = [...(await approvalsAwaiting(db, by)), ...(await remoteQuestionsAwaiting(db, by, askers))];
  const lines = [];
  const hidden = { join: 0, invite: 0 };
  for (const { approval_id, channel_id, membership } of waiting) {
    const isShown = mayShow(channel_id) || (await getChannel(db, channel_id))?.reports_to === channelId;
    const [question] = isShown ? await messagesInFull(db, [approval_id]) : [];
    if (!question) {
      hidden[membership]++;
      continue;
    }
    quotes.add(approval_id);
    const event_id = question.event_id ?? (await noticeOfMessage(db, approval_id))?.event_id ?? null;
    const first = membership === 'invite' ? ' (accept its invitation to answer)' : '';
    lines.push(
      `${bold(names.shown(question.sender_id, question.sender_name))} in ${await linkTo(invocation, { channel_id, event_id })}${first}: ${literal(clip(plainText(question.content), 160))}`,
    );
  }
  if (hidden.join > 0) lines.push(`${hidden.join} in your private rooms`);
  if (hidden.invite > 0) lines.push(`${hidden.invite} in rooms whose invitation you have yet to accept`);
  return lines;
}
