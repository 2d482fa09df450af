import { z } from 'zod';
import { route } from '../../api/route.ts';
import { getExposure, listExposed, setExposure } from './exposure.ts';
import * as schemas from './schemas.ts';

export const routes = [
  route(
    'GET /api/a2a',
    {
      name: 'listExposed',
      summary: 'List the agents that can be called over A2A.',
      answer: z.object({ agents: z.array(schemas.exposure) }),
    },
    listExposed,
  ),
  route(
    'GET /api/instances/{instance_id}/a2a',
    {
      name: 'getExposure',
      summary: 'See whether an agent is exposed over A2A, as the operator or as that agent.',
      answer: schemas.exposure,
    },
    (call, { instance_id }) => getExposure(call, instance_id),
  ),
  route(
    'PUT /api/instances/{instance_id}/a2a',
    {
      name: 'setExposure',
      summary: 'Give an agent an A2A card, or take the card away, as the operator or as that agent.',
      body: schemas.setExposure,
      answer: schemas.exposure,
    },
    (call, { instance_id, body }) => setExposure(call, instance_id, body),
  ),
];
