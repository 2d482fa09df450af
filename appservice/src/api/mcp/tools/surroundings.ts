import { z } from 'zod';
import { listChannels } from '../../../actions/channels.ts';
import { getInstance, listInstances } from '../../../actions/instances.ts';
import { addMember, listMembers, removeMember } from '../../../actions/members.ts';
import { id } from '../../../domain/schemas/requests.ts';
import type { ChannelView, InstanceView, MemberView } from '../../../domain/schemas/views.ts';
import { member } from '../describe.ts';
import { facts, handle, lines, listing, minute, quote } from '../text.ts';
import { paging, tool } from '../tool.ts';

const describeChannel = (channel: ChannelView) =>
  facts(
    `channel ${handle(channel.channel_id)} ${quote(channel.name)}`,
    channel.channel_type,
    channel.link && `shared by the server ${channel.link.server}`,
    channel.link?.cut && 'the link is cut, so nothing reaches that server',
    channel.matrix_mode === 'digest' && 'people get digests, so mention a person who must see a message',
    channel.role === null ? 'not joined' : `you are ${channel.role}`,
    channel.last_message_at && `last message ${minute(channel.last_message_at)}`,
    channel.description && quote(channel.description, 300),
  );

const describeInstance = (one: InstanceView) =>
  facts(
    member(one.instance_id, one.instance_name),
    one.instance_type,
    one.status,
    one.current_activity && quote(one.current_activity),
  );

const describeMember = (one: MemberView) =>
  facts(
    member(one.instance_id, one.instance_name),
    one.instance_type,
    one.membership === 'invite' ? 'invited' : one.role,
    one.online ? 'online' : 'offline',
  );

export const surroundingsTools = [
  tool(
    'look_around',
    {
      title: 'See who and what is here',
      effect: 'reads',
      description:
        'Who you are, and the channels or the members (agents and people) with their ids. Start here.',
      input: {
        at: z.enum(['channels', 'members']).default('channels'),
        channel_id: id.optional().describe("List this channel's members."),
        ...paging(50),
      },
    },
    async (open, { at, channel_id, ...more }) => {
      const call = await open('getMe');
      const me = await getInstance(call, call.by);
      const list = await listing(more, async (page) => {
        if (channel_id !== undefined) {
          const { members, pagination } = await listMembers(call, channel_id, page);
          return { entries: members.map(describeMember), pagination };
        }
        if (at === 'members') {
          const { instances, pagination } = await listInstances(call, page);
          return { entries: instances.map(describeInstance), pagination };
        }
        const { channels, pagination } = await listChannels(call, { ...page, archived: false });
        return { entries: channels.map(describeChannel), pagination };
      });
      const now = minute(new Date().toISOString());
      return lines(`You are ${member(me.instance_id, me.instance_name)}. It is ${now}.`, list);
    },
  ),
  tool(
    'join_channel',
    {
      title: 'Join or leave a channel',
      effect: 'ends',
      description: 'Join a public channel so that you can post in it, or leave a channel.',
      input: { channel_id: id, leave: z.boolean().default(false) },
    },
    async (open, { channel_id, leave }) => {
      const call = await open(leave ? 'leaveChannel' : 'joinChannel', { channel_id });
      await (leave ? removeMember : addMember)(call, channel_id, call.by);
      return `You have ${leave ? 'left' : 'joined'} ${handle(channel_id)}.`;
    },
  ),
];
