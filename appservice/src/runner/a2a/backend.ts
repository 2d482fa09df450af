// An agent that is somewhere else, and speaks A2A.
import { hash, randomUUID } from 'node:crypto';
import { Message, type Part, Role, TaskState } from '@a2a-js/sdk';
import { A2AError } from '@a2a-js/sdk/errors';
import { LRUCache } from 'lru-cache';
import { destinationOf } from '../../../client/answer.ts';
import { FinalError } from '../../../client/index.ts';
import { isBlank, storable } from '../../../client/text.ts';
import type { RemoteSettings } from '../../config/hosted.ts';
import { type Backend, type Context, isForPeople, isStep, needsAnswer, noteIfSlow } from '../context.ts';
import { withQuotation } from '../secrets.ts';
import { Exchange, fingerprintOf, textOf } from './exchange.ts';
import { connect, explain } from './remote.ts';
import { newPlace, type Place, type Request, requestForAnswer, requestForStep } from './request.ts';

/** Some agents report on every token. People get a note only this often, and none for a quick answer. */
const NOTE_MS = 10_000;
const MOST_FILES = 20;
const MOST_REMEMBERED = 50;

const FAILURES: Partial<Record<TaskState, string>> = {
  [TaskState.TASK_STATE_FAILED]: 'The remote agent failed.',
  [TaskState.TASK_STATE_REJECTED]: 'The remote agent declined.',
  [TaskState.TASK_STATE_CANCELED]: 'The work was cancelled at the remote agent.',
  [TaskState.TASK_STATE_AUTH_REQUIRED]: 'The remote agent needs someone to sign in there.',
  [TaskState.UNRECOGNIZED]: 'The remote agent ended in a state that A2A does not have.',
};

/** Yields the exchange after each change. If the remote agent has forgotten the conversation, it starts another. */
async function* converse(
  context: Context,
  settings: RemoteSettings,
  request: Request,
): AsyncGenerator<Exchange> {
  const { host, item, work } = context;
  const { client, card } = await connect(settings, host.env, work.signal);
  const { context_id: contextId, task_id: taskId, shown } = request.place;
  async function* send(ids: Record<string, string>, parts: Part[]): AsyncGenerator<Exchange> {
    const exchange = new Exchange(client, work.signal, ids.taskId ? shown : []);
    const message = { ...Message.fromJSON({ ...ids, role: Role.ROLE_USER }), parts };
    yield* exchange.run(message, card.capabilities?.streaming === true);
  }
  // Every attempt has the same id, so that a remote agent can tell a repeat.
  const messageId = hash('sha256', `${item.message.message_id} ${item.item_id}`).slice(0, 32);
  let hasBegun = false;
  try {
    for await (const exchange of send({ messageId, contextId, taskId }, request.parts)) {
      // A runner that stops cancels its tasks, and a repeat may get that task back.
      if (!hasBegun && item.taken_before && exchange.state === TaskState.TASK_STATE_CANCELED) break;
      hasBegun = true;
      yield exchange;
    }
    if (!hasBegun) yield* send({ messageId: randomUUID(), contextId }, request.parts);
  } catch (error) {
    work.signal.throwIfAborted();
    const isRefusal = error instanceof A2AError || (error as Error).cause instanceof A2AError;
    if (hasBegun || contextId === '' || !isRefusal) throw explain(error);
    try {
      yield* send({ messageId: randomUUID() }, request.afresh);
    } catch (again) {
      throw explain(again);
    }
  }
}

/** Turns artifacts that grow, or are replaced, into pieces of one text. */
class Writer {
  hasWritten = false;
  readonly #written = new Map<string, string>();
  #latest: string | undefined;

