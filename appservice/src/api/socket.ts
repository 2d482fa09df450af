import { hash } from 'node:crypto';
import type { Duplex } from 'node:stream';
import PQueue from 'p-queue';
import type { WebSocket } from 'ws';
import { z } from 'zod';
import { readerOf } from '../actions/access.ts';
import type { Call } from '../actions/call.ts';
import { heartbeat } from '../actions/presence.ts';
import { addPieces, continueStream, sendMessage, setTyping } from '../actions/sending.ts';
import { TYPING_SECONDS } from '../actions/typists.ts';
import { corkForThisTick } from '../domain/cork.ts';
import { CommonsError } from '../domain/errors.ts';
import type { ActionName } from '../domain/feature-types.ts';
import type { ChannelId } from '../domain/ids.ts';
import { LIMITS } from '../domain/limits.ts';
import { assertRole } from '../domain/permissions.ts';
import { type AnswerFrame, type ClientFrame, clientFrame, requestId } from '../domain/schemas/frames.ts';
import { parse, parseJson } from '../domain/schemas/parse.ts';
import type { Sent } from '../domain/schemas/views.ts';
import { Reader } from '../feed/reader.ts';
import { headWithMemberships } from '../store/feed.ts';
import { type ApiCall, type ApiParts, type Caller, openCall } from './calls.ts';
import { problemOf } from './problems.ts';

const REPLAY_AHEAD_BYTES = 256 * 1024;

/** The routes that do the same, under whose names the audit log records these frames. */
const ACTIONS: Record<ClientFrame['type'], ActionName> = {
  send_message: 'sendMessage',
  stream: 'continueStream',
  typing: 'setTyping',
  heartbeat: 'heartbeat',
  subscribe: 'readEvents',
  unsubscribe: 'readEvents',
};

const identified = z.object({ request_id: requestId });

/** A frame that waits for its turn, or the reason why it cannot be carried out. */
interface Received {
  request_id: z.infer<typeof requestId> | undefined;
  frame?: ClientFrame;
  error?: unknown;
}

function read(text: string): Received {
  let request_id: Received['request_id'];
  try {
    const raw = parseJson(text);
    request_id = identified.safeParse(raw).data?.request_id;
    return { request_id, frame: parse(clientFrame, raw) };
  } catch (error) {
    return { request_id, error };
  }
}

/** Clients often count their requests from 1 on each socket, so only an identical frame is a repeat. */
const keyOf = (frame: ClientFrame): string | null =>
  frame.request_id === undefined || frame.type === 'heartbeat' ? null : hash('sha256', JSON.stringify(frame));

type Piece = Received & { frame: ClientFrame & { type: 'stream' } };

/** Whether it only adds text to a stream. */
const isPiece = (received: Received): received is Piece =>
  received.frame?.type === 'stream' && !received.frame.done && !received.frame.metadata;

const MOST_PIECES = 256;

/** All sockets share these turns, so that few pieces are ever ahead of a message in the ledger. The rest gather. */
const pieceTurns = new PQueue({ concurrency: 2 });

/** One open socket. Its frames are carried out one at a time, in order. */
export class Connection {
  readonly #socket: WebSocket;
  /** The TCP connection under the socket. */
  readonly #stream: Duplex;
  readonly #parts: ApiParts;
  readonly #caller: Caller & { isOnlooker: boolean };
  readonly #reader: Reader;
  readonly #turns = new PQueue({ concurrency: 1 });
  readonly #waiting: Received[] = [];
  readonly #typingIn = new Set<ChannelId>();

