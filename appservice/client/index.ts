// The client of the Commons. It runs on Node 20, and loads nothing of the server.
import { follow, type FramesOptions } from './frames.ts';
import { Http, type RequestOptions } from './http.ts';
import type { Handler } from './job.ts';
import { serve, type ServeOptions } from './serve.ts';
import { type MessageFields, sendInPieces } from './text.ts';
import type { Frame, Sent, Task } from './wire.ts';

export { CommonsError, type ErrorCode, FinalError } from './errors.ts';
export { adviceFor, takePatternsUsed } from './advice.ts';
export type { FramesOptions } from './frames.ts';
export type { Answer, ClientOptions, Input, RequestOptions, Upload } from './http.ts';
export type { Handler, Reply, StepWork, Work } from './job.ts';
export { accountOf, promptFor } from './prompt.ts';
export type { ServeOptions } from './serve.ts';
export type { MessageFields } from './text.ts';
export type * from './wire.ts';

export class Client extends Http {
  send(channelId: string, content: string, fields?: MessageFields, options?: RequestOptions): Promise<Sent> {
    return this.request(
      'POST /api/channels/{channel_id}/messages',
      { ...fields, channel_id: channelId, content },
      options,
    );
  }

  /** Sends a direct message to an instance, or to a person by Matrix id. */
  sendDirect(to: string, content: string, fields?: MessageFields, options?: RequestOptions): Promise<Sent> {
    return this.request('POST /api/dm', { ...fields, to_instance_id: to, content }, options);
  }

  /**
   * Posts text as it is produced, and returns null if there was none. Text that outgrows a message is also sent
   * whole as a file. If the source throws, so does this, and the service marks the message as abandoned.
   */
  stream(
    channelId: string,
    pieces: AsyncIterable<string>,
    fields?: MessageFields,
    options?: Omit<RequestOptions, 'idempotencyKey'>,
  ): Promise<Sent | null> {
    const { signal, patienceMs } = options ?? {};
    return sendInPieces(this, { ...fields, channel_id: channelId }, pieces, { signal, patienceMs });
  }

  /**
   * Yields the socket's frames across any number of reconnections, with no feed frame missed or repeated.
   * Where that is no longer possible it throws `cursor_expired`.
   */
  frames(options: FramesOptions = {}): AsyncGenerator<Frame, void> {
    return follow(this, this.headers, options);
  }

  /**
   * Calls the handler for each inbox item, and posts what it returns as the reply or as the step's result.
   * If it throws, the asker is told the error's message. The item is tried again unless that is a `FinalError`.
   * It outlasts outages, and ends when `signal` aborts or the token is refused.
   */
  serve(handler: Handler, options: ServeOptions = {}): Promise<void> {
    return serve(this, handler, options);
  }

  /** Waits until a task is no longer running. */
  async waitForTask(taskId: string, options?: RequestOptions): Promise<Task> {
    for (;;) {
      const task = await this.request('GET /api/tasks/{task_id}', { task_id: taskId, wait: 25 }, options);
      if (task.status !== 'running') return task;
    }
  }
}
