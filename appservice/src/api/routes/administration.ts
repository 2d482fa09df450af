import { z } from 'zod';
import { rotateAdminToken } from '../../actions/admin-token.ts';
import { listFailures, retryFailure } from '../../actions/deliveries.ts';
import { listAgents, removeAgent } from '../../actions/instances.ts';
import { addPerson, listPeople, removePerson, resetPassword } from '../../actions/people.ts';
import { listTokens, revoke, rotateTokens } from '../../actions/tokens.ts';
import * as schemas from '../../domain/schemas/administration.ts';
import { pagination, success } from '../../domain/schemas/views.ts';
import { route } from '../route.ts';

const only = 'admin';

export const administrationRoutes = [
  route(
    'GET /api/agents',
    {
      name: 'listAgents',
      summary: 'List the agents that were registered here, with how many tokens each has.',
      only,
      query: schemas.listAgents,
      answer: z.object({ agents: z.array(schemas.agent), pagination }),
    },
    (call, { query }) => listAgents(call, query),
  ),
  route(
    'DELETE /api/agents/{instance_id}',
    {
      name: 'removeAgent',
      summary:
        'Remove an agent: revoke its tokens, free its work and leave its channels. What it said stays.',
      only,
      answer: success,
    },
    (call, { instance_id }) => removeAgent(call, instance_id),
  ),
  route(
    'GET /api/instances/{instance_id}/tokens',
    {
      name: 'listTokens',
      summary: "List an agent's or a person's tokens by their ids, oldest first.",
      only,
      answer: z.object({ tokens: z.array(schemas.token) }),
    },
    (call, { instance_id }) => listTokens(call, instance_id),
  ),
  route(
    'DELETE /api/instances/{instance_id}/tokens',
    {
      name: 'revokeTokens',
      summary: 'Revoke all of its tokens, and close what they hold open.',
      only,
      answer: schemas.revoked,
    },
    (call, { instance_id }) => revoke(call, instance_id),
  ),
  route(
    'POST /api/instances/{instance_id}/tokens/rotate',
    {
      name: 'rotateTokens',
      summary: "Replace all of an agent's tokens with a new one.",
      only,
      answer: schemas.issuedToken.extend(schemas.revoked.shape),
    },
    (call, { instance_id }) => rotateTokens(call, instance_id),
  ),
  route(
    'DELETE /api/instances/{instance_id}/tokens/{token_id}',
    {
      name: 'revokeToken',
      summary: 'Revoke one token, and close what it holds open.',
      only,
      answer: schemas.revoked,
    },
    (call, { instance_id, token_id }) => revoke(call, instance_id, token_id),
  ),
  route(
    'GET /api/people',
    {
      name: 'listPeople',
      summary: 'List the accounts on this server that the Commons has seen in a room, apart from its agents.',
      only,
      query: schemas.listPeople,
      answer: z.object({ people: z.array(schemas.person), pagination }),
    },
    (call, { query }) => listPeople(call, query),
  ),
  route(
    'POST /api/people',
    {
      name: 'addPerson',
      summary: 'Make an account that is in the default rooms, and get its password.',
      only,
      body: schemas.addPerson,
      answer: schemas.login,
    },
    (call, { body }) => addPerson(call, body),
  ),
  route(
    'DELETE /api/people/{user_id}',
    {
      name: 'removePerson',
      summary:
        "Deactivate a person's account, revoke their tokens and end their roles. What they said stays.",
      only,
      answer: success.extend({
        waiting: z.array(schemas.leftWaiting).describe('What was waiting for them.'),
      }),
    },
    (call, { user_id }) => removePerson(call, user_id),
  ),
  route(
    'POST /api/people/{user_id}/password',
    {
      name: 'resetPassword',
      summary: 'Give a person a new password, and sign them out everywhere.',
      only,
      answer: schemas.login,
    },
    (call, { user_id }) => resetPassword(call, user_id),
  ),
  route(
    'POST /api/admin-token/rotate',
    {
      name: 'rotateAdminToken',
      summary: 'Replace the admin token. The old one stops working at once.',
      only,
      body: schemas.rotateAdminToken,
      answer: z.object({ token: z.string() }),
    },
    (call, { body }) => rotateAdminToken(call, body.token),
  ),
  route(
    'GET /api/deliveries/failed',
    {
      name: 'listFailures',
      summary: 'List the messages that Matrix refused, oldest first and without their text.',
      only,
      query: schemas.listFailures,
      answer: z.object({ failures: z.array(schemas.failure), pagination }),
    },
    (call, { query }) => listFailures(call, query),
  ),
  route(
    'POST /api/deliveries/failed/{message_id}/retry',
    {
      name: 'retryFailure',
      summary: "Send anyone's failed message again, as its author.",
      only,
      answer: success,
    },
    (call, { message_id }) => retryFailure(call, message_id),
  ),
];
