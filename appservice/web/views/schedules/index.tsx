import { SYSTEM } from '../../../src/domain/ids.ts';
import type { ScheduleView } from '../../../src/features/schedules/schemas.ts';
import type { List } from '../../data/api.ts';
import { useCommons, useResource } from '../../data/commons.ts';
import { type Source, STALE } from '../../data/resource.ts';
import { Card } from '../../ui/card.tsx';
import { Opener } from '../../ui/form.tsx';
import { Listing } from '../../ui/listing.tsx';
import { Names } from '../../ui/names.tsx';
import { Action, Choice, Name, Section, When } from '../../ui/parts.tsx';
import { goTo, param } from '../../ui/place.ts';
import { Markdown } from '../../ui/text.tsx';
import { AddSchedule, OWN_ZONE } from './add.tsx';

const schedules = (ended: boolean): Source<List<ScheduleView>> => ({
  key: `schedules ${String(ended)}`,
  load: (api, pages) => api.list('schedules', 'schedules', { ended: String(ended), page_size: 20 }, pages),
  follow: (list, frame) => (frame.type === 'schedule' ? STALE : list),
});

const RUN = new Intl.DateTimeFormat(undefined, { dateStyle: 'full', timeStyle: 'short' });
const ENDINGS = { completed: 'Completed', cancelled: 'Cancelled', failed: 'Failed' };

function useMayCancel({ created_by, channel_id }: ScheduleView): boolean {
  const { me, channels, instances } = useCommons();
  const role = channels.data.value?.get(channel_id)?.role;
  const isByAgent = created_by !== SYSTEM && instances.data.value?.get(created_by)?.instance_type !== 'human';
  return created_by === me || role === 'owner' || role === 'moderator' || (role === 'member' && isByAgent);
}

function ScheduleCard({ schedule }: { schedule: ScheduleView }) {
  const { api, channelName } = useCommons();
  const { schedule_id, status, repeats, timezone, next_run_at, last_run_at, problem, task } = schedule;
  const mayCancel = useMayCancel(schedule);
  return (
    <Card>
      <div class="row spread">
        <h3>
          {repeats === null ? 'Once' : `${repeats.charAt(0).toUpperCase()}${repeats.slice(1)} (${timezone})`}
        </h3>
        {status !== 'active' && <span class="chip">{ENDINGS[status]}</span>}
      </div>
      <p class="quiet">
        Schedule {schedule.number} in <bdi>{channelName(schedule.channel_id)}</bdi>, by{' '}
        <Name id={schedule.created_by} />
        {task && (
          <> · starts a task for {task.agents.length > 0 ? <Names ids={task.agents} /> : 'the CORE agents'}</>
        )}
        {last_run_at !== null && (
          <>
            {' · '}last ran <When time={last_run_at} />
          </>
        )}
      </p>
      <Markdown source={schedule.content} />
      {problem !== null && (
        <p class="problem">
          {status === 'active' ? 'Its last run was skipped' : 'It did not run'}, because {problem}.
        </p>
      )}
      {next_run_at !== null && (
        <div class="row spread">
          <p>
            Next run: <time dateTime={next_run_at}>{RUN.format(new Date(next_run_at))}</time>
          </p>
          {mayCancel && (
            <div class="row">
              <Action confirm="End it for good" run={() => api.send('DELETE', `schedules/${schedule_id}`)}>
                End the schedule
              </Action>
            </div>
          )}
        </div>
      )}
    </Card>
  );
}

export function Schedules() {
  const ended = param('show') === 'ended';
  const tools = (
    <div class="row">
      <Choice
        label="Show"
        value={ended ? 'ended' : undefined}
        options={[
          ['', 'Active'],
          ['ended', 'Ended'],
        ]}
        choose={(show) => {
          goTo('schedules', { show });
        }}
      />
      <Opener label="Add a schedule" class="primary">
        {(close) => <AddSchedule close={close} />}
      </Opener>
    </div>
  );
  return (
    <div class="column">
      <Section
        title="Schedules"
        note={`Runs are shown in this browser's time zone, ${OWN_ZONE}.`}
        tools={tools}
      >
        <Listing
          from={useResource(schedules(ended))}
          layout="stack"
          empty={
            ended
              ? 'No schedule has ended lately.'
              : 'Nothing is scheduled in your channels. A schedule posts a message or starts a task by the clock.'
          }
          idOf={(one) => one.schedule_id}
        >
          {(one) => <ScheduleCard key={one.schedule_id} schedule={one} />}
        </Listing>
      </Section>
    </div>
  );
}
