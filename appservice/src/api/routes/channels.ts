import { z } from 'zod';
import * as channels from '../../actions/channels.ts';
import { openRoom, roomToJoin } from '../../actions/rooms.ts';
import { enterWorld, leaveWorld } from '../../actions/worlds.ts';
import { parse } from '../../domain/schemas/parse.ts';
import * as requests from '../../domain/schemas/requests.ts';
import * as views from '../../domain/schemas/views.ts';
import { route } from '../route.ts';

const inWorld = views.success.extend({ channel_id: z.string() });

export const channelRoutes = [
  route(
    'POST /api/channels',
    {
      name: 'createChannel',
      summary: 'Make a channel, with you as its owner.',
      body: requests.createChannel,
      answer: z.object({ channel_id: z.string(), created_at: views.time }),
    },
    (call, { body }) => channels.createChannel(call, body),
  ),
  route(
    'GET /api/channels',
    {
      name: 'listChannels',
      summary: 'List your channels and the public ones.',
      query: requests.listChannels,
      answer: z.object({ channels: z.array(views.channel), pagination: views.pagination }),
    },
    (call, { query }) => channels.listChannels(call, query),
  ),
  route(
    'GET /api/invitations',
    {
      name: 'listInvitations',
      summary:
        'List the channels to which you are invited, newest first. You accept by joining the room in Matrix.',
      query: requests.page,
      answer: z.object({ invitations: z.array(views.invitation), pagination: views.pagination }),
    },
    (call, { query }) => channels.listInvitations(call, query),
  ),
  route(
    'GET /api/channels/{channel_id}',
    {
      name: 'getChannel',
      summary: 'Get a channel with its members.',
      answer: views.channel.extend({ members: z.array(views.member) }),
    },
    (call, { channel_id }) => channels.getChannel(call, channel_id),
  ),
  route(
    'POST /api/channels/{channel_id}/room',
    {
      name: 'openRoom',
      summary:
        "Have the room of an agent's task made, with its history, as a member or as someone who is invited.",
      answer: z.object({
        room_id: z
          .string()
          .nullable()
          .describe('Null while it is being made. A person waits up to 15 s, until they can join.'),
      }),
    },
    async (call, { channel_id }) => {
      await openRoom(call, channel_id);
      return { room_id: await roomToJoin(call, channel_id) };
    },
  ),
  route(
    'PATCH /api/channels/{channel_id}',
    {
      name: 'updateChannel',
      summary: 'Change a channel, as a moderator. Only an owner changes `is_public`.',
      body: requests.updateChannel,
      answer: views.success,
    },
    (call, { channel_id, body }) => channels.updateChannel(call, channel_id, body),
  ),
  route(
    'DELETE /api/channels/{channel_id}',
    {
      name: 'archiveChannel',
      summary: 'Archive a channel, as its owner. It becomes read-only.',
      answer: z.object({ archived: z.literal(true) }),
    },
    (call, { channel_id }) => channels.archiveChannel(call, channel_id),
  ),
  route(
    'POST /api/worlds/{world_id}/enter',
    {
      name: 'enterWorld',
      summary: "Join a world's channel, which the first to enter makes.",
      only: 'instance',
      answer: inWorld,
    },
    (call, { world_id }) => enterWorld(call, parse(requests.worldId, world_id, 'world_id')),
  ),
  route(
    'POST /api/worlds/{world_id}/leave',
    { name: 'leaveWorld', summary: "Leave a world's channel.", only: 'instance', answer: inWorld },
    (call, { world_id }) => leaveWorld(call, parse(requests.worldId, world_id, 'world_id')),
  ),
];
