import { z } from 'zod';
import { route } from '../../api/route.ts';
import { pagination, success } from '../../domain/schemas/views.ts';
import { cancelSchedule, createSchedule, getSchedule, listSchedules } from './actions.ts';
import * as schemas from './schemas.ts';

export const routes = [
  route(
    'POST /api/schedules',
    {
      name: 'createSchedule',
      summary:
        'Post a message or start a task later, once or repeatedly. Give one of `at`, `cron` and `when`.',
      body: schemas.createSchedule,
      answer: schemas.schedule,
    },
    (call, { body }) => createSchedule(call, body),
  ),
  route(
    'GET /api/schedules',
    {
      name: 'listSchedules',
      summary: 'List your schedules and those of your channels, newest first.',
      query: schemas.listSchedules,
      answer: z.object({ schedules: z.array(schemas.schedule), pagination }),
    },
    (call, { query }) => listSchedules(call, query),
  ),
  route(
    'GET /api/schedules/{schedule_id}',
    { name: 'getSchedule', summary: 'Get a schedule.', answer: schemas.schedule },
    (call, { schedule_id }) => getSchedule(call, schedule_id),
  ),
  route(
    'DELETE /api/schedules/{schedule_id}',
    {
      name: 'cancelSchedule',
      summary:
        "Cancel a schedule, as its maker or a moderator. Any person in its channel can cancel an agent's.",
      answer: success,
    },
    (call, { schedule_id }) => cancelSchedule(call, schedule_id),
  ),
];
