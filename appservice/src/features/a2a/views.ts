// A task as A2A shows it, made from its messages.
import { buffer } from 'node:stream/consumers';
import { type Artifact, Message as A2aMessage, Part, Role, type Task, TaskState } from '@a2a-js/sdk';
import type { Call } from '../../actions/call.ts';
import { openFile } from '../../actions/files.ts';
import { pauseIn } from '../../actions/paused.ts';
import { publicUrlOf } from '../../config/schema.ts';
import { ANSWER_FAILED } from '../../domain/answers.ts';
import { CommonsError } from '../../domain/errors.ts';
import type { Message } from '../../domain/model.ts';
import { getInstance } from '../../store/instances.ts';
import { pausesOn } from '../../store/pauses.ts';
import { A2A_LIMITS, callerIdsOf, isNote, type State, type TaskInState } from './schemas.ts';
import { messagesOf } from './store.ts';

export const STATES: Record<State, TaskState> = {
  submitted: TaskState.TASK_STATE_SUBMITTED,
  working: TaskState.TASK_STATE_WORKING,
  input_required: TaskState.TASK_STATE_INPUT_REQUIRED,
  completed: TaskState.TASK_STATE_COMPLETED,
  failed: TaskState.TASK_STATE_FAILED,
  canceled: TaskState.TASK_STATE_CANCELED,
};

/** The text has the same id in every attempt, so that a second attempt replaces what the first had written. */
export const ANSWER = 'answer';

export const textPart = (text: string): Part => Part.fromJSON({ text });

function partsOf({ config }: Call, { message_id, content, attachment }: Message): Part[] {
  if (!attachment) return [textPart(content)];
  const { name: filename, mime_type: mediaType } = attachment;
  const url = `${publicUrlOf(config)}/api/messages/${message_id}/file`;
  return [...(content === filename ? [] : [textPart(content)]), Part.fromJSON({ url, filename, mediaType })];
}

/** Why a task has not been begun, or has ended as it did, where no message says so. */
async function explanationOf({ db }: Call, task: TaskInState, hasOutput: boolean): Promise<string | null> {
  if (task.state === 'failed') return 'The agent did not answer.';
  if (task.state === 'completed' && !hasOutput) return 'The agent has finished without an answer.';
  if (task.state !== 'submitted') return null;
  if (pauseIn(await pausesOn(db, task.agent_id), task.channel_id))
    return 'The agent is paused. It will get the message when it is resumed.';
  const isAway = (await getInstance(db, task.agent_id))?.status === 'offline';
  return isAway ? 'The agent is offline. It will get the message when it is back.' : null;
}

export interface View {
  row: TaskInState;
  /** Its files are given by address. */
  task: Task;
  messages: Message[];
}

export async function viewOf(call: Call, row: TaskInState, historyLength = Infinity): Promise<View> {
  const { task_id: id, state } = row;
  const messages = await messagesOf(call.db, row);
  const contextId = messages.map(callerIdsOf).find(Boolean)?.context_id ?? id;
  const compose = (messageId: string, role: Role, parts: Part[]): A2aMessage => ({
    ...A2aMessage.fromJSON({ messageId, contextId, taskId: id, role }),
    parts,
  });
  const isOwn = (one: Message) => one.sender_id === row.caller_id;
  const present = (one: Message) =>
    isOwn(one)
      ? compose(callerIdsOf(one)?.message_id ?? one.message_id, Role.ROLE_USER, partsOf(call, one))
      : compose(one.message_id, Role.ROLE_AGENT, partsOf(call, one));

  const turn = messages.slice(messages.findLastIndex(isOwn) + 1);
  const notice = turn.find((one) => one.metadata.event_type === ANSWER_FAILED);
  const output = turn.filter((one) => one !== notice && !isNote(one));
  const text = output.findLast((one) => !one.attachment);
  const artifacts = output
    .filter((one) => one.attachment !== null || (one === text && state !== 'input_required'))
    .map((one): Artifact => ({
      artifactId: one.attachment ? one.message_id : ANSWER,
      name: one.attachment?.name ?? ANSWER,
      description: '',
      parts: partsOf(call, one),
      metadata: undefined,
      extensions: [],
    }));

  const said: Partial<Record<State, Message>> = {
    working: turn.findLast(isNote),
    input_required: text,
    failed: notice,
  };
  const explanation = said[state] ? null : await explanationOf(call, row, output.length > 0);
  const message = explanation
    ? compose(`${row.question_id}-${state}`, Role.ROLE_AGENT, [textPart(explanation)])
    : said[state] && present(said[state]);

  const history: A2aMessage[] = [];
  for (const one of messages.filter(({ stream }) => (stream ?? 'complete') === 'complete').map(present)) {
    // A request with several files is stored as several messages.
    const last = history.at(-1);
    if (last?.messageId === one.messageId) last.parts.push(...one.parts);
    else history.push(one);
  }
  const task: Task = {
    id,
    contextId,
    status: { state: STATES[state], message, timestamp: row.updated_at.toISOString() },
    artifacts,
    history: history.slice(Math.max(0, history.length - historyLength)),
    metadata: undefined,
  };
  return { row, task, messages };
}

/** Puts the bytes of small files in place of their addresses. A file that cannot be read now keeps its address. */
export async function withFiles(call: Call, { messages }: View, artifacts: Artifact[]): Promise<Artifact[]> {
  let room = A2A_LIMITS.inlineBytes;
  const filled: Artifact[] = [];
  for (const artifact of artifacts) {
    const size = messages.find((one) => one.message_id === artifact.artifactId)?.attachment?.size ?? Infinity;
    const value = size <= room ? await bytesOf(call, artifact.artifactId) : null;
    room -= value?.length ?? 0;
    const parts = artifact.parts.map((part): Part =>
      value && part.content?.$case === 'url' ? { ...part, content: { $case: 'raw', value } } : part,
    );
    filled.push({ ...artifact, parts });
  }
  return filled;
}

async function bytesOf(call: Call, messageId: string): Promise<Buffer | null> {
  try {
    return await buffer((await openFile(call, messageId)).bytes);
  } catch (error) {
    if (error instanceof CommonsError) return null;
    throw error;
  }
}

export const wholeTask = async (call: Call, view: View): Promise<Task> => ({
  ...view.task,
  artifacts: await withFiles(call, view, view.task.artifacts),
});
