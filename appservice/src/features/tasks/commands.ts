import { distance } from 'fastest-levenshtein';
import { findInstance } from '../../actions/access.ts';
import { openRoom } from '../../actions/rooms.ts';
import { bold, list, noModel } from '../../domain/announcements.ts';
import { headAndTail } from '../../domain/commands.ts';
import { counted } from '../../domain/counted.ts';
import { CommonsError } from '../../domain/errors.ts';
import { type InstanceId, isVirtual } from '../../domain/ids.ts';
import { literal } from '../../domain/markdown.ts';
import { parse } from '../../domain/schemas/parse.ts';
import { reason } from '../../domain/schemas/requests.ts';
import { clip } from '../../domain/storable.ts';
import { nameKey } from '../../domain/words.ts';
import { lacksModel } from '../../ledger/inbox.ts';
import { ALL, type Command, type Invocation, mistake } from '../../matrix/commands/command.ts';
import { named, nameReader } from '../../matrix/commands/names.ts';
import { everyInstance } from '../../store/commands.ts';
import { getMessage } from '../../store/messages.ts';
import { cancelTask, createTask, keepTaskPrivate, reassignStep, retryStep } from './actions.ts';
import { namesOf } from './availability.ts';
import { type NameOf, stepLine, waitsBecause } from './notices.ts';
import * as schemas from './schemas.ts';
import type { StepView, TaskView } from './schemas.ts';
import { tasksAround, tasksWithMember } from './store.ts';
import { getTask, listTasks } from './views.ts';

const FOR_CORE = 'To leave the choice of agents to the CORE agents, begin with "core:".';

function stateOf({ status, question, held_up, assignee, claimed_by }: StepView, nameOf: NameOf): string {
  if (question !== null) return `waits for an answer to “${literal(clip(question, 300))}”`;
  if (held_up !== null) return `waits, because ${literal(held_up)}`;
  const by = assignee === null && claimed_by !== null ? ` (${literal(nameOf(claimed_by))})` : '';
  const words = {
    waiting: 'not begun',
    open: 'offered',
    claimed: 'under way',
    completed: 'done',
    failed: 'failed',
    cancelled: 'cancelled',
  };
  return words[status] + by;
}

function describeTask({ title, status, steps }: TaskView): string {
  const done = steps.filter((step) => step.status === 'completed').length;
  const why = steps.some((step) => step.question !== null)
    ? 'it has asked a question'
    : steps.find((step) => step.held_up !== null)?.held_up;
  return `${bold(title)}: ${status}, ${done} of ${steps.length} steps done${why ? `; it waits, because ${literal(why)}` : ''}`;
}

async function describeInFull({ as }: Invocation, task: TaskView): Promise<string> {
  const nameOf = await namesOf(as('getTask').db, task.agents);
  const lines = task.steps.map((step) => `${stepLine(step, nameOf)} — ${stateOf(step, nameOf)}`);
  return `${describeTask(task)}\n\n${lines.join('\n')}`;
}

/** The task of this room, or else those that the person asked for here: in this thread, if there are any. */
async function tasksMeant({ as, channelId, messageId }: Invocation): Promise<TaskView[]> {
  const call = as('getTask');
  const around = await tasksAround(call.db, channelId, call.by);
  const thread = (await getMessage(call.db, messageId))?.thread_id;
  const inThread: typeof around = [];
  for (const task of around) {
    const request = task.origin_id === null ? null : await getMessage(call.db, task.origin_id);
    if (request && (request.thread_id ?? request.message_id) === thread) inThread.push(task);
  }
  const meant = [inThread, around.filter((task) => task.channel_id === channelId), around].find(
    (some) => some.length > 0,
  );
  if (!meant) throw mistake('This is not the room of an unfinished task, and you have asked for none here.');
  return Promise.all(meant.map(({ task_id }) => getTask(call, task_id)));
}

async function theTask(invocation: Invocation): Promise<TaskView> {
  const [task, ...others] = await tasksMeant(invocation);
  if (task && others.length === 0) return task;
  throw new CommonsError(
    'conflict',
    "You have several tasks here. Say that in the thread of one, or in that task's room.",
  );
}

