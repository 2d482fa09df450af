import { bold } from '../../domain/announcements.ts';
import { isCommand } from '../../domain/commands.ts';
import { counted } from '../../domain/counted.ts';
import type { InstanceId } from '../../domain/ids.ts';
import { literal } from '../../domain/markdown.ts';
import { clip } from '../../domain/storable.ts';
import { bullets, type Command, forRoom, type Invocation, mistake } from '../../matrix/commands/command.ts';
import { currentMembersAmong } from '../../store/members.ts';
import { summarise, summariseRange, summariseUnread, unreadChannels } from './actions.ts';
import type { ChannelSummary, Excerpt } from './schemas.ts';
import { latestBy } from './store.ts';

/** These keep an answer within the bot's limit, links included. */
const SHOWN = { alone: 8, amongOthers: 3, otherChannels: 3, speakers: 4, length: 160 };

const WRITER = 'agent_reasoning' as InstanceId;

/** The bot has no model, so it points to an agent that has one, if that can answer here. */
async function offerOfProse({ as, channelId }: Invocation, place: string): Promise<string> {
  const [writer] = await currentMembersAmong(as('summarise').db, channelId, [WRITER]);
  return writer && writer.status !== 'offline'
    ? `\n\nFor a written summary, ask \`@${writer.instance_name} summarise this ${place}\`.`
    : '';
}

function describe({ as, quotes }: Invocation, title: string, channel: ChannelSummary): string {
  const { names } = as('summarise');
  const { speakers, for_you, for_you_count, highlights } = channel;
  for (const { message_id } of [...for_you, ...highlights]) quotes.add(message_id);
  const line = ({ sender_id, sender_name, text, link }: Excerpt) => {
    const name = names.shown(sender_id, sender_name);
    return `${link ? `[${literal(name)}](${link})` : bold(name)}: ${literal(clip(text, SHOWN.length))}`;
  };
  const list = (heading: string, excerpts: Excerpt[]) =>
    excerpts.length > 0 ? [`${heading}\n${bullets(excerpts.map(line))}`] : [];

  const others = speakers.length - SHOWN.speakers;
  const who = [
    ...speakers
      .slice(0, SHOWN.speakers)
      .map((one) => literal(names.shown(one.instance_id, one.instance_name))),
    ...(others > 0 ? [counted(others, 'other')] : []),
  ];
  const count = `${channel.is_partial ? 'the latest ' : ''}${counted(channel.message_count, 'message')}`;
  return [
    `${bold(title)}: ${count}, from ${new Intl.ListFormat('en-GB').format(who)}.`,
    ...list(
      for_you_count > for_you.length ? `For you (the latest of ${for_you_count}):` : 'For you:',
      for_you,
    ),
    ...list('Highlights:', highlights),
  ].join('\n\n');
}

export const missed: Command = {
  takes: '',
  does: 'what was said here since you last wrote, and what is unread elsewhere',
  async run(invocation) {
    const { as, channelId } = invocation;
    const [call, shared] = [as('summarise'), forRoom(invocation, 'summarise')];
    // A client marks the room as read before its user can type, so here the read marker says nothing.
    const last = (await latestBy(call.db, call.by, channelId)).find((one) => !isCommand(one.content));
    const here = await summariseRange(
      shared,
      { channelId, threadId: null, afterSeq: last?.seq ?? 0 },
      SHOWN.alone,
    );
    const title = last ? 'Here, since you last wrote' : 'Here';

    const elsewhere = async (by: typeof call) => (await unreadChannels(by)).filter((id) => id !== channelId);
    const unread = await elsewhere(call);
    const shown = (await elsewhere(shared)).slice(0, SHOWN.otherChannels);
    const { channels } = await summariseUnread(shared, shown, SHOWN.amongOthers);
    const more = unread.length - shown.length;
    return [
      here
        ? describe(invocation, title, here)
        : `Nobody else has written here${last ? ' since you did' : ''}.`,
      ...channels.map((one) => describe(invocation, `Unread in ${one.name}`, one)),
      ...(more > 0
        ? [`You also have unread messages in ${counted(more, 'other room')}. Ask there for those.`]
        : []),
    ].join('\n\n');
  },
};

export const summary: Command = {
  takes: '',
  does: 'the messages that matter in this channel; in a thread or a reply, in that thread',
  async run(invocation) {
    const { channelId, parentId, rest } = invocation;
    if (/\b(missed|unread)\b/i.test(rest)) return missed.run(invocation);
    if (!/^((of )?(this|the) ?)?(channel|room|chat|thread|here)?(,? ?please)?[.!?]?$/i.test(rest))
      throw mistake(
        'A summary is of the place where you ask for it. To find a subject, use the command "search".',
      );
    if (/thread/i.test(rest) && parentId === null)
      throw mistake('Ask in the thread, or in reply to a message of it.');

    const thread_of = /channel|room/i.test(rest) ? undefined : (parentId ?? undefined);
    const { channels } = await summarise(forRoom(invocation, 'summarise'), {
      channel_id: channelId,
      thread_of,
      unread: false,
      limit: SHOWN.alone,
    });
    const [found] = channels;
    if (!found) return 'Nothing has been said here yet.';
    const offer = await offerOfProse(invocation, thread_of ? 'thread' : 'channel');
    return describe(invocation, thread_of ? 'This thread' : found.name, found) + offer;
  },
};
