// Work in steps, which agents claim under a lease, in a channel of its own.
import { SYSTEM } from '../../domain/ids.ts';
import type { Feature } from '../../feature.ts';
import { everySecond, forEachDue, hoursAgo, writeEach } from '../../ledger/batches.ts';
import { heldUpSteps } from './availability.ts';
import { pendingLines, task } from './commands.ts';
import { describeItem } from './describe.ts';
import { hooks } from './hooks.ts';
import { cancel, lapseStep, tellOfHoldUps } from './ledger.ts';
import { stepLabel } from './notices.ts';
import { tables } from './personal-data.ts';
import { ABILITY } from './remote/agents.ts';
import * as mirrored from './remote/claims.ts';
import { decode, events } from './remote/events.ts';
import { followTask } from './remote/mirror.ts';
import { operations } from './remote/relay.ts';
import { takeClaim } from './remote/reports.ts';
import { routes } from './routes.ts';
import { inboxFields, taskFrame } from './schemas.ts';
import {
  channelsWithResults,
  getTask,
  lapsedSteps,
  sealings,
  taskIn,
  tasksInArchives,
  untoldClaims,
} from './store.ts';
import { tools } from './tools.ts';
import { fillInboxItem } from './views.ts';

export const tasks = {
  routes: { Tasks: routes },
  tools,
  commands: { task },
  pending: { title: 'Tasks', lines: pendingLines },
  neverPaused: ['releaseStep'],
  hooks,
  jobs: [
    {
      name: 'end lapsed claims',
      seconds: everySecond,
      run: ({ ledger }) =>
        forEachDue(ledger, lapsedSteps, async (tx, step) => {
          const one = await getTask(tx.db, step.task_id);
          await (one.owner_id === null ? lapseStep : mirrored.lapse)(tx, one, step);
        }),
    },
    {
      name: "tell other servers of our agents' claims",
      seconds: everySecond,
      run: ({ ledger }) =>
        forEachDue(ledger, untoldClaims, async (tx, step) =>
          mirrored.tellClaim(tx, await getTask(tx.db, step.task_id), step),
        ),
    },
    {
      name: 'say which tasks are held up',
      seconds: () => 5,
      async run({ ledger }) {
        const ids = new Set((await heldUpSteps(ledger.db)).steps.map((step) => step.task_id));
        await writeEach(ledger, [...ids], async (tx, id) => tellOfHoldUps(tx, await getTask(tx.db, id)));
      },
    },
    {
      name: 'cancel the tasks of archived channels',
      seconds: everySecond,
      run: ({ ledger }) =>
        forEachDue(ledger, tasksInArchives, (tx, one) =>
          cancel(tx, one, SYSTEM, 'its channel was archived.'),
        ),
    },
  ],
  tables,
  sealings,
  async namedWithWordsOf(db, channelId, id) {
    const found = await taskIn(db, channelId);
    return found !== null && [found.created_by, found.requested_by].includes(id);
  },
  keptChannels: (db, { retention: { task_hours } }) =>
    channelsWithResults(db, task_hours === null ? null : hoursAgo(task_hours)),
  abilities: [ABILITY],
  events,
  decode,
  facts: { task_published: { apply: followTask }, step_claimed: { apply: takeClaim } },
  operations,
  // A rebuild brings back no tasks.
  replay: () => ({ facts: { task_published: null, step_claimed: null } }),
  frames: [taskFrame],
  inbox: { fields: inboxFields, fill: fillInboxItem, describe: describeItem },
  decorate: (_ledger, _message, { metadata }) => Promise.resolve(stepLabel(metadata)),
} satisfies Feature<'tasks' | 'remoteSteps'>;
