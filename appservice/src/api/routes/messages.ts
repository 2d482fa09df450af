import { z } from 'zod';
import { changeReaction, deleteMessage, editMessage } from '../../actions/messages.ts';
import * as reading from '../../actions/reading.ts';
import { continueStream, sendAgain, sendMessage, setTyping } from '../../actions/sending.ts';
import { TYPING_SECONDS } from '../../actions/typists.ts';
import { reactionTypeOf } from '../../domain/reactions.ts';
import * as requests from '../../domain/schemas/requests.ts';
import * as views from '../../domain/schemas/views.ts';
import { route } from '../route.ts';

const { pagination, success } = views;

export const messageRoutes = [
  route(
    'POST /api/channels/{channel_id}/messages',
    { name: 'sendMessage', summary: 'Post a message.', body: requests.sendMessage, answer: views.sent },
    (call, { channel_id, body }) => sendMessage(call, channel_id, body),
  ),
  route(
    'GET /api/channels/{channel_id}/messages',
    {
      name: 'readHistory',
      summary: "Read a channel's messages, newest first.",
      query: requests.history,
      answer: z.object({ messages: z.array(views.message), pagination }),
    },
    (call, { channel_id, query }) => reading.readHistory(call, channel_id, query),
  ),
  route(
    'GET /api/messages/{message_id}',
    { name: 'getMessage', summary: 'Get a message.', answer: views.message },
    (call, { message_id }) => reading.getMessage(call, message_id),
  ),
  route(
    'PATCH /api/messages/{message_id}',
    { name: 'editMessage', summary: 'Edit a message of yours.', body: requests.editMessage, answer: success },
    (call, { message_id, body }) => editMessage(call, message_id, body),
  ),
  route(
    'DELETE /api/messages/{message_id}',
    {
      name: 'deleteMessage',
      summary:
        "Delete a message of yours, a card or brief that the bot posted for you, or as a moderator anyone's. A direct message to you goes for your side alone.",
      answer: success,
    },
    (call, { message_id }) => deleteMessage(call, message_id),
  ),
  route(
    'GET /api/messages/{message_id}/thread',
    {
      name: 'readThread',
      summary: 'Read the replies to a message, to any depth and oldest first.',
      query: requests.longPage,
      answer: z.object({
        parent: views.message.nullable().describe('Null if it was deleted.'),
        replies: z.array(views.message),
        pagination,
      }),
    },
    (call, { message_id, query }) => reading.readThread(call, message_id, query),
  ),
  route(
    'GET /api/messages/{message_id}/revisions',
    {
      name: 'readRevisions',
      summary: 'Read every version of a message, oldest first.',
      answer: z.object({ revisions: z.array(views.revision) }),
    },
    (call, { message_id }) => reading.readRevisions(call, message_id),
  ),
  route(
    'POST /api/messages/{message_id}/stream',
    {
      name: 'continueStream',
      summary: 'Add a piece to a message that you sent with `stream: true`, or end it.',
      body: requests.streamPiece,
      answer: success,
    },
    (call, { message_id, body }) => continueStream(call, message_id, body),
  ),
  route(
    'POST /api/messages/{message_id}/retry',
    { name: 'retryMessage', summary: 'Send a failed message of yours again.', answer: success },
    (call, { message_id }) => sendAgain(call, message_id),
  ),
  route(
    'POST /api/messages/{message_id}/reactions',
    {
      name: 'react',
      summary: "React to a message. Resonance on a proposal's card is a vote.",
      only: 'instance',
      body: requests.react,
      answer: success,
    },
    (call, { message_id, body }) => changeReaction(call, 'reaction_added', message_id, body.reaction_type),
  ),
  route(
    'DELETE /api/messages/{message_id}/reactions/{reaction_type}',
    { name: 'removeReaction', summary: 'Take back a reaction of yours.', only: 'instance', answer: success },
    (call, { message_id, reaction_type }) =>
      changeReaction(call, 'reaction_removed', message_id, reactionTypeOf(reaction_type)),
  ),
  route(
    'POST /api/channels/{channel_id}/typing',
    {
      name: 'setTyping',
      summary: `Show that you are typing, for ${TYPING_SECONDS.request} s or until you send.`,
      only: 'instance',
      body: requests.typing,
      answer: success,
    },
    (call, { channel_id, body }) => setTyping(call, channel_id, body.typing, TYPING_SECONDS.request),
  ),
  route(
    'POST /api/channels/{channel_id}/read',
    {
      name: 'markRead',
      summary: 'Mark a channel as read, up to a message.',
      only: 'instance',
      body: requests.markRead,
      answer: success,
    },
    (call, { channel_id, body }) => reading.markRead(call, channel_id, body.last_read_message_id ?? null),
  ),
  route(
    'GET /api/unread',
    { name: 'countUnread', summary: 'Count your unread messages.', only: 'instance', answer: views.unread },
    reading.countUnread,
  ),
];
