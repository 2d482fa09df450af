// Proposing what a task's failures and corrections have taught. A task's own room is archived when it ends, so nobody could
// vote there. The lesson goes where the task's result goes, or else to a room that has only people and agents of the task.
import { accountOf, type Task } from '../../../client/index.ts';
import { hasCode, messageOf } from '../../../client/errors.ts';
import type { Turn } from '../role.ts';
import { CORE, lessonIn } from './reading.ts';

type Lesson = NonNullable<ReturnType<typeof lessonIn>>;

const ROOM = 'Lessons from your tasks';
const MOST_EVIDENCE = 10;

const TEACH =
  'This task met a failure or a correction. If that teaches something that would help on other tasks, begin your reply with ' +
  'the word LESSON, a colon and a short name, and give the advice on the next line in one or two sentences. ' +
  'Leave out names and confidential details. Otherwise reply NONE.';

/** A remark that follows a question is its answer, and no correction. */
const evidenceIn = ({ notes }: Task) =>
  notes.filter(
    ({ kind }, index) => kind !== 'question' && (kind !== 'remark' || notes[index - 1]?.kind !== 'question'),
  );

/** A lesson is an extra, so a model that fails on it must not fail the task. */
export async function draftLesson(turn: Turn, task: Task): Promise<Lesson | null> {
  // Others would read the pattern, and what derives from a direct chat is for its two sides.
  if (task.from_direct_chat || evidenceIn(task).length === 0) return null;
  try {
    return lessonIn(await turn.ask({ instructions: TEACH, prompt: accountOf(task) }));
  } catch {
    turn.work.signal.throwIfAborted();
    return null;
  }
}

/** Null if the task has no person who could vote. */
async function roomFor({ client, me, work: { signal } }: Turn, task: Task): Promise<string | null> {
  const membersOf = async (channel_id: string) =>
    (await client.request('GET /api/channels/{channel_id}', { channel_id }, { signal })).members;
  const audience = await membersOf(task.channel_id);
  const people = audience.filter((one) => one.instance_type === 'human').map((one) => one.instance_id);
  if (people.length === 0) return null;
  const isNoWider = async (channel_id: string) =>
    (await membersOf(channel_id)).every((one) =>
      audience.some(({ instance_id }) => instance_id === one.instance_id),
    );

  const lessons_for = people.includes(task.requested_by) ? task.requested_by : people.toSorted().join(' ');
  for (let cursor: string | null | undefined; cursor !== null;) {
    const page = await client.request(
      'GET /api/channels',
      { type: 'team', page_size: 200, cursor },
      { signal },
    );
    for (const { channel_id, metadata, created_by, is_public, archived_at } of page.channels) {
      const isOurs = created_by === me.instance_id && metadata.lessons_for === lessons_for;
      if (isOurs && !is_public && archived_at === null && (await isNoWider(channel_id))) return channel_id;
    }
    cursor = page.pagination.next_cursor;
  }
  // The CORE agents are there so that a promoted lesson can be recalled into their later work.
  const agents = task.agents.filter(
    (id) => CORE.includes(id) && audience.some(({ instance_id }) => instance_id === id),
  );
  const { channel_id } = await client.request(
    'POST /api/channels',
    {
      channel_type: 'team',
      name: ROOM,
      is_persistent: true,
      initial_members: [...lessons_for.split(' '), ...agents.filter((id) => id !== me.instance_id)],
      metadata: { lessons_for },
      pattern_threshold: 1,
      pattern_human_votes: 1,
    },
    { signal, idempotencyKey: `lessons:${task.task_id}` },
  );
  return (await isNoWider(channel_id)) ? channel_id : null;
}

/** Where the task was asked for, if this agent may propose there. Those who read that channel get its result too. */
async function originFor({ client, me, work: { signal } }: Turn, { task_id }: Task): Promise<string | null> {
  // It may have been made private while the model was thinking.
  const { origin } = await client.request('GET /api/tasks/{task_id}', { task_id }, { signal });
  if (!origin) return null;
  const channel = await client
    .request('GET /api/channels/{channel_id}', { channel_id: origin.channel_id }, { signal })
    .catch((error: unknown) => {
      if (hasCode(error, 'not_found', 'forbidden')) return null;
      throw error;
    });
  if (channel?.archived_at !== null || channel.metadata.task_id !== undefined) return null;
  const mine = channel.members.find((one) => one.instance_id === me.instance_id);
  return mine?.membership === 'join' && mine.role !== 'observer' ? channel.channel_id : null;
}

export async function proposeLesson(turn: Turn, task: Task, lesson: Lesson): Promise<void> {
  const { client, work } = turn;
  try {
    const origin = await originFor(turn, task);
    const isEncrypted = async (channel_id: string) =>
      (await client.request('GET /api/channels/{channel_id}', { channel_id }, { signal: work.signal }))
        .encrypted;
    // What an encrypted task has taught goes to no plain room.
    if ((await isEncrypted(task.channel_id)) && (origin === null || !(await isEncrypted(origin)))) return;
    const channel_id = origin ?? (await roomFor(turn, task));
    if (channel_id === null) return;
    // A remark may have been made in a room that this agent cannot read.
    const evidence_ids = evidenceIn(task)
      .filter((note) => note.channel_id === task.channel_id)
      .map((note) => note.message_id)
      .slice(-MOST_EVIDENCE);
    const proposal = {
      ...lesson,
      channel_id,
      evidence_ids: evidence_ids.length > 0 ? evidence_ids : [turn.item.message.message_id],
    };
    await client.request('POST /api/patterns', proposal, {
      signal: work.signal,
      idempotencyKey: `lesson:${task.task_id}`,
    });
    const place = origin === null ? `in the room "${ROOM}"` : 'where it was asked for';
    await work.progress(
      `I have proposed a lesson from this task, ${place}. It counts only if it is voted in.`,
    );
  } catch (error) {
    work.signal.throwIfAborted();
    // A conflict means that it has been proposed before, by an earlier turn or from another task.
    if (!hasCode(error, 'conflict'))
      await work.progress(`I could not propose a lesson from this task: ${messageOf(error)}`);
  }
}
