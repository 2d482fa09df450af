import { z } from 'zod';
import { route } from '../../api/route.ts';
import * as views from '../../domain/schemas/views.ts';
import * as federation from './actions.ts';
import { listPeers } from './peers.ts';
import * as schemas from './schemas.ts';

const servers = z.array(z.string());

export const routes = [
  route(
    'GET /api/federation',
    {
      name: 'getFederation',
      summary: 'See which servers take part, and which channels are linked or shared.',
      only: 'admin',
      answer: z.object({
        server_name: z.string(),
        allowed_servers: servers,
        trusted_servers: servers,
        denied_servers: servers,
        rooms_pending: z.int().describe("How many rooms' ACLs have yet to follow the lists."),
        links: z.array(views.channelBasics),
        shared: z
          .array(z.object({ channel_id: z.string(), name: z.string().nullable(), servers }))
          .describe('The other channels with members from other servers. A private one has no name here.'),
      }),
    },
    (call) => federation.describeFederation(call),
  ),
  route(
    'GET /api/peers',
    {
      name: 'listPeers',
      summary: 'See whether the servers that share your channels can be reached.',
      answer: z.object({ peers: z.array(schemas.peer) }),
    },
    listPeers,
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