  constructor(socket: WebSocket, stream: Duplex, parts: ApiParts, caller: Caller & { isOnlooker: boolean }) {
    this.#socket = socket;
    this.#stream = stream;
    this.#parts = parts;
    this.#caller = caller;
    this.#reader = new Reader(caller.by, {
      send: ({ bytes }) => {
        this.#write(bytes);
      },
      drained: () =>
        new Promise((resolve) => {
          if (socket.bufferedAmount <= REPLAY_AHEAD_BYTES) resolve();
          // An empty write completes once all earlier data is sent, or the connection has closed.
          else
            stream.write('', () => {
              resolve();
            });
        }),
    });
  }

  /** Resolves when the socket has closed and all that it sent has been done. */
  async run(since: string | null): Promise<void> {
    const { context, feed, presenceTracker, openConnections } = this.#parts;
    const { by, isOnlooker } = this.#caller;
    const release = openConnections.hold(this.#caller, this.#dismiss.bind(this, 1008, 'unauthorized'));
    const closed = new Promise((resolve) => this.#socket.once('close', resolve)).then(() => {
      feed.unfollow(this.#reader);
      release();
    });
    this.#turns.pause();
    this.#socket.on('message', (data: Buffer) => {
      this.#receive(data.toString());
    });
    // The library answers each ping, whether or not its answers are read.
    this.#socket.on('ping', this.#dropIfBehind.bind(this));
    try {
      if (!isOnlooker) await presenceTracker.arrive(by);
      await feed.follow(this.#reader, since, () => {
        const channels = [...this.#reader.memberships.keys()];
        this.#answer({
          type: 'connection',
          instance_id: by,
          channels,
          cursor: feed.cursorOf(this.#reader),
          timestamp: new Date().toISOString(),
        });
        this.#turns.start();
      });
    } catch (error) {
      const problem = problemOf(error, this.#parts.log);
      this.#answer({ type: 'error', error: problem });
      this.#dismiss(problem.retry_after === undefined ? 1008 : 1013, problem.code);
    }
    await closed;
    await this.#turns.onIdle();
    for (const channelId of this.#typingIn) context.typists.stop(channelId, by);
    if (!isOnlooker) await presenceTracker.depart(by);
  }

  /** The other end may ignore the close and go on sending, so nothing more of it is carried out. */
  #dismiss(code: number, reason: string): void {
    this.#turns.clear();
    this.#waiting.length = 0;
    this.#socket.removeAllListeners('message').resume();
    this.#socket.close(code, reason);
  }

  #dropIfBehind(): void {
    if (this.#socket.bufferedAmount > LIMITS.unsentBytes) this.#socket.terminate();
  }

  #write(json: Buffer | string): void {
    corkForThisTick(this.#stream);
    this.#dropIfBehind();
    this.#socket.send(json, { binary: false });
  }

  #answer(frame: AnswerFrame): void {
    this.#write(JSON.stringify(frame));
  }

  #receive(text: string): void {
    if (this.#waiting.push(read(text)) > LIMITS.waitingFrames) this.#socket.pause();
    void this.#turns.add(async () => {
      const next = this.#waiting[0];
      // An earlier turn may have taken this turn's frame along.
      if (next) await (isPiece(next) ? pieceTurns.add(() => this.#takePieces(next)) : this.#takeFrame());
      if (this.#waiting.length === 0) this.#socket.resume();
    });
  }

  /** Takes the next frames out of the queue. Even an invalid one counts against the rate limit. */
  #take(count: number): Received[] {
    return this.#waiting.splice(0, count).map((received) => {
      try {
        this.#parts.rateLimit.spend(this.#caller.bearer);
        return received;
      } catch (error) {
        return { request_id: received.request_id, error };
      }
    });
  }

  async #takeFrame(): Promise<void> {
    for (const received of this.#take(1)) await this.#settle(received, this.#carryOut.bind(this));
  }

  /** Pieces of one message that wait together are added together, so a stream that falls behind catches up. */
  async #takePieces({ frame: { message_id } }: Piece): Promise<void> {
    const other = this.#waiting.findIndex((one) => !isPiece(one) || one.frame.message_id !== message_id);
    const taken = this.#take(Math.min(other < 0 ? Infinity : other, MOST_PIECES));
    const pieces = taken.filter(isPiece).map(({ frame }) => ({ text: frame.text, key: keyOf(frame) }));
    let outcome: (frame: ClientFrame) => Promise<Sent | undefined> = () => Promise.resolve(undefined);
    try {
      if (pieces.length > 0) await addPieces(await this.#open('continueStream', null), message_id, pieces);
    } catch (error) {
      // After an outage the pieces may have been committed, so only a refusal lets each be tried alone.
      outcome =
        error instanceof CommonsError ? this.#carryOut.bind(this) : () => Promise.reject(error as Error);
    }
    for (const received of taken) await this.#settle(received, outcome);
  }

  async #settle(
    { request_id, frame, error }: Received,
    outcome: (frame: ClientFrame) => Promise<Sent | undefined>,
  ): Promise<void> {
    const refuse = (why: unknown) => {
      this.#answer({ type: 'error', request_id, error: problemOf(why, this.#parts.log) });
    };
    if (!frame) refuse(error);
    else
      await outcome(frame).then((sent) => {
        this.#answer({ type: 'ack', request_id, ...sent });
      }, refuse);
  }

  #open(action: ActionName, key: string | null): Promise<ApiCall> {
    const parts = this.#parts;
    const retry = key === null ? null : { key, requestHash: key };
    return openCall(parts, this.#caller, { action, retry, whileWanted: () => parts.stopping });
  }

  async #carryOut(frame: ClientFrame): Promise<Sent | undefined> {
    const call = await this.#open(ACTIONS[frame.type], keyOf(frame));
    switch (frame.type) {
      case 'send_message':
        return sendMessage(call, frame.channel_id, frame);
      case 'stream':
        await continueStream({ ...call, subject: { message_id: frame.message_id } }, frame.message_id, frame);
        return undefined;
      case 'subscribe':
        for (const id of new Set(frame.channel_ids))
          assertRole(await readerOf(call, id), 'observer', 'subscribe');
        for (const id of frame.channel_ids) this.#reader.muted.delete(id);
        return undefined;
      case 'unsubscribe':
        for (const id of await this.#joinedAmong(call, frame.channel_ids)) this.#reader.muted.add(id);
        return undefined;
      case 'typing':
        await setTyping(call, frame.channel_id, frame.typing, TYPING_SECONDS.socket);
        this.#typingIn.add(frame.channel_id);
        return undefined;
      case 'heartbeat':
        await heartbeat(call, call.by, {
          status: frame.status,
          current_activity: frame.activity,
          current_phase: frame.phase,
        });
        return undefined;
    }
  }

  /** Asks the database, since a join may be committed and its entry not yet delivered. */
  async #joinedAmong({ db, by }: Call, ids: ChannelId[]): Promise<ChannelId[]> {
    const [, memberships] = await headWithMemberships(db, by);
    return ids.filter((id) => memberships.has(id));
  }
}