/** The step that is named, or else those that the task is stuck on or busy with. */
function stepsMeant({ steps }: TaskView, number: string | undefined): string[] {
  if (number !== undefined) return [number];
  const found = [
    steps.filter(({ status }) => status === 'failed'),
    steps.filter(({ question, held_up }) => question !== null || held_up !== null),
    steps.filter(({ status }) => status !== 'completed' && (status !== 'waiting' || steps.length === 1)),
  ].find((some) => some.length > 0);
  const [first, ...others] = found ?? steps.filter(({ status }) => status !== 'completed').slice(0, 1);
  if (!first || (others.length > 0 && first.status === 'claimed'))
    throw mistake('Several steps are under way. Give the number of one.');
  return [first, ...others].map(({ step }) => String(step));
}

/** In the task's own room, the change shows by itself. */
const confirmed = ({ channelId }: Invocation, task: TaskView, text: string): string =>
  task.channel_id === channelId ? '' : text;

/** A swarm may have hundreds of tasks, and each room costs the homeserver a second or so. */
const OPENED_AT_ONCE = 5;

async function openRooms({ as }: Invocation): Promise<string> {
  const call = as('openRoom');
  const closed = (await tasksWithMember(call.db, call.by)).filter((one) => one.room_deferred);
  if (closed.length === 0) return 'Every unfinished task that you may watch has its room already.';
  const newest = closed.slice(0, OPENED_AT_ONCE);
  for (const { channel_id } of newest) await openRoom(call, channel_id);
  const left = closed.length - newest.length;
  const more =
    left > 0 ? ` Say it again for the ${left} before that, or choose among them in the dashboard.` : '';
  return `You will get an invitation to ${counted(newest.length, 'task')}.${more}`;
}

type Subcommand = [RegExp, (invocation: Invocation, ...parts: (string | undefined)[]) => Promise<string>];

const SUBCOMMANDS: Subcommand[] = [
  [
    /^(?:status|list|show)?[.?]?$/i,
    async (invocation) => {
      const tasks = await tasksMeant(invocation);
      return (await Promise.all(tasks.map((task) => describeInFull(invocation, task)))).join('\n\n');
    },
  ],
  [/^open\.?$/i, openRooms],
  [/^help$/i, () => Promise.reject(mistake('A task needs a brief.'))],
  [
    /^(?:cancel|stop)(?:\s+(?:it|that|this|(?:the\s+)?task))?(?:[.!]*|\s+because\s+(.+))$/is,
    async (invocation, why) => {
      const { task_id } = await theTask(invocation);
      await cancelTask(invocation.as('cancelTask'), task_id, parse(reason.optional(), why, 'reason') ?? null);
      return '';
    },
  ],
  [
    /^(?:retry|redo|resume)(?:\s+it|(?:\s+step)?\s+(\d+))?[.!]*$/i,
    async (invocation, number) => {
      const task = await theTask(invocation);
      for (const step of stepsMeant(task, number))
        await retryStep(invocation.as('retryStep'), task.task_id, step);
      return confirmed(invocation, task, 'The step starts again.');
    },
  ],
  [
    /^reassign(?:(?:\s+step)?\s+(\d+):?)?(?:\s+it)?(?:\s+to)?\s+(.+?)\.?$/is,
    async (invocation, number, name = '') => {
      const task = await theTask(invocation);
      const { instance_id, instance_name } = await named(invocation, name);
      const shown = invocation.as('getTask').names.shown(instance_id, instance_name);
      for (const step of stepsMeant(task, number))
        await reassignStep(invocation.as('reassignStep'), task.task_id, step, instance_id);
      return confirmed(invocation, task, `${bold(shown)} is now to do the step.`);
    },
  ],
  [
    /^private\.?$/i,
    async (invocation) => {
      await keepTaskPrivate(invocation.as('keepTaskPrivate'), (await theTask(invocation)).task_id);
      return "The result will be posted only in the task's room.";
    },
  ],
];

/**
 * Parts a request into its agents and its brief. With no agents, it is for the CORE agents. A request that seems to
 * name someone, but not quite, is refused: a slip of the finger must not show a brief to others than were meant.
 */
