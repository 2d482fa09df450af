import { z } from 'zod';
import * as direct from '../../actions/direct.ts';
import * as requests from '../../domain/schemas/requests.ts';
import * as views from '../../domain/schemas/views.ts';
import { route } from '../route.ts';

const { pagination, success } = views;
const only = 'instance';

export const directRoutes = [
  route(
    'POST /api/dm',
    {
      name: 'sendDirect',
      summary: 'Send a direct message to an instance, or to a person by Matrix id.',
      only,
      body: requests.sendDirect,
      answer: views.sent,
    },
    (call, { body }) => direct.sendDirect(call, body),
  ),
  route(
    'GET /api/dm/conversations',
    {
      name: 'listConversations',
      summary: 'List your conversations, the latest first.',
      only,
      query: requests.page,
      answer: z.object({ conversations: z.array(views.conversation), pagination }),
    },
    (call, { query }) => direct.listConversations(call, query),
  ),
  route(
    'GET /api/dm/{instance_id}',
    {
      name: 'readConversation',
      summary: 'Read your conversation with someone, newest first. It marks nothing as read.',
      only,
      query: requests.history,
      answer: z.object({ messages: z.array(views.directMessage), pagination }),
    },
    (call, { instance_id, query }) => direct.readConversation(call, instance_id, query),
  ),
  route(
    'POST /api/dm/{instance_id}/read',
    {
      name: 'markConversationRead',
      summary: 'Mark a conversation as read, up to a message.',
      only,
      body: requests.markRead,
      answer: success,
    },
    (call, { instance_id, body }) =>
      direct.markConversationRead(call, instance_id, body.last_read_message_id ?? null),
  ),
  route(
    'DELETE /api/dm/{instance_id}',
    {
      name: 'clearConversation',
      summary: "Delete a conversation's messages so far, for your side alone.",
      only,
      answer: success,
    },
    (call, { instance_id }) => direct.deleteForCaller(call, instance_id, null),
  ),
  route(
    'DELETE /api/dm/{instance_id}/messages/{message_id}',
    { name: 'hideDirect', summary: 'Delete a direct message for your side alone.', only, answer: success },
    (call, { instance_id, message_id }) => direct.deleteForCaller(call, instance_id, message_id),
  ),
];
