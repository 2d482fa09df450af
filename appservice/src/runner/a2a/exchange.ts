// One message to a remote agent, followed until that agent has finished or needs an answer.
import { hash } from 'node:crypto';
import {
  type Artifact,
  CancelTaskRequest,
  GetTaskRequest,
  type Message,
  type Part,
  Role,
  SendMessageConfiguration,
  type StreamResponse,
  type Task,
  TaskState,
} from '@a2a-js/sdk';
import type { Client } from '@a2a-js/sdk/client';
import { FinalError } from '../../../client/index.ts';
import { rest } from '../../../client/timing.ts';
import { explain, Unreachable } from './remote.ts';

const POLL_MS = 1_000;
/** A remote agent that has taken a task may be away for this long, as it is during a restart. */
const OUTAGE_MS = 60_000;
const CANCEL_MS = 2_000;
const UNDER_WAY = [
  TaskState.TASK_STATE_UNSPECIFIED,
  TaskState.TASK_STATE_SUBMITTED,
  TaskState.TASK_STATE_WORKING,
];

/** A file that is given by its address is never fetched. */
function textOfPart({ content, filename }: Part): string {
  if (content?.$case === 'text') return content.value;
  if (content?.$case === 'url') return `\n\n${filename ? `${filename}: ` : ''}${content.value}\n\n`;
  return content?.$case === 'data'
    ? `\n\n\`\`\`json\n${JSON.stringify(content.value, null, 2)}\n\`\`\`\n\n`
    : '';
}

export const textOf = (parts: Part[] = []): string => parts.map(textOfPart).join('');

/** The same however an artifact's text was cut into pieces. */
export function fingerprintOf(id: string, parts: Part[]): string {
  const files = parts.flatMap(({ content }) =>
    content?.$case === 'raw' ? hash('sha256', content.value) : [],
  );
  return hash('sha256', JSON.stringify([id, textOf(parts), files]), 'base64url').slice(0, 12);
}

export class Exchange {
  contextId = '';
  taskId = '';
  state = TaskState.TASK_STATE_SUBMITTED;
  /** What came with the latest status, or the whole answer of an agent that makes no task. */
  message: Message | undefined;
  /** Some agents leave their answer only in an earlier status, or in the task's history. */
  lastSaid: Message | undefined;
  readonly artifacts = new Map<string, Part[]>();
  readonly #client: Client;
  readonly #signal: AbortSignal;
  /** A task that is continued still has the artifacts of its earlier turns. These are their fingerprints. */
  readonly #shown: string[];

  constructor(client: Client, signal: AbortSignal, shown: string[]) {
    this.#shown = shown;
    this.#client = client;
    this.#signal = signal;
  }

  get isUnderWay(): boolean {
    return UNDER_WAY.includes(this.state);
  }

  /** Yields itself after each change. Once the remote agent has made a task, the message is not sent again. */
  async *run(message: Message, streams: boolean): AsyncGenerator<Exchange, void> {
    const signal = this.#signal;
    const configuration = SendMessageConfiguration.fromJSON({ returnImmediately: !streams });
    const request = { tenant: '', message, configuration, metadata: undefined };
    try {
      try {
        // For an agent that does not stream, the SDK makes this a plain send.
        for await (const event of this.#client.sendMessageStream(request, { signal })) {
          this.#take(event);
          yield this;
          // A task that is continued may first be shown as it was, still waiting for this message.
          const isStale = event.payload?.$case === 'task' && message.taskId !== '';
          if (!this.isUnderWay && !isStale) return;
        }
      } catch (error) {
        signal.throwIfAborted();
        if (this.taskId === '') throw error;
      }
      if (this.isUnderWay && this.taskId === '') throw new Unreachable('The remote agent broke off.');
      yield* this.#poll();
    } finally {
      if (this.isUnderWay && this.taskId !== '') await this.#cancel();
    }
  }

  async *#poll(): AsyncGenerator<Exchange, void> {
    const signal = this.#signal;
    for (let heardAt = performance.now(); this.isUnderWay;) {
      await rest(POLL_MS, signal);
      try {
        this.#takeTask(await this.#client.getTask(GetTaskRequest.fromJSON({ id: this.taskId }), { signal }));
        heardAt = performance.now();
      } catch (error) {
        signal.throwIfAborted();
        const failure = explain(error);
        if (failure instanceof FinalError || performance.now() - heardAt > OUTAGE_MS)
          throw new FinalError(failure.message);
      }
      yield this;
    }
  }

  /** The turn is over whether or not the remote agent can stop. */
  async #cancel(): Promise<void> {
    await this.#client
      .cancelTask(CancelTaskRequest.fromJSON({ id: this.taskId }), { signal: AbortSignal.timeout(CANCEL_MS) })
      .catch(() => undefined);
  }

  #take({ payload }: StreamResponse): void {
    if (!payload) return;
    this.contextId = payload.value.contextId || this.contextId;
    if (payload.$case === 'task') {
      this.#takeTask(payload.value);
    } else if (payload.$case === 'message') {
      this.#takeStatus({
        state: TaskState.TASK_STATE_COMPLETED,
        message: payload.value,
        timestamp: undefined,
      });
    } else {
      this.taskId = payload.value.taskId;
      if (payload.$case === 'statusUpdate') this.#takeStatus(payload.value.status);
      else if (payload.value.artifact) this.#takeArtifact(payload.value.artifact, payload.value.append);
    }
  }

  #takeTask({ id, status, artifacts, history }: Task): void {
    this.taskId = id;
    if (history.at(-1)?.role === Role.ROLE_AGENT) this.lastSaid = history.at(-1);
    this.#takeStatus(status);
    for (const artifact of artifacts)
      if (!this.#shown.includes(fingerprintOf(artifact.artifactId, artifact.parts)))
        this.#takeArtifact(artifact, false);
  }

  #takeStatus(status: Task['status']): void {
    if (!status) return;
    this.state = status.state;
    this.message = status.message?.role === Role.ROLE_USER ? undefined : status.message;
    this.lastSaid = this.message ?? this.lastSaid;
  }

  #takeArtifact({ artifactId, parts }: Artifact, append: boolean): void {
    const earlier = append ? this.artifacts.get(artifactId) : undefined;
    if (!earlier) {
      this.artifacts.set(artifactId, [...parts]);
      return;
    }
    for (const part of parts) {
      // Pieces of text are joined as they come, so that a long answer does not become thousands of parts.
      const last = earlier.at(-1)?.content;
      if (last?.$case === 'text' && part.content?.$case === 'text') last.value += part.content.value;
      else earlier.push(part);
    }
  }
}
