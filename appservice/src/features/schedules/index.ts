// Messages and tasks that start by the clock.
import { SYSTEM } from '../../domain/ids.ts';
import type { Feature, Table } from '../../feature.ts';
import { everySecond, everySweep, forEachDue, writeEach } from '../../ledger/batches.ts';
import { deleteMessage } from '../../ledger/removals.ts';
import { discardUnreadable } from '../../store/keys.ts';
import { schedule, timezone } from './commands.ts';
import { fail, planNext, tellOfSchedule } from './ledger.ts';
import { ARCHIVED } from './obstacles.ts';
import { routes } from './routes.ts';
import { runDue } from './runs.ts';
import { exportedSchedule, exportedTimezone, scheduleFrame } from './schemas.ts';
import * as store from './store.ts';
import { tools } from './tools.ts';

const tables = {
  schedules: {
    export: { name: 'schedules', record: exportedSchedule, whose: 'created_by = ?' },
    // What the bot has posted for them names them, and goes with its other notices about them.
    async erase(ledger, id, until) {
      await ledger.write(async (tx) => {
        for (const one of await store.deleteSchedulesOf(tx.db, id, until))
          if (one.status === 'active') tellOfSchedule(tx, { ...one, status: 'cancelled' });
      });
      await writeEach(ledger, await store.postedByAgentsFor(ledger.db, id), (tx, posted) =>
        deleteMessage(tx, { kind: 'message_deleted', ...posted }),
      );
    },
  },
  schedule_runs: { noText: 'A run is a message.' },
  timezones: {
    export: { name: 'timezones', record: exportedTimezone, whose: 'instance_id = ?' },
    erase: ({ db }, id) => store.chooseTimezone(db, id, null),
  },
} as const satisfies Record<string, Table>;

export const schedules = {
  routes: { Schedules: routes },
  tools,
  commands: { schedule, timezone },
  neverPaused: ['cancelSchedule'],
  hooks: {
    async channelArchiving(tx, { channel_id }) {
      for (const one of await store.findSchedules(tx.db, { channel_id, status: 'active' }))
        await fail(tx, one, ARCHIVED);
    },
    channelPurged: (tx, channelId) => store.deleteSchedulesIn(tx.db, channelId),
    postedFor: (_tx, { sender_id, metadata: { scheduled_by } }) =>
      Promise.resolve(sender_id === SYSTEM && typeof scheduled_by === 'string' ? scheduled_by : undefined),
  },
  jobs: [
    { name: 'run schedules', seconds: everySecond, run: ({ ledger }) => runDue(ledger) },
    {
      name: 'plan schedules by a clock that was set back',
      seconds: () => 5,
      run: ({ ledger }) =>
        forEachDue(ledger, store.plannedInFuture, async (tx, one) => {
          tellOfSchedule(tx, await store.updateSchedule(tx.db, one, await planNext(tx, one, 'completed')));
        }),
    },
    {
      name: 'prune ended schedules',
      seconds: everySweep,
      run: ({ ledger }) => store.prune(ledger.db, new Date()),
    },
  ],
  tables,
  sealings: { schedules: store.sealing },
  frames: [scheduleFrame],
  decorate: (_ledger, _message, { metadata }) =>
    Promise.resolve(
      metadata.scheduled_for !== undefined && metadata.scheduled_by === undefined
        ? { label: 'scheduled' }
        : null,
    ),
  // Matrix does not hold schedules, so a rebuild keeps those that it can read.
  replay: () => ({ facts: {}, clear: (tx) => discardUnreadable(tx.db, 'schedules') }),
} satisfies Feature<'schedules'>;
