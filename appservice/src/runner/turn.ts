// What every turn has in common, whatever answers in it.
import { messageOf } from '../../client/errors.ts';
import { CommonsError, FinalError, type Handler } from '../../client/index.ts';
import { childOf, onAbort } from '../../client/timing.ts';
import { isOwnRequest } from './approvals.ts';
import { type Backend, type Context, isStep } from './context.ts';
import { directKeyOf } from './conversation.ts';
import { redact, secretsOf } from './secrets.ts';

/** Lets the turns of a direct conversation go one at a time, so that each sees the answers before it. */
export class Conversations {
  readonly #last = new Map<string, Promise<unknown>>();

  /** The turn holds its place until its signal aborts. */
  async enter(key: string, signal: AbortSignal): Promise<void> {
    const before = this.#last.get(key);
    const ended = new Promise<void>((resolve) => onAbort(signal, resolve));
    const mine = Promise.all([before, ended]);
    this.#last.set(key, mine);
    void mine.then(() => this.#last.get(key) === mine && this.#last.delete(key));
    await Promise.race([before, ended]);
    signal.throwIfAborted();
  }
}

export async function takeTurn(
  given: Context,
  backend: Backend,
  conversations: Conversations,
): Promise<Awaited<ReturnType<Handler>>> {
  const { item, plan, host, meter } = given;
  // The news that a task has ended takes no reply.
  if (isOwnRequest(item) || (item.kind === 'task' && !isStep(item))) return null;
  // It may have been in the inbox since before the agent was given a program.
  if (item.kind !== 'task' && !given.hears(item.message.sender_id))
    throw new FinalError('It takes no messages from this sender.');
  if (item.kind === 'direct') await conversations.enter(directKeyOf(item), given.work.signal);
  if (!isStep(item) && meter.isSpent(plan)) return meter.decline(given);

  const { timeout_seconds: seconds } = plan.settings;
  const turn = childOf(given.work.signal);
  const tooLong = new FinalError(`It had not finished after ${seconds} seconds, and was stopped.`);
  const timer = setTimeout(turn.abort.bind(turn), seconds * 1000, tooLong);
  onAbort(turn.signal, clearTimeout.bind(null, timer));

  const fitToShow = (error: unknown): unknown => {
    if (turn.signal.reason === tooLong) return tooLong;
    if (error instanceof CommonsError) return error;
    const message = redact(messageOf(error), secretsOf(plan, host.env));
    return error instanceof FinalError ? new FinalError(message) : new Error(message);
  };
  async function* guarded(pieces: AsyncIterable<string>): AsyncGenerator<string> {
    try {
      yield* pieces;
    } catch (error) {
      throw fitToShow(error);
    }
  }
  try {
    const reply = await backend.handle({ ...given, work: { ...given.work, signal: turn.signal } });
    return typeof reply === 'object' && reply && Symbol.asyncIterator in reply ? guarded(reply) : reply;
  } catch (error) {
    throw fitToShow(error);
  }
}
