import { z } from 'zod';
import { facts, handle, lines, listing, minute, quote } from '../../api/mcp/text.ts';
import { tool } from '../../api/mcp/tool.ts';
import { parse } from '../../domain/schemas/parse.ts';
import { id, instanceId } from '../../domain/schemas/requests.ts';
import { cancelSchedule, createSchedule, listSchedules } from './actions.ts';
import * as schemas from './schemas.ts';
import { shownIn } from './zones.ts';

function describe(schedule: schemas.ScheduleView): string {
  const {
    schedule_id,
    channel_id,
    created_by,
    repeats,
    timezone,
    next_run_at: next,
    problem,
    task,
  } = schedule;
  return facts(
    `schedule ${schedule_id} in ${handle(channel_id)} by ${handle(created_by)}`,
    repeats ?? 'once',
    next === null
      ? schedule.status
      : `next on ${shownIn(timezone, new Date(next))}, which is ${minute(next)}`,
    problem !== null && `last run skipped: ${quote(problem, 300)}`,
    `${task ? 'task' : 'posts'} ${quote(schedule.content)}`,
  );
}

export const tools = [
  tool(
    'schedule',
    {
      title: 'Schedule',
      effect: 'posts',
      description: `Post later, or start a task for agents. Without content, list. You can have ${schemas.SCHEDULE_LIMITS.ofAgent}.`,
      input: {
        content: z.string().optional(),
        when: z.string().optional().describe('Cron, or words: in 2 hours, weekdays at 9'),
        timezone: z.string().optional(),
        channel_id: id.optional(),
        agents: z.array(instanceId).optional(),
        cancel: id.optional().describe('Its id.'),
        cursor: z.string().max(1000).optional(),
      },
    },
    async (open, { content, when, timezone, channel_id, agents, cancel, cursor }) => {
      if (cancel !== undefined) {
        await cancelSchedule(await open('cancelSchedule', { schedule_id: cancel }), cancel);
        return 'It is cancelled.';
      }
      if (content === undefined && when === undefined) {
        const call = await open('listSchedules');
        return listing({ limit: 50, cursor }, async (page) => {
          const { schedules, pagination } = await listSchedules(call, { ...page, channel_id, ended: false });
          return { entries: schedules.map(describe), pagination };
        });
      }
      const call = await open('createSchedule');
      const request = parse(
        schemas.createSchedule.extend({ when: schemas.createSchedule.shape.when.unwrap().unwrap() }),
        {
          content,
          when,
          timezone,
          // A hosted model is not told the id of the channel in which it answers.
          channel_id: channel_id ?? call.db.audience?.channelId,
          task: agents?.length ? { agents } : null,
        },
      );
      return lines('Scheduled.', describe(await createSchedule(call, request)));
    },
  ),
];
