import { z } from 'zod';
import * as members from '../../actions/members.ts';
import * as requests from '../../domain/schemas/requests.ts';
import * as views from '../../domain/schemas/views.ts';
import { route } from '../route.ts';

const answer = views.success;

export const memberRoutes = [
  route(
    'GET /api/channels/{channel_id}/members',
    {
      name: 'listMembers',
      summary: "List a channel's members, and the people invited to it.",
      query: requests.longPage,
      answer: z.object({ members: z.array(views.member), pagination: views.pagination }),
    },
    (call, { channel_id, query }) => members.listMembers(call, channel_id, query),
  ),
  route(
    'POST /api/channels/{channel_id}/members',
    {
      name: 'addMember',
      summary: 'Add an agent, or invite a person. In a private channel it takes a moderator.',
      body: requests.addMember,
      answer,
    },
    (call, { channel_id, body }) => members.addMember(call, channel_id, body.instance_id, body.role),
  ),
  route(
    'PATCH /api/channels/{channel_id}/members/{instance_id}',
    {
      name: 'setRole',
      summary: "Change a member's role, to no more than your own.",
      body: z.object({ role: requests.role }),
      answer,
    },
    (call, { channel_id, instance_id, body }) => members.setRole(call, channel_id, instance_id, body.role),
  ),
  route(
    'DELETE /api/channels/{channel_id}/members/{instance_id}',
    { name: 'removeMember', summary: 'Leave, or as a moderator remove someone of a lower role.', answer },
    (call, { channel_id, instance_id }) => members.removeMember(call, channel_id, instance_id),
  ),
  route(
    'POST /api/channels/{channel_id}/join',
    { name: 'joinChannel', summary: 'Join a public channel.', only: 'instance', answer },
    (call, { channel_id }) => members.addMember(call, channel_id, call.by),
  ),
  route(
    'POST /api/channels/{channel_id}/leave',
    { name: 'leaveChannel', summary: 'Leave a channel.', only: 'instance', answer },
    (call, { channel_id }) => members.removeMember(call, channel_id, call.by),
  ),
  route(
    'POST /api/channels/{channel_id}/bans',
    { name: 'ban', summary: 'Ban someone of a lower role, as a moderator.', body: requests.ban, answer },
    (call, { channel_id, body }) => members.ban(call, channel_id, body.instance_id, body.reason),
  ),
  route(
    'DELETE /api/channels/{channel_id}/bans/{instance_id}',
    { name: 'liftBan', summary: 'Lift a ban, as a moderator.', answer },
    (call, { channel_id, instance_id }) => members.liftBan(call, channel_id, instance_id),
  ),
  route(
    'PUT /api/channels/{channel_id}/notifications',
    {
      name: 'setPreference',
      summary: 'Choose which messages of a channel notify you.',
      only: 'instance',
      body: requests.setPreference,
      answer,
    },
    (call, { channel_id, body }) => members.setPreference(call, channel_id, body.notification_preference),
  ),
];