  *add(id: string, parts: Part[] | undefined): Generator<string> {
    // White space at the end is held back until more follows.
    const text = textOf(parts).trim();
    const had = this.#written.get(id) ?? '';
    if (had.startsWith(text)) return;
    const grows = had !== '' && text.startsWith(had);
    const gap = this.hasWritten && !(grows && id === this.#latest) ? '\n\n' : '';
    this.#written.set(id, text);
    [this.#latest, this.hasWritten] = [id, true];
    yield gap + text.slice(grows ? had.length : 0);
  }
}

/** Returns the names of the files. */
async function postFiles({ client, item, work }: Context, parts: Part[]): Promise<string[]> {
  const files = parts.flatMap(({ content, filename, mediaType }) =>
    content?.$case === 'raw' && content.value.length > 0 ? { data: content.value, filename, mediaType } : [],
  );
  if (files.length > MOST_FILES) throw new FinalError(`The remote agent sent more than ${MOST_FILES} files.`);
  const parent_message_id = isStep(item) ? null : destinationOf(item).parent_message_id;
  const names: string[] = [];
  for (const { data, filename, mediaType } of files) {
    const name =
      storable(
        filename
          .replaceAll(/[\s\p{Cc}]+/gu, ' ')
          .trim()
          .slice(0, 200),
      ) || 'file';
    const type = /^(?!multipart)[\w.+-]+\/[\w.+-]+/.exec(mediaType)?.[0] ?? 'application/octet-stream';
    await client.sendFile(item.channel_id, { name, type, data, parent_message_id }, { signal: work.signal });
    names.push(name);
  }
  return names;
}

export class A2aBackend implements Backend {
  readonly #settings: RemoteSettings;
  /** The steps whose remote task waits for an answer. After a restart such a step is sent whole, with that answer. */
  readonly #waiting = new LRUCache<string, Place>({ max: 1_000 });

  constructor(settings: RemoteSettings) {
    this.#settings = settings;
  }

  close(): Promise<void> {
    return Promise.resolve();
  }

  #requestFor(context: Context): Promise<Request> {
    const { task, step } = context.item;
    if (!task) return requestForAnswer(context);
    const fresh = newPlace(context, `${task.task_id} ${String(step)}`);
    return requestForStep(context, this.#waiting.get(fresh.conversation) ?? fresh);
  }

  async *handle(context: Context): AsyncGenerator<string> {
    const { item, work } = context;
    // Another agent's answer is not passed on, since a remote agent cannot choose to stay silent.
    if (!needsAnswer(item) && item.message.metadata.inbox_item_id !== undefined) return;
    const request = await this.#requestFor(context);
    const writer = new Writer();
    const slow = noteIfSlow(context, 'The remote agent');
    let noted = { text: '', at: performance.now() };
    let last: Exchange | undefined;
    try {
      for await (last of converse(context, this.#settings, request)) {
        for (const [id, parts] of last.artifacts) yield* writer.add(id, parts);
        const text = last.isUnderWay ? textOf(last.message?.parts).trim() : '';
        if (writer.hasWritten) clearTimeout(slow);
        else if (text && text !== noted.text && isForPeople(item) && performance.now() - noted.at > NOTE_MS) {
          clearTimeout(slow);
          noted = { text, at: performance.now() };
          await work.progress(text);
        }
      }
    } finally {
      clearTimeout(slow);
    }
    if (last) yield* this.#finish(context, request.place, last, writer);
  }

  async *#finish(context: Context, { conversation, shown }: Place, exchange: Exchange, writer: Writer) {
    const { item, work } = context;
    const { state, message, lastSaid, artifacts } = exchange;
    const failure = FAILURES[state];
    if (failure) throw new FinalError(withQuotation(failure, textOf(message?.parts).slice(0, 300)));

    const asks = state === TaskState.TASK_STATE_INPUT_REQUIRED;
    // A step's result is only what its last turn writes, so that must have everything.
    const posted =
      asks && !work.step ? [...shown, ...[...artifacts].map((one) => fingerprintOf(...one))] : [];
    const place = {
      conversation,
      context_id: exchange.contextId,
      task_id: asks ? exchange.taskId : '',
      shown: posted.slice(-MOST_REMEMBERED),
    };
    const closing = (writer.hasWritten && !asks ? message : lastSaid)?.parts ?? [];
    const question = textOf(closing).trim() || 'I need more from you before I can go on.';
    const files = await postFiles(context, [...artifacts.values(), closing].flat());
    this.#waiting.delete(conversation);
    if (work.step && asks) {
      this.#waiting.set(conversation, place);
      await work.step.ask(question);
      return;
    }
    if (!work.step) work.annotate({ a2a_remote: place, ...(asks && { input_required: true }) });
    if (asks) yield `${writer.hasWritten ? '\n\n' : ''}${question}`;
    else if (writer.hasWritten) return;
    else if (!isBlank(textOf(closing))) yield textOf(closing).trim();
    else if (files.length > 0) yield `I have attached ${files.join(', ')}.`;
    else if (needsAnswer(item)) yield '_The remote agent has finished, and wrote nothing._';
  }
}
