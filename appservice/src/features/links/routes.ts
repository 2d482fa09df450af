import { z } from 'zod';
import { route } from '../../api/route.ts';
import * as views from '../../domain/schemas/views.ts';
import * as federation from './actions.ts';
import * as schemas from './schemas.ts';

const servers = z.array(z.string());

export const routes = [
  route(
    'GET /api/federation',
    {
      name: 'getFederation',
      summary: 'See which servers take part, and which channels are linked.',
      only: 'admin',
      answer: z.object({
        server_name: z.string(),
        allowed_servers: servers,
        trusted_servers: servers,
        denied_servers: servers,
        rooms_pending: z.int().describe("How many rooms' ACLs have yet to follow the lists."),
        links: z.array(views.channelBasics),
      }),
    },
    (call) => federation.describeFederation(call),
  ),
  route(
    'POST /api/links',
    {
      name: 'linkChannel',
      summary: 'Make a room of another server a channel here, with its history and patterns.',
      only: 'admin',
      body: schemas.linkChannel,
      answer: z.object({ channel_id: z.string(), room_id: z.string() }),
    },
    (call, { body }) => federation.linkChannel(call, body),
  ),
  route(
    'DELETE /api/links/{channel_id}',
    {
      name: 'unlinkChannel',
      summary: "Leave a linked channel's room. The channel stays here, archived.",
      only: 'admin',
      answer: views.success,
    },
    (call, { channel_id }) => federation.unlinkChannel(call, channel_id),
  ),
];
