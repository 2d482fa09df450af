// Following a task. Each look reads the database, so any replica can follow any task, before or after a restart.
import { isDeepStrictEqual } from 'node:util';
import type { Artifact, StreamResponse } from '@a2a-js/sdk';
import type { ApiCall } from '../../api/calls.ts';
import { alarm } from '../../api/waiting.ts';
import { LIMITS } from '../../domain/limits.ts';
import { Reader } from '../../feed/reader.ts';
import type { Parties } from './schemas.ts';
import { getTask, isUnderWay } from './tasks.ts';
import { ANSWER, textPart, type View, viewOf, wholeTask, withFiles } from './views.ts';

/** No frame tells the caller that the agent has taken its item, or has settled it without a word. */
const LOOK_AGAIN_MS = 1_000;

/** Yields the task as it is, and again whenever it may have changed, until `isOver` or until the caller has gone. */
export async function* watch(
  call: ApiCall,
  look: () => Promise<View>,
  isOver: (view: View) => boolean,
): AsyncGenerator<View, void> {
  const clock = alarm(call, LIMITS.leaseSeconds);
  let view: View | undefined;
  const reader = new Reader(call.by, {
    send({ frame }) {
      const concernsTask =
        frame.type === 'stream'
          ? view?.messages.some((one) => one.message_id === frame.message_id)
          : (frame.type === 'message' || frame.type === 'message_edited') &&
            frame.message.channel_id === view?.row.channel_id;
      if (!view || concernsTask) clock.wake();
    },
    drained: () => Promise.resolve(),
  });
  const timer = setInterval(clock.wake, LOOK_AGAIN_MS);
  try {
    await call.feed.follow(reader, null);
    do {
      view = await look();
      yield view;
    } while (!isOver(view) && (await clock.sleep()));
  } finally {
    clearInterval(timer);
    call.feed.unfollow(reader);
  }
}

export const lookAt = (call: ApiCall, parties: Parties, id: string, historyLength?: number) => async () =>
  viewOf(call, await getTask(call.db, parties, id), historyLength);

export const awaitsCaller = ({ row }: View): boolean => !isUnderWay(row);
export const hasEnded = ({ row }: View): boolean => !isUnderWay(row) && row.state !== 'input_required';

function answerIn({ task }: View): string | undefined {
  const content = task.artifacts.find((one) => one.artifactId === ANSWER)?.parts[0]?.content;
  return content?.$case === 'text' ? content.value : undefined;
}

async function* changesBetween(call: ApiCall, before: View, now: View): AsyncGenerator<StreamResponse, void> {
  const { id: taskId, contextId, status, artifacts } = now.task;
  const about = { taskId, contextId, metadata: undefined };
  const update = (artifact: Artifact, append: boolean, lastChunk: boolean): StreamResponse => ({
    payload: { $case: 'artifactUpdate', value: { ...about, artifact, append, lastChunk } },
  });
  const isNews =
    now.row.state !== before.row.state || !isDeepStrictEqual(status?.message, before.task.status?.message);
  const news: StreamResponse[] = isNews
    ? [{ payload: { $case: 'statusUpdate', value: { ...about, status } } }]
    : [];
  // A caller stops reading at the status that ends the turn, so that one comes last.
  const isLast = awaitsCaller(now);
  if (!isLast) yield* news;

  const known = new Set([ANSWER, ...before.task.artifacts.map((one) => one.artifactId)]);
  const files = artifacts.filter((one) => !known.has(one.artifactId));
  for (const file of await withFiles(call, now, files)) yield update(file, false, true);

  const answer = artifacts.find((one) => one.artifactId === ANSWER);
  const [had, text = ''] = [answerIn(before), answerIn(now)];
  if (answer && (text !== had || isLast)) {
    const append = had !== undefined && text.startsWith(had);
    yield update({ ...answer, parts: [textPart(append ? text.slice(had.length) : text)] }, append, isLast);
  }
  if (isLast) yield* news;
}

/** The task, and then each change to it. */
export async function* eventsOf(
  call: ApiCall,
  views: AsyncIterable<View>,
): AsyncGenerator<StreamResponse, void> {
  let before: View | undefined;
  for await (const view of views) {
    if (before) yield* changesBetween(call, before, view);
    else yield { payload: { $case: 'task', value: await wholeTask(call, view) } };
    before = view;
  }
}
