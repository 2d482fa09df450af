// Starting, continuing and cancelling an A2A task. The caller's message is a direct message to the agent.
import { hash, randomUUID } from 'node:crypto';
import { Readable } from 'node:stream';
import { TaskNotCancelableError, TaskNotFoundError, UnsupportedOperationError } from '@a2a-js/sdk/errors';
import { accessTo } from '../../actions/access.ts';
import { type Call, perform, performed } from '../../actions/call.ts';
import { conversationWith } from '../../actions/direct.ts';
import { discardIfUnused, storeFile } from '../../actions/files.ts';
import { say } from '../../actions/sending.ts';
import { CommonsError, quoted } from '../../domain/errors.ts';
import type { MessageId } from '../../domain/ids.ts';
import type { Channel, Instance } from '../../domain/model.ts';
import type { Attachment } from '../../domain/schemas/metadata.ts';
import { mayReach } from '../../domain/senders.ts';
import { resetLoopGuard } from '../../ledger/loop-guard.ts';
import { stopAnswers } from '../../ledger/stops.ts';
import type { Tx } from '../../ledger/tx.ts';
import { channelOfPair, pairOf } from '../../store/channels.ts';
import type { Db } from '../../store/database.ts';
import { getMessage } from '../../store/messages.ts';
import type { Question } from './requests.ts';
import { callerIdsOf, type Parties, type TaskInState } from './schemas.ts';
import * as store from './store.ts';

export const partiesOf = ({ by }: Call, agent: Instance): Parties => ({
  caller_id: by,
  agent_id: agent.instance_id,
});

export async function getTask(db: Db, parties: Parties, id: string): Promise<TaskInState> {
  const task = await store.findTask(db, parties, id);
  if (task) return task;
  throw new TaskNotFoundError(`You have no task ${quoted(id)} with this agent.`);
}

export const isUnderWay = ({ state }: TaskInState): boolean => state === 'submitted' || state === 'working';

const notListening = ({ instance_id }: Instance) =>
  new CommonsError(
    'forbidden',
    `${instance_id} takes no messages from you. Its operator can add you to its senders.`,
  );

async function contextFor(tx: Tx, parties: Parties, { taskId, contextId }: Question): Promise<string> {
  if (taskId === '') return contextId || randomUUID();
  const task = await getTask(tx.db, parties, taskId);
  const asked = await getMessage(tx.db, task.question_id);
  const own = (asked && callerIdsOf(asked)?.context_id) ?? contextId;
  if (contextId !== '' && contextId !== own)
    throw new CommonsError('invalid_request', 'message.contextId: the task belongs to another context.');
  if (task.state === 'input_required') return own;
  throw new UnsupportedOperationError(
    `That task is ${task.state}, and asks for no input. To go on in its context, leave out taskId.`,
  );
}

/**
 * A caller that starts a new context is not answering the agent, however often it does so. Two agents that call each
 * other in turn are still counted.
 */
async function resetGuardIfNew(tx: Tx, channel: Channel, parties: Parties, contextHash: string) {
  const latest = await store.latestTaskIn(tx.db, channel.channel_id);
  if (latest?.caller_id === parties.caller_id && !(await store.hasContext(tx.db, contextHash)))
    await resetLoopGuard(tx, channel);
}

/** Some callers use one id for several messages. Only one that also says the same is a repeat. */
const requestHashOf = (parties: Parties, { messageId, text, files }: Question): string =>
  store.hashOf(parties, JSON.stringify([messageId, text, files.map(({ bytes }) => hash('sha256', bytes))]));

/** A message holds one file, so all files but the last go ahead of it. */
async function post(call: Call, tx: Tx, agent: Instance, question: Question, files: Attachment[]) {
  const parties = partiesOf(call, agent);
  const context_id = await contextFor(tx, parties, question);
  const context_hash = store.hashOf(parties, context_id);
  const channel = await conversationWith(call, tx, agent.instance_id);
  const { channel_id } = channel;
  await resetGuardIfNew(tx, channel, parties, context_hash);

  const access = await accessTo(tx.db, call.by, channel_id);
  const send = (text: string, attachment: Attachment | undefined, more: object) =>
    say(tx, access, {
      content: text || (attachment?.name ?? ''),
      message_type: 'text',
      metadata: { a2a: { context_id, message_id: question.messageId, ...more } },
      attachment,
    });
  const ahead: MessageId[] = [];
  for (const file of files.slice(0, -1)) ahead.push((await send('', file, { continues: true })).message_id);
  const { metadata } = question;
  const sent = await send(question.text, files.at(-1), metadata ? { metadata } : {});
  if (sent.unreached?.some((one) => one.instance_id === agent.instance_id && one.reason === 'not_listening'))
    throw notListening(agent);

  const task_id = question.taskId || sent.message_id;
  const turn = { question_id: sent.message_id, updated_at: tx.now };
  if (question.taskId) await store.updateTask(tx.db, task_id, { ...turn, outcome: null });
  else await store.insertTask(tx.db, { ...parties, ...turn, task_id, channel_id, context_hash });
  for (const id of ahead) await store.addMessage(tx.db, task_id, id);
  await store.addMessage(tx.db, task_id, sent.message_id, requestHashOf(parties, question));
  return task_id;
}

/** Returns the task's id. A message that was sent before gives the task that it had, and posts nothing. */
export async function ask(call: Call, agent: Instance, question: Question): Promise<MessageId> {
  const requestHash = requestHashOf(partiesOf(call, agent), question);
  const known = await store.taskOfRequest(call.db, requestHash);
  if (known !== undefined) return known;
  if (!mayReach(agent, call.by, call.names, call.config.federation)) throw notListening(agent);

  const conversation = await channelOfPair(call.db, pairOf(call.by, agent.instance_id));
  const files: Attachment[] = [];
  try {
    for (const { name, mimeType, bytes } of question.files) {
      const file = { mimeType, size: bytes.length, bytes: Readable.from([bytes], { objectMode: false }) };
      files.push(await storeFile(call, name, file, conversation?.encrypted ?? false));
    }
    // Looked for again under the ledger's lock, since its repeat may have come to another replica meanwhile.
    const { task_id } = await perform(call, async (tx) => ({
      task_id:
        (await store.taskOfRequest(tx.db, requestHash)) ?? (await post(call, tx, agent, question, files)),
    }));
    return task_id;
  } finally {
    for (const file of files) await discardIfUnused(call, file);
  }
}

export const cancel = (call: Call, parties: Parties, id: string) =>
  performed({ ...call, action: 'cancelA2aTask' }, async (tx) => {
    const task = await getTask(tx.db, parties, id);
    if (task.state === 'canceled') return;
    if (task.state === 'completed' || task.state === 'failed')
      throw new TaskNotCancelableError(`That task has already ${task.state}.`);
    // As with any stop, a full outbox does not refuse it.
    tx.requester = null;
    if (isUnderWay(task)) {
      const access = await accessTo(tx.db, call.by, task.channel_id);
      await stopAnswers(tx, access, { agent: task.agent_id, messageId: task.question_id });
    }
    await store.updateTask(tx.db, task.task_id, { outcome: 'canceled', updated_at: tx.now });
  });