export async function agentsAndBrief(invocation: Invocation): Promise<[InstanceId[], string]> {
  const { as, rest } = invocation;
  const call = as('listInstances');
  const reader = await nameReader(invocation);
  const [head, tail] = headAndTail(rest);
  // A name may hold a comma, an "and" or a space, so a list is parted at each only where that is needed.
  const parted = (texts: string[], at: RegExp) =>
    texts
      .flatMap((text) => (reader.fits(text) ? [text] : text.split(at)))
      .map((part) => part.trim())
      .filter(Boolean);
  const parts = parted(parted([head], /[,，、]/), /(?:^|\s)and\s/i);
  const names = parted(parts, /\s+/);
  const unknown = names.find((name) => !reader.fits(name));
  if (names.length === 0 || (tail === '' && (unknown === undefined || /^core:?$/i.test(head))))
    throw mistake('A task needs a brief, after a colon if you name agents.');
  if (unknown === undefined) return [names.map((name) => reader.one(name).instance_id), tail];
  if (/^core$/i.test(head)) return [[], tail];

  const keys = (await everyInstance(call.db))
    .flatMap((one) => [one.instance_id, one.instance_name])
    .map(nameKey);
  const words = head.split(/[\s,]+/);
  const beginsWithName =
    head.startsWith('@') || [1, 2, 3].some((count) => keys.includes(nameKey(words.slice(0, count).join(''))));
  const isNameLike = (part: string) =>
    !/\s/.test(part) || (part.length <= 100 && keys.some((key) => distance(key, nameKey(part)) <= 2));
  if (tail === '' && beginsWithName)
    throw mistake(`Put a colon between the agents and the brief. ${FOR_CORE}`);
  if (tail !== '' && (beginsWithName || parts.every(isNameLike)))
    throw mistake(
      `No agent here is called "${clip(unknown, 80)}". The command "who" lists them. ${FOR_CORE}`,
    );
  if (/^(?:cancel|stop|retry|redo|resume|reassign)\b/i.test(rest))
    throw mistake(`That is no command for a task. ${FOR_CORE}`);
  return [[], rest];
}

async function start(invocation: Invocation): Promise<string> {
  const { as, messageId: origin_message_id } = invocation;
  const [agents, description] = await agentsAndBrief(invocation);
  const request = {
    description,
    origin_message_id,
    ...(agents.length > 0 ? { agents, sequential: true } : { core: true }),
  };
  const { task_id } = await createTask(as('createTask'), parse(schemas.createTask, request));
  const call = as('getTask');
  const [first] = (await getTask(call, task_id)).steps;
  const agent = await findInstance(call, first?.assignee ?? '');
  const why = first?.held_up;
  const where =
    'You have an invitation to its room, where you can follow it and step in. Its result will come here.';
  if (await lacksModel(call, agent)) return `${noModel([agent])}\n\n${where}`;
  if (why) return `${waitsBecause(why)}\n\n${where}`;
  // A name may fit agents on several servers, so the answer says which was taken.
  const isShared = [call.by, ...agents].some((id) => call.names.isForeign(id)) && agents.length > 0;
  const nameOf = await namesOf(call.db, agents);
  const full = (id: InstanceId) => bold(isVirtual(id) ? `${nameOf(id)} (${call.names.server})` : nameOf(id));
  return `The task has started${isShared ? `, with ${list(agents.map(full))}` : ''}. ${where}`;
}

export const task: Command = {
  takes: '[[AGENT, …:] BRIEF | retry [STEP] | reassign [STEP] AGENT | cancel | private | open]',
  does: 'give a task to the CORE agents, or to agents in the order named; alone, show how far it is',
  run(invocation) {
    for (const [pattern, run] of SUBCOMMANDS) {
      const found = pattern.exec(invocation.rest);
      if (found) return run(invocation, ...found.slice(1));
    }
    return start(invocation);
  },
};

/** The lines for `!commons pending`. */
export async function pendingLines({ as, mayShow }: Invocation): Promise<string[]> {
  const of = async (status: TaskView['status']) =>
    (await listTasks(as('listTasks'), { ...ALL, status })).tasks;
  const { db, by } = as('listTasks');
  const isShown = ({ channel_id, origin, requested_by }: TaskView) =>
    mayShow(channel_id) || (origin !== null && requested_by === by && mayShow(origin.channel_id));
  const shown = [...(await of('running')), ...(await of('failed'))].filter(isShown);
  const {
    invite = [],
    join = [],
    unopened = [],
  } = Object.groupBy(
    (await tasksWithMember(db, by)).filter(({ task_id }) => !shown.some((one) => one.task_id === task_id)),
    ({ membership, room_deferred }) => (room_deferred ? 'unopened' : membership),
  );
  return [
    ...shown.map(describeTask),
    ...(join.length > 0 ? [`${counted(join.length, 'task')} in your private rooms`] : []),
    ...(invite.length > 0
      ? [`${counted(invite.length, 'task')} whose invitation you have yet to accept`]
      : []),
    ...(unopened.length > 0
      ? [
          `${counted(unopened.length, 'task')} that agents have started, which you can watch with \`!commons task open\``,
        ]
      : []),
  ];
}
